#include "runtime/instance.h"

#include <algorithm>
#include <cstdio>
#include <cstdlib>

#include "base/settings.h"
#include "runtime/driver.h"
#include "runtime/queue.h"

namespace keel::runtime {
namespace {

// Lower is better. Drivers that are not built in come last.
auto rank(const Device& device) {
  const auto builtin = builtin_drivers();
  const auto driver =
      std::ranges::find(builtin, device.hardware.driver.name(), &BuiltinDriver::name);
  return std::pair(device.hardware.info.type, driver - builtin.begin());
}

}  // namespace

Instance::Instance(const char* names) {
  Process& process = Process::get();
  if (Process::exiting()) fail(KEEL_ERROR_SHUT_DOWN, "the process is exiting");
  trace::start();
  if (!names) names = base::text_setting("KEEL_DRIVERS");
  if (names) {
    for (const std::string& name : base::split_names(names))
      drivers.push_back(&process.driver(name));
  } else {
    for (const BuiltinDriver& driver : builtin_drivers())
      drivers.push_back(&process.driver(driver.name));
  }
  for (const Driver* driver : drivers) {
    for (Hardware* hardware : driver->hardware()) devices.emplace_back(*this, *hardware);
  }
  in_use_ = true;
  process.instances_in_use.fetch_add(1);
}

Instance::Instance(Driver& driver, Hardware& imported) : drivers{&driver}, imported_(true) {
  devices.emplace_back(*this, imported);
  in_use_ = true;
  Process::get().instances_in_use.fetch_add(1);
}

void Instance::leave() {
  if (!has_left_.exchange(true)) Process::get().instances_in_use.fetch_sub(1);
}

std::string Instance::describe_devices() const {
  std::string text = devices.empty() ? "There are no devices" : "The devices are ";
  text += base::join(devices, ", ", [](const Device& device) { return device.hardware.id; }) + ".";
  for (const Driver* driver : drivers) {
    if (driver->status() == KEEL_OK) continue;
    text += base::concat("\n  ", driver->name(), " is unavailable: ", driver->reason());
  }
  return text;
}

Device& Instance::find_device(const char* id) {
  const char* source = id ? "" : " (from KEEL_DEVICE)";
  if (!id && !imported_) id = base::text_setting("KEEL_DEVICE");
  if (!id) {
    if (!devices.empty()) return *std::ranges::min_element(devices, {}, rank);
    const bool forked = std::ranges::count(drivers, KEEL_ERROR_FORKED, &Driver::status) > 0;
    fail(forked ? KEEL_ERROR_FORKED : KEEL_ERROR_NOT_FOUND, describe_devices());
  }
  for (Device& device : devices) {
    if (device.hardware.id == id || device.hardware.driver.name() == id) return device;
  }
  const std::string_view driver_name =
      std::string_view(id).substr(0, std::string_view(id).find(':'));
  for (const Driver* driver : drivers) {
    if (driver->name() == driver_name && driver->status() != KEEL_OK) {
      fail(driver->status(), "there is no device \"", id, "\"", source, ": ", driver->reason());
    }
  }
  fail(KEEL_ERROR_NOT_FOUND, "there is no device \"", id, "\"", source, ". ", describe_devices());
}

void Instance::add(Queue& queue) {
  const std::lock_guard lock(queues_mutex_);
  queues_.insert(&queue);
}

void Instance::remove(Queue& queue) noexcept {
  const std::lock_guard lock(queues_mutex_);
  queues_.erase(&queue);
}

// This takes each queue's lock, and so sees whatever was enqueued while the instance was in use.
std::vector<Ref<Queue>> Instance::wind_down_queues() {
  std::vector<Ref<Queue>> busy;
  std::unique_lock lock(queues_mutex_);
  busy.reserve(queues_.size());
  for (Queue* queue : queues_) {
    if (queue->try_retain()) busy.push_back(Ref<Queue>::adopt(queue));
  }
  lock.unlock();
  std::erase_if(busy, [](const Ref<Queue>& queue) { return queue->wind_down(); });
  return busy;
}

// Each stage can only feed the later ones: queues release memory, and that makes callbacks due.
bool Instance::drain(Time deadline) {
  return poll_until(deadline, [&] {
    const std::vector<Ref<Queue>> busy = wind_down_queues();
    for (const Ref<Queue>& queue : busy) queue->help();
    return busy.empty() &&
           std::ranges::all_of(devices,
                               [](Device& device) { return device.hardware.reaper.idle(); }) &&
           callbacks_ == 0;
  });
}

void Instance::clean_up(keel_cleanup_t function, void* user_data) {
  std::unique_lock lock(owed_mutex_);
  if (may_call_back()) {
    lock.unlock();
    try {
      function(user_data);
    } catch (...) {
      // It belongs to no queue that could fail for it.
      std::fprintf(stderr, "keel: a clean-up threw an exception: %s\n",
                   base::current_failure().what());
    }
    return;
  }
  try {
    owed_.emplace_back(function, user_data);
  } catch (const std::bad_alloc&) {
    return;  // As if there were no later shutdown.
  }
}

// Posts the clean-ups that fell due since the last shutdown.
void Instance::reopen() {
  const std::lock_guard lock(owed_mutex_);
  std::vector<Ref<Cleanup>> cleanups(owed_.size());
  for (Ref<Cleanup>& cleanup : cleanups) cleanup = base::make_ref<Cleanup>(*this);
  for (size_t index = 0; index < owed_.size(); ++index)
    cleanups[index]->arm(owed_[index].first, owed_[index].second);
  owed_.clear();
  closed_ = false;
}

void Instance::shut_down(Time deadline) {
  if (Workers::on_worker_thread()) {
    fail(KEEL_ERROR_INVALID_ARGUMENT, "a callback cannot shut Keel down: it would wait for itself");
  }
  in_use_ = false;
  if (Process::exiting()) {
    if (wind_down_queues().empty() && callbacks_ == 0) return;
    fail(KEEL_ERROR_SHUT_DOWN,
         "the process is exiting, and Keel stopped before the instance's work and callbacks had "
         "finished. Shut down before the exit.");
  }
  reopen();
  constexpr Time kGrace = 100 * kMillisecond;
  size_t unfinished = 0;
  if (!drain(deadline)) {
    const std::vector<Ref<Queue>> busy = wind_down_queues();
    unfinished = busy.size();
    for (const Ref<Queue>& queue : busy) queue->cancel("the instance was shut down");
    drain(now() + kGrace);  // For the clean-ups of what was cancelled.
  }
  closed_ = true;
  trace::flush();
  const bool finished = unfinished == 0 && poll_until(deadline, [&] { return callbacks_ == 0; });
  leave();  // No sooner, or another instance would take itself for the last and wait for this work.
  if (!finished) {
    fail(KEEL_ERROR_TIMEOUT, "shutdown timed out with ", unfinished, " busy queues and ",
         callbacks_.load(), " running callbacks. Work that had not started is cancelled.");
  }

  Process& process = Process::get();
  poll_until(std::max(deadline, now() + kGrace), [&] {
    for (Device& device : devices) device.hardware.monitor.poke_all();
    process.sweeper.interrupt();
    return process.instances_in_use > 0 || process.workers.join_if_idle();
  });
}

void Cleanup::call() {
  const keel_cleanup_t function = std::exchange(function_, nullptr);
  if (function) instance_->clean_up(function, user_data_);
}

void Cleanup::destroy() noexcept {
  if (!function_) return delete this;
  instance_->begin_callback();
  Process::get().cleanups.post(*this);
}

void Cleanup::run() noexcept {
  call();
  instance_->end_callback();
  delete this;
}

}  // namespace keel::runtime

