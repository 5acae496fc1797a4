#include "runtime/memory/staging.h"

namespace keel::runtime {

Lane::Lane(PhysicalDevice& physical) : physical_(physical) {
  Owned<keel_driver_queue_t> queue = physical.create_queue(0);
  memory_ = physical.allocate(KEEL_MEMORY_PINNED, 2 * kSlotBytes, info_).release();
  queue_ = queue.release();
}

Lane::~Lane() {
  if (!reusable()) physical_.table.queue_drain(queue_);
  physical_.table.queue_destroy(queue_);
  physical_.table.memory_destroy(memory_);
}

void Lane::start(int slot, const keel_driver_command_t& command) {
  const keel_driver_command_t* kept = &(commands_[slot] = command);
  busy_until_[slot] = ++sent_;
  physical_.check(physical_.table.queue_submit(queue_, &kept, 1, sent_));
  // Such a driver only starts to track the end of a batch when it is first polled.
  if (physical_.has(KEEL_DRIVER_QUICK_DRAIN))
    physical_.check(physical_.table.queue_poll(queue_, &reached_));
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
  physical_.check_usable();
  physical_.check(physical_.table.queue_poll(queue_, &reached_));
  return reached_ >= busy_until_[slot];
}

HostBox Lane::wait_for_slot(int slot, const Extent& extent) {
  for (const Time start = now(); !has_finished(slot);) {
    const Time time = now();
    if (time - start > physical_.spin_time()) {
      base::sleep_for(base::poll_interval(time - start));
    } else {
      // Polling takes a lock in the vendor's library, which the other lanes need.
      while (now() - time < 5 * kMicrosecond) base::spin_pause(time - start);
    }
  }
  return {static_cast<uint8_t*>(info_.host_pointer) + info_.offset + slot * kSlotBytes,
          tight_pitch(extent)};
}

Staging::Staging(PhysicalDevice& physical) : physical_(physical) { idle_.reserve(kMostLanes); }

Staging::Lease Staging::lease(bool wait) {
  std::unique_lock lock(mutex_);
  if (wait) mutex_.wait(returned_, [&] { return leased_ < kMostLanes; });
  if (leased_ == kMostLanes) return {nullptr, {this}};
  return take(std::move(lock), true);
}

Staging::Lease Staging::lease_extra() { return take(std::unique_lock(mutex_), false); }

Staging::Lease Staging::take(std::unique_lock<Mutex<kStagingLock>> lock, bool counted) {
  leased_ += counted;
  if (!idle_.empty()) {
    Lease lane(idle_.back().release(), {this, counted});
    idle_.pop_back();
    unused_ = std::min(unused_, idle_.size());
    return lane;
  }
  lock.unlock();
  try {
    return {physical_.retry_if_out_of_memory([&](bool) { return new Lane(physical_); }),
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
  while (free_oldest_lane(false)) {
  }
}

void Staging::sweep() noexcept {
  if (physical_.has(KEEL_DRIVER_COSTLY_HOST_FREES)) return;
  while (free_oldest_lane(true)) {
  }
  const std::lock_guard lock(mutex_);
  unused_ = idle_.size();
  if (unused_ > 0) Process::get().sweeper.schedule();
}

}  // namespace keel::runtime
