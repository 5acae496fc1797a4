#include "base/lifetime.h"

#include <pthread.h>

#include "base/clock.h"

namespace keel::base {
namespace {

// A fork and a ForkGuard wait for each other only this long. The program's own fork handlers, and
// `fork` itself before glibc 2.36, may hold a lock that the other side needs.
constexpr Time kForkPatience = kSecond;

std::atomic<uint32_t> forks_under_way{0};
std::atomic<uint32_t> fork_guards{0};

void before_fork() {
  ++forks_under_way;
  poll_until(now() + kForkPatience, [] { return fork_guards == 0; });
}

void after_fork_in_parent() { --forks_under_way; }

// The threads that were counted are not in the child.
void after_fork_in_child() {
  ++lifetime::forks;
  lifetime::exit_guards.store(0);
  forks_under_way = 0;
  fork_guards = 0;
}

}  // namespace

void watch_forks() {
  [[maybe_unused]] static const int kRegistered =
      pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);
}

ForkGuard::ForkGuard() {
  const auto try_to_enter = [] {
    ++fork_guards;
    if (forks_under_way == 0) return true;
    --fork_guards;
    return false;
  };
  if (!poll_until(now() + kForkPatience, try_to_enter)) ++fork_guards;
}

ForkGuard::~ForkGuard() { --fork_guards; }

}  // namespace keel::base