using namespace keel::runtime;

keel_status_t keel_instance_create(const keel_instance_desc_t* given, keel_instance_t** out) {
  return guard([&] {
    auto& result = cleared(out);
    const auto desc = read_optional_struct(given, "the instance descriptor");
    check_flags(desc.flags, 0, "the instance descriptor");
    Process::get();  // Before the first handle, which KEEL_DEBUG must see.
    result = hand_over(keel::base::make_ref<Instance>(desc.drivers));
  });
}

void keel_instance_retain(keel_instance_t* instance) { Instance::retain_handle(instance); }
void keel_instance_release(keel_instance_t* instance) { Instance::release_handle(instance); }

keel_status_t keel_instance_shutdown(keel_instance_t* instance, uint64_t timeout_ns) {
  return guard([&] { Instance::from(instance).shut_down(deadline_after(timeout_ns)); });
}

uint32_t keel_instance_driver_count(keel_instance_t* instance) {
  const Instance* found = Instance::find(instance);
  return found ? found->drivers.size() : 0;
}

keel_status_t keel_instance_driver(keel_instance_t* instance, uint32_t index,
                                   keel_driver_info_t* info) {
  return guard([&] {
    const auto& drivers = Instance::from(instance).drivers;
    check_index(index, drivers.size(), "driver");
    const Driver& driver = *drivers[index];
    write_struct(info, {0, driver.status(), driver.name().c_str(), driver.reason()},
                 "the driver info");
  });
}

uint32_t keel_instance_device_count(keel_instance_t* instance) {
  const Instance* found = Instance::find(instance);
  return found ? found->devices.size() : 0;
}

keel_status_t keel_instance_device(keel_instance_t* instance, uint32_t index, keel_device_t** out) {
  return guard([&] {
    auto& result = cleared(out);
    auto& devices = Instance::from(instance).devices;
    check_index(index, devices.size(), "device");
    result = hand_over(Ref(&devices[index]));
  });
}

keel_status_t keel_instance_find_device(keel_instance_t* instance, const char* id,
                                        keel_device_t** out) {
  return guard([&] {
    auto& result = cleared(out);
    result = hand_over(Ref(&Instance::from(instance).find_device(id)));
  });
}
