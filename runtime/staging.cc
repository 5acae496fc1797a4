#include "runtime/staging.h"

#include "runtime/copy.h"
#include "runtime/hardware.h"

namespace keel::runtime {

Lane::Lane(Hardware& hardware) : hardware_(hardware) {
  Owned<keel_driver_queue_t> queue = hardware.create_queue(0);
  hardware.check(hardware.table.memory_allocate(hardware.device, KEEL_MEMORY_PINNED, 2 * kSlotBytes,
                                                &memory_, &info_));
  queue_ = queue.release();
}

Lane::~Lane() {
  if (!reusable()) hardware_.table.queue_drain(queue_);
  hardware_.table.queue_destroy(queue_);
  hardware_.table.memory_destroy(memory_);
}

void Lane::start(int slot, const keel_driver_command_t& command) {
  const keel_driver_command_t* kept = &(commands_[slot] = command);
  busy_until_[slot] = ++sent_;
  hardware_.check(hardware_.table.queue_submit(queue_, &kept, 1, sent_));
  // Such a driver marks its progress when it is polled.
  if (hardware_.has(KEEL_DRIVER_QUICK_DRAIN))
    hardware_.check(hardware_.table.queue_poll(queue_, &reached_));
}

void Lane::start_upload(int slot, const keel_driver_region_t& target, const Extent& extent) {
  start(slot, copy_command(tight_region(memory_, info_.offset + slot * kSlotBytes, extent), target,
                           extent));
}

void Lane::start_download(int slot, const keel_driver_region_t& source, const Extent& extent) {
  start(slot, copy_command(source, tight_region(memory_, info_.offset + slot * kSlotBytes, extent),
                           extent));
}

bool Lane::has_finished(int slot) {
  if (reached_ >= busy_until_[slot]) return true;
  hardware_.check_usable();
  hardware_.check(hardware_.table.queue_poll(queue_, &reached_));
  return reached_ >= busy_until_[slot];
}

HostBox Lane::await(int slot, const Extent& extent) {
  for (const Time start = now(); !has_finished(slot);) {
    const Time time = now();
    if (time - start > hardware_.spin_time()) {
      sleep_for(poll_interval(time - start));
    } else {
      // Polling takes a lock in the vendor's library, which the other lanes need.
      while (now() - time < 5 * kMicrosecond) relax(time - start);
    }
  }
  return {static_cast<uint8_t*>(info_.host_pointer) + info_.offset + slot * kSlotBytes,
          tight_pitch(extent)};
}

Staging::Staging(Hardware& hardware)
    : hardware_(hardware), bounce_buffers_(hardware, KEEL_MEMORY_PINNED) {
  idle_.reserve(kMostLanes);
}

Staging::Lease Staging::lease(bool wait) {
  std::unique_lock lock(mutex_);
  if (wait) returned_.wait(lock, [&] { return leased_ < kMostLanes; });
  if (leased_ == kMostLanes) return {nullptr, {this}};
  return take(std::move(lock), true);
}

Staging::Lease Staging::lease_extra() { return take(std::unique_lock(mutex_), false); }

Staging::Lease Staging::take(std::unique_lock<std::mutex> lock, bool counted) {
  leased_ += counted;
  if (!idle_.empty()) {
    Lease lane(idle_.back().release(), {this, counted});
    idle_.pop_back();
    unused_ = std::min(unused_, idle_.size());
    return lane;
  }
  lock.unlock();
  try {
    return {hardware_.retry_if_out_of_memory([&](bool) { return new Lane(hardware_); }),
            {this, counted}};
  } catch (...) {
    take_back(nullptr, counted);
    throw;
  }
}

void Staging::take_back(Lane* lane, bool counted) noexcept {
  std::unique_ptr<Lane> returned(lane);
  if (lane && !lane->reusable()) returned.reset();
  const std::lock_guard lock(mutex_);
  leased_ -= counted;
  if (returned && idle_.size() + leased_ < kMostLanes) idle_.push_back(std::move(returned));
  returned_.notify_one();
  Process::get().sweeper.schedule();
}

// False if there is none.
bool Staging::free_oldest_lane(bool only_unused) noexcept {
  std::unique_lock lock(mutex_);
  if (only_unused ? unused_ == 0 : idle_.empty()) return false;
  const std::unique_ptr<Lane> lane = std::move(idle_.front());
  idle_.erase(idle_.begin());
  if (unused_ > 0) --unused_;
  lock.unlock();
  return true;
}

void Staging::trim() noexcept {
  bounce_buffers_.trim(0);
  while (free_oldest_lane(false)) {
  }
}

void Staging::sweep() noexcept {
  bounce_buffers_.sweep();
  if (hardware_.has(KEEL_DRIVER_COSTLY_HOST_FREES)) return;
  while (free_oldest_lane(true)) {
  }
  const std::lock_guard lock(mutex_);
  unused_ = idle_.size();
  if (unused_ > 0) Process::get().sweeper.schedule();
}

}  // namespace keel::runtime
