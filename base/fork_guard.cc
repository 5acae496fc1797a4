#include "base/fork_guard.h"

#include <gnu/libc-version.h>
#include <pthread.h>

#include <atomic>
#include <cstring>
#include <mutex>
#include <utility>

#include "base/clock.h"

namespace keel::base {
namespace {

// A fork and a guard wait for each other only this long. Other libraries' fork handlers may hold a
// lock that the other side needs.
constexpr Time kLongestWaitForGuards = 5 * kSecond;
constexpr Time kLongestWaitForFork = kSecond;

// The number of guards, plus kForking from when a fork has found none until it is over. A fork that
// still waits holds up no new guard, since the guard that it waits for may depend on that one.
std::atomic<uint32_t> state{0};
constexpr uint32_t kForking = 1u << 31;
// All guards share this, so that their waits for one fork do not add up.
std::atomic<Time> fork_deadline{kNever};

constinit thread_local uint32_t own_guards = 0;
constinit thread_local bool has_set_forking = false;

// A vendor may itself fork, under the guard of its start.
void before_fork() {
  if (own_guards > 0 || has_set_forking) return;
  has_set_forking = poll_until(now() + kLongestWaitForGuards, [] {
    uint32_t idle = 0;
    return state.compare_exchange_strong(idle, kForking);
  });
  if (has_set_forking) fork_deadline = now() + kLongestWaitForFork;
}

void after_fork_in_parent() {
  if (!std::exchange(has_set_forking, false)) return;
  fork_deadline = kNever;
  state -= kForking;
}

void after_fork_in_child() {
  has_set_forking = false;
  fork_deadline = kNever;
  state = own_guards;
}

}  // namespace

ForkGuard::ForkGuard() {
  // Unlike the initialisation of a static variable, this cannot be left locked by a fork.
  static std::once_flag once;
  std::call_once(once, pthread_atfork, before_fork, after_fork_in_parent, after_fork_in_child);
  const bool may_enter_at_once = own_guards++ > 0 || has_set_forking;
  if ((state++ & kForking) && !may_enter_at_once)
    poll_until(kNever, [] { return !(state & kForking) || now() >= fork_deadline; });
}

ForkGuard::~ForkGuard() {
  --own_guards;
  --state;
}

std::optional<ForkGuard> guard_loading_from_forks() {
  if (strverscmp(gnu_get_libc_version(), "2.36") < 0) return std::nullopt;
  return std::optional<ForkGuard>(std::in_place);
}

}  // namespace keel::base
