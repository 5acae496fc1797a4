// Keeps a fork out of code that would leave the child unable to exit.
#pragma once

#include <optional>

namespace keel::base {

// A fork waits, for a few seconds at most, until no ForkGuard exists. Keel holds one while it takes
// a lock of the C library's that a fork does not reset, such as those of the exit handlers and of
// the list of libraries.
//
// A thread that holds a guard may take another, wait for a thread that takes one, or fork. Such a
// fork waits for no guard.
//
// A driver in a library of its own has a second copy of this state, for its own guards.
class ForkGuard {
 public:
  ForkGuard();
  ~ForkGuard();
  ForkGuard(const ForkGuard&) = delete;
};

// A guard for code that may load or unload libraries, such as a vendor's start. There is none
// before glibc 2.36, where a waiting fork holds a lock that `dlclose` and `pthread_atfork` need:
// the fork would wait in vain, and its child would inherit the lock of the exit handlers.
[[nodiscard]] std::optional<ForkGuard> guard_loading_from_forks();

}  // namespace keel::base
