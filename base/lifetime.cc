#include "base/lifetime.h"

#include <pthread.h>

#include <mutex>

namespace keel::base {
namespace {

// The threads that held guards are not in the child.
void after_fork_in_child() {
  ++lifetime::forks;
  lifetime::exit_guards.store(0);
}

}  // namespace

void watch_forks() {
  static std::once_flag once;
  std::call_once(once, pthread_atfork, nullptr, nullptr, after_fork_in_child);
}

}  // namespace keel::base
