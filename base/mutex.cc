#include "base/mutex.h"

#include <array>
#include <cstdio>
#include <cstdlib>

#include "base/clock.h"

namespace keel::base {
namespace {

thread_local constinit std::array<const LockRank*, kLockLevels> held{};  // By level.

}  // namespace

void lock_order::check_and_add(const LockRank& rank) noexcept {
  for (size_t level = rank.level; level < kLockLevels; ++level) {
    if (!held[level]) continue;
    std::fprintf(stderr, "keel: wrong order of locks: \"%s\" is taken while \"%s\" is held\n",
                 rank.name, held[level]->name);
    std::abort();
  }
  add(rank);
}

void lock_order::add(const LockRank& rank) noexcept { held[rank.level] = &rank; }

void lock_order::remove(const LockRank& rank) noexcept { held[rank.level] = nullptr; }

void SpinLock::lock_contended() {
  waiting_.fetch_add(1, std::memory_order_relaxed);
  const Time start = now();
  while (!take_if_free()) {
    const Time waited = now() - start;
    waited < 200 * kMicrosecond ? spin_pause(waited) : sleep_for(poll_interval(waited));
  }
  waiting_.fetch_sub(1, std::memory_order_relaxed);
}

}  // namespace keel::base
