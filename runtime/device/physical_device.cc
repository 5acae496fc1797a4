#include "runtime/device/physical_device.h"

#include "base/arithmetic.h"
#include "base/descriptor.h"
#include "base/fork_guard.h"
#include "base/signal_handlers.h"
#include "sensors/sensors.h"

namespace keel::runtime {

void PhysicalDevice::for_each_component(auto visit) {
  for (DeviceComponent* component = components_; component; component = component->next_)
    visit(*component);
}

// Passes the process's sweeps and its exit on to each open device.
class PhysicalDevice::OpenDevices final : base::Chore, base::ExitObserver {
 public:
  void add(PhysicalDevice& device) {
    device.next_open_ = first;
    while (!first.compare_exchange_weak(device.next_open_, &device)) {
    }
    Process::get().sweeper.add(*this);
    Process::get().exit_observer = this;
  }

  std::atomic<PhysicalDevice*> first{nullptr};

 private:
  void sweep() noexcept override {
    for (PhysicalDevice* device = first; device; device = device->next_open_)
      device->for_each_component([](DeviceComponent& component) { component.on_sweep(); });
  }

  // KEEL_DEBUG has yet to check the guard bytes of buffers that have just been released.
  void before_threads_stop() noexcept override {
    if (!debug::on()) return;
    const Time deadline = now() + 2 * kSecond;
    for (PhysicalDevice* device = first; device; device = device->next_open_)
      base::poll_until(deadline, [&] { return device->reaper.idle(); });
  }

  // Vendors tear down compilers and contexts that their own threads may be using for started work.
  void after_threads_stop(Time deadline) noexcept override {
    for (PhysicalDevice* device = first; device; device = device->next_open_)
      device->for_each_component([&](DeviceComponent& each) { each.wait_at_exit(deadline); });
  }
};

PhysicalDevice::PhysicalDevice(const void* driver, const keel_driver_t& table,
                               keel_driver_device_t* native, std::string name)
    : table(table),
      native(native),
      info(*table.device_info(native)),
      id(std::move(name)),
      properties(list_properties(id.c_str(), table.name, info)),
      driver_(driver) {}

PhysicalDevice* PhysicalDevice::first_open() {
  const OpenDevices* devices = base::PerProcess<OpenDevices>::find();
  return devices ? devices->first.load() : nullptr;
}

void PhysicalDevice::open() {
  check_usable();
  if (is_open_.load(std::memory_order_acquire)) return;
  const std::lock_guard lock(open_mutex_);
  if (is_open_) return;
  OpenDevices& open_devices = base::PerProcess<OpenDevices>::get();
  base::occupy_closed_standard_streams();
  nearest_processors_ = sensors::nearest_processors(info.physical_id);
  const auto no_fork = base::guard_loading_from_forks();
  const base::SignalHandlersPreserved preserved;
  check(table.device_open(native, vendor_handles_.data()));
  Process::get().precede_exit_handlers();
  open_devices.add(*this);
  is_open_ = true;
}

// If another thread has added one of the type meanwhile, that one is used.
DeviceComponent* PhysicalDevice::add_component(std::unique_ptr<DeviceComponent> component,
                                               const void* type) {
  component->type_ = type;
  component->next_ = components_;
  do {
    if (DeviceComponent* found = find_component(component->next_, type)) return found;
  } while (!components_.compare_exchange_weak(component->next_, component.get()));
  return component.release();
}

void PhysicalDevice::refuse(uint64_t feature) const {
  fail(KEEL_ERROR_UNSUPPORTED, id, " lacks the capability \"", capability_key(feature), "\"");
}

Failure PhysicalDevice::failure(keel_status_t status) noexcept {
  Failure failure = base::make_failure(status, id, ": ", table.error_message());
  if (status == KEEL_ERROR_DEVICE_LOST) {
    std::call_once(lost_once_, [&] {
      lost_ = failure;
      is_lost_.store(true, std::memory_order_release);
      for_each_component([](DeviceComponent& component) { component.on_device_lost(); });
    });
  }
  return failure;
}

bool PhysicalDevice::reaches(PhysicalDevice& peer) {
  if (&peer == this) return true;
  if (peer.driver_ != driver_) return false;
  const std::lock_guard lock(open_mutex_);
  for (const auto& [known, reached] : peers_) {
    if (known == &peer) return reached;
  }
  uint32_t reached = 0;
  check(table.device_reaches(native, peer.native, &reached));
  return peers_.emplace_back(&peer, reached).second;
}

void PhysicalDevice::keep_pace_with_frees(uint64_t size) {
  if (size == 0) return;
  // A small allocation may cost the vendor a whole page, and takes about as long to free.
  const uint64_t cost = std::max(size, 2 * base::kMebibyte);
  const uint64_t most_ahead = std::min(256 * base::kMebibyte, info.total_memory / 16);
  if (bytes_ahead_of_frees_.fetch_add(cost) + cost < most_ahead) return;
  reaper.catch_up(now() + kLongestWaitForFrees);
  bytes_ahead_of_frees_ = 0;
}

Owned<keel_driver_memory_t> PhysicalDevice::allocate(keel_memory_kind_t kind, uint64_t size,
                                                     keel_driver_memory_info_t& memory_info) {
  keep_pace_with_frees(size);
  const base::RunOn nearby(kind == KEEL_MEMORY_DEVICE ? cpu_set_t{} : nearest_processors_);
  keel_driver_memory_t* memory = nullptr;
  check(table.memory_allocate(native, kind, size, &memory, &memory_info));
  return {memory, table.memory_destroy};
}

Owned<keel_driver_queue_t> PhysicalDevice::create_queue(int32_t priority) {
  keel_driver_queue_t* queue = nullptr;
  check(table.queue_create(native, priority, &queue));
  return {queue, table.queue_destroy};
}

void PhysicalDevice::finish_releases(Time deadline) {
  for_each_component([&](DeviceComponent& component) { component.collect_started_work(deadline); });
  reaper.flush();
}

void PhysicalDevice::reclaim(Time deadline) {
  finish_releases(deadline);
  for_each_component([](DeviceComponent& component) { component.free_cached_memory(); });
}

// Devices share memory in many ways: one GPU under two drivers, or any two that use the host's.
void PhysicalDevice::reclaim_from_others() {
  for (PhysicalDevice* other = first_open(); other; other = other->next_open_) {
    if (other != this && !is_exiting()) other->reclaim(0);
  }
}

void PhysicalDevice::remove_user() noexcept {
  if (users_.fetch_sub(1) != 1 || !is_open_) return;
  for_each_component([](DeviceComponent& component) { component.on_last_user_gone(); });
}

codeobj::Target PhysicalDevice::code_target() const {
  codeobj::Target target{info.target};
  const auto [major, minor] = info.newest_code_version;
  if (major != 0 || has(KEEL_DRIVER_KNOWN_CODE_VERSION))
    target.newest = codeobj::Version{major, minor};
  return target;
}

}  // namespace keel::runtime
