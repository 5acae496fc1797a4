#include "runtime/hardware.h"

#include "base/descriptor.h"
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
      transfers(Process::get().workers, Staging::kMostLanes),
      copy_helpers(Process::get().workers, Staging::kMostLanes),
      assisted_launches(Process::get().workers, Staging::kMostLanes),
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
  base::occupy_closed_standard_streams();
  const SignalHandlersPreserved preserved;
  check(table.device_open(device, native_.data()));
  Process::get().precede_exit_handlers();
  Process::get().add_open_device(*this);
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

void Hardware::reclaim(Time patience) {
  monitor.await_started_work(patience > 0 ? now() + patience : 0);
  reaper.flush();
  trim();
}

// Devices share memory in many ways: one GPU under two drivers, or any two that use the host's.
void Hardware::reclaim_from_others() {
  for (Hardware* other = Process::get().first_open_device(); other; other = other->next_open) {
    if (other != this && !Process::exiting()) other->reclaim(0);
  }
}

void Hardware::remove_user() noexcept {
  if (users_.fetch_sub(1) == 1 && is_open_) shrink_soon();
}

void Hardware::shrink_soon() noexcept {
  if (!shrink_posted_.exchange(true)) reaper.post(*this);
}

void Hardware::sweep_soon() noexcept {
  sweep_due_ = true;
  shrink_soon();
}

void Hardware::run() noexcept {
  shrink_posted_ = false;
  if (users_ == 0) return trim();
  for (Pool& pool : pools_) pool.shrink();
  if (!sweep_due_.exchange(false)) return;
  for (Pool& pool : pools_) pool.sweep();
  staging.sweep();
}

codeobj::Target Hardware::code_target() const {
  codeobj::Target target{info.target};
  const auto [major, minor] = info.newest_code_version;
  // An OpenCL device lists the SPIR-V that it takes, so there no version means none.
  if (major != 0 || target.name == "opencl") target.newest = codeobj::Version{major, minor};
  return target;
}

}  // namespace keel::runtime
