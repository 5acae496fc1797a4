// Time, sleeping and spinning.
//
// Keel's threads are the workers of workers.h. They run these kinds of task:
//   monitor        one per busy device: submits, assists and polls; never blocks, runs no user code
//   reaper         one per device: the vendor's destroy calls, which may block
//   transfer       up to 16 per device: staged copies, fills on the host, and drains
//   copy helper    up to 16 per device: parts of a large staged copy
//   launch         up to 16 per device: launches with services or an indirect grid
//   host function  up to 64
//   cleanup        up to 8: users' clean-up callbacks
//   sweeper        one: sleeps until it is time to free idle memory and to look for deadlocks
// TaskGroup says when blocked callbacks raise the limits of launches and host functions.
// Locks nest in this order: graph or module, queue, waiter table, signal, any one of the rest, and
// last the workers' own.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <limits>
#include <mutex>

namespace keel::runtime {

// Nanoseconds of the monotonic clock.
using Time = int64_t;
constexpr Time kMicrosecond = 1000;
constexpr Time kMillisecond = 1000 * kMicrosecond;
constexpr Time kSecond = 1000 * kMillisecond;
constexpr Time kNever = std::numeric_limits<Time>::max();

Time now();
Time deadline_after(uint64_t timeout_ns);
void sleep_for(Time duration);

// One step of a busy wait that has gone on for `waited`. Gives the core away once that is long.
void relax(Time waited);

// How long to sleep between looks at work that has run for `age`: under 1% of it.
Time poll_interval(Time age);

// Asks `done` until it is true or the deadline has passed. For rare waits that nothing announces.
bool poll_until(Time deadline, auto done) {
  const Time start = now();
  for (Time time = start; !done(); time = now()) {
    if (time >= deadline) return false;
    sleep_for(std::min(poll_interval(time - start), deadline - time));
  }
  return true;
}

// Lets one thread sleep until another has news. Read the epoch, check for news, then wait.
class Event {
 public:
  uint32_t epoch() const { return epoch_.load(); }
  void wait(uint32_t epoch, Time deadline);
  void notify();

 private:
  std::atomic<uint32_t> epoch_{0};
};

// A mutex that is held for microseconds, and that threads poll under. Those that need it spin and
// then nap, so that unlocking is a plain store. Those that only poll stand back for them.
class PollingMutex {
 public:
  void lock() {
    if (locked_.exchange(true, std::memory_order_acquire)) [[unlikely]]
      lock_contended();
  }
  bool try_lock() { return waiting_.load(std::memory_order_relaxed) == 0 && take_if_free(); }
  void unlock() { locked_.store(false, std::memory_order_release); }

 private:
  bool take_if_free() {
    return !locked_.load(std::memory_order_relaxed) &&
           !locked_.exchange(true, std::memory_order_acquire);
  }
  void lock_contended();

  std::atomic<bool> locked_{false};
  std::atomic<uint32_t> waiting_{0};
};

}  // namespace keel::runtime
