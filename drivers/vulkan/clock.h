// Turns a device's timestamps into nanoseconds. They may have as few as 36 bits, and then wrap
// within minutes.
#pragma once

#include <chrono>
#include <cstdint>
#include <mutex>
#include <optional>

namespace keel::vulkan {

// Thread-safe.
class Clock {
 public:
  using Time = std::chrono::steady_clock::time_point;

  Clock(uint32_t valid_bits, float period) : spare_bits_(64 - valid_bits), period_(period) {}

  // For a timestamp that was taken less than half a wrap before `now`.
  uint64_t nanoseconds(uint64_t ticks, Time now = std::chrono::steady_clock::now()) {
    if (spare_bits_ == 0) return static_cast<uint64_t>(ticks * period_);
    const std::lock_guard lock(mutex_);
    // The host's clock tells how often the device's has wrapped since the last reading.
    const std::chrono::nanoseconds passed = now - read_at_.value_or(now);
    const int64_t expected = read_at_ ? ticks_ + static_cast<int64_t>(passed.count() / period_)
                                      : static_cast<int64_t>(ticks);
    ticks_ = expected + (static_cast<int64_t>((ticks - expected) << spare_bits_) >> spare_bits_);
    read_at_ = now;
    return static_cast<int64_t>(ticks_ * period_);
  }

 private:
  const uint32_t spare_bits_;
  const long double period_;

  std::mutex mutex_;  // Guards the last reading, below.
  std::optional<Time> read_at_;
  int64_t ticks_ = 0;
};

}  // namespace keel::vulkan
