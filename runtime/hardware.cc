#include "runtime/hardware.h"

#include "runtime/driver.h"
#include "runtime/signal_handlers.h"

namespace keel::runtime {

Hardware::Hardware(const Driver& driver, keel_driver_device_t* device, std::string name)
    : driver(driver),
      table(driver.table()),
      device(device),
      info(*table.device_info(device)),
      id(std::move(name)),
      properties(list_properties(id.c_str(), table.name, info)),
      reaper(Process::get().workers),
      staging(*this),
      pools_{{{*this, KEEL_MEMORY_DEVICE},
              {*this, KEEL_MEMORY_PINNED},
              {*this, KEEL_MEMORY_FINE_GRAINED},
              {*this, KEEL_MEMORY_MANAGED}}} {}

void Hardware::open() {
  check_usable();
  if (is_open_.load(std::memory_order_acquire)) return;
  const std::lock_guard lock(open_mutex_);
  if (is_open_) return;
  const SignalHandlersPreserved preserved;
  check(table.device_open(device, native_.data()));
  Process::get().precede_exit_handlers();
  is_open_ = true;
}

void Hardware::refuse(uint64_t feature) const {
  fail(KEEL_ERROR_UNSUPPORTED, id, " lacks the capability \"", capability_key(feature), "\"");
}

Failure Hardware::failure(keel_status_t status) noexcept {
  Failure failure = base::make_failure(status, id, ": ", table.error_message());
  if (status == KEEL_ERROR_DEVICE_LOST) {
    std::call_once(lost_once_, [&] {
      lost_ = failure;
      is_lost_.store(true, std::memory_order_release);
      monitor.poke_all();
    });
  }
  return failure;
}

bool Hardware::reaches(Hardware& peer) {
  if (&peer == this) return true;
  if (&peer.driver != &driver) return false;
  const std::lock_guard lock(open_mutex_);
  for (const auto& [known, reached] : peers_) {
    if (known == &peer) return reached;
  }
  uint32_t reached = 0;
  check(table.device_reaches(device, peer.device, &reached));
  return peers_.emplace_back(&peer, reached).second;
}

Owned<keel_driver_queue_t> Hardware::create_queue(int32_t priority) {
  keel_driver_queue_t* queue = nullptr;
  check(table.queue_create(device, priority, &queue));
  return {queue, table.queue_destroy};
}

Pool& Hardware::pool(keel_memory_kind_t kind) {
  if (kind == KEEL_MEMORY_REGISTERED) {
    fail(KEEL_ERROR_INVALID_ARGUMENT, "registered memory has no pool: use keel_buffer_register");
  }
  if (kind >= pools_.size()) fail(KEEL_ERROR_INVALID_ARGUMENT, "there is no memory kind ", kind);
  if (kind == KEEL_MEMORY_FINE_GRAINED) require(KEEL_DRIVER_FINE_GRAINED_MEMORY);
  if (kind == KEEL_MEMORY_MANAGED) require(KEEL_DRIVER_MANAGED_MEMORY);
  return pools_[kind];
}

void Hardware::trim() {
  for (Pool& pool : pools_) pool.trim(0);
  staging.trim();
}

void Hardware::reclaim() {
  // Bounded, since a kernel may be waiting for the very thread that allocates.
  monitor.await_started_work(now() + 5 * kSecond);
  reaper.flush();
  trim();
}

void Hardware::remove_user() noexcept {
  if (users_.fetch_sub(1) == 1 && is_open_ && !trim_posted_.exchange(true)) reaper.post(*this);
}

void Hardware::run() noexcept {
  trim_posted_ = false;
  if (users_ == 0) trim();
}

codeobj::Target Hardware::code_target() const {
  codeobj::Target target{info.target};
  const auto [major, minor] = info.newest_code_version;
  // An OpenCL device lists the SPIR-V that it takes, so there no version means none.
  if (major != 0 || target.name == "opencl") target.newest = codeobj::Version{major, minor};
  return target;
}

}  // namespace keel::runtime
