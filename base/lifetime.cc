#include "base/lifetime.h"

#include <pthread.h>

namespace keel::base {

void watch_forks() {
  [[maybe_unused]] static const int kRegistered = pthread_atfork(nullptr, nullptr, [] {
    lifetime::forks.fetch_add(1);
    lifetime::exit_guards.store(0);  // The threads that held them are not in the child.
  });
}

}  // namespace keel::base
