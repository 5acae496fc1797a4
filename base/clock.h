// Time, sleeping and spinning.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <limits>

namespace keel::base {

// Nanoseconds of the monotonic clock.
using Time = int64_t;
constexpr Time kMicrosecond = 1000;
constexpr Time kMillisecond = 1000 * kMicrosecond;
constexpr Time kSecond = 1000 * kMillisecond;
constexpr Time kNever = std::numeric_limits<Time>::max();

Time now();
Time deadline_after(uint64_t timeout_ns);  // 0 for a timeout of 0, which only polls.
void sleep_for(Time duration);

// One step of a busy wait that has lasted for `waited`. After a while, it yields the core.
void spin_pause(Time waited);

// How long to sleep between polls of work that has run for `age`: under 1% of that time.
Time poll_interval(Time age);

// Calls `done` until it is true or the deadline has passed. For rare waits that nothing notifies.
bool poll_until(Time deadline, auto done) {
  const Time start = now();
  for (Time time = start; !done(); time = now()) {
    if (time >= deadline) return false;
    sleep_for(std::min(poll_interval(time - start), deadline - time));
  }
  return true;
}

// Lets one thread sleep until another notifies it. Read the epoch, check the condition, and then
// wait: the wait returns at once if there was a notification since the epoch was read.
class Event {
 public:
  uint32_t epoch() const { return epoch_.load(); }
  void wait(uint32_t epoch, Time deadline);
  void notify();

 private:
  std::atomic<uint32_t> epoch_{0};
};

// The system's clock as an object, for code whose tests replace it with one that they control.
class Clock {
 public:
  static Clock& system();

  virtual Time now() { return base::now(); }
  virtual void spin_pause(Time waited) { base::spin_pause(waited); }
  virtual void sleep(Event& event, uint32_t epoch, Time deadline) { event.wait(epoch, deadline); }

 protected:
  ~Clock() = default;
};

}  // namespace keel::base
