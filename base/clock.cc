#include "base/clock.h"

#include <linux/futex.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <ctime>

namespace keel::base {
namespace {

timespec to_timespec(Time time) { return {time / kSecond, time % kSecond}; }

}  // namespace

Time now() {
  timespec time{};
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec * kSecond + time.tv_nsec;
}

Time deadline_after(uint64_t timeout_ns) {
  if (timeout_ns == 0) return 0;
  return timeout_ns >= kNever / 2 ? kNever : now() + static_cast<Time>(timeout_ns);
}

void sleep_for(Time duration) {
  const timespec time = to_timespec(duration);
  nanosleep(&time, nullptr);
}

void spin_pause(Time waited) {
  static const Time kYieldAfter = sysconf(_SC_NPROCESSORS_ONLN) > 4 ? 100 * kMicrosecond : 0;
  if (waited >= kYieldAfter) {
    sched_yield();
    return;
  }
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("yield");
#endif
}

Time poll_interval(Time age) { return std::clamp(age / 128, 50 * kMicrosecond, 2 * kMillisecond); }

void Event::wait(uint32_t epoch, Time deadline) {
  const timespec until = to_timespec(deadline);
  syscall(SYS_futex, &epoch_, FUTEX_WAIT_BITSET_PRIVATE, epoch,
          deadline == kNever ? nullptr : &until, nullptr, FUTEX_BITSET_MATCH_ANY);
}

void Event::notify() {
  epoch_.fetch_add(1);
  syscall(SYS_futex, &epoch_, FUTEX_WAKE_PRIVATE, 1, nullptr, nullptr, 0);
}

Clock& Clock::system() {
  static constinit struct SystemClock final : Clock {
  } clock;
  return clock;
}

}  // namespace keel::base
