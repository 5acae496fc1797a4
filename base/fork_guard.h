// Keeps a fork out of code that would leave the child unable to exit.
#pragma once

namespace keel::base {

// A fork waits, for a few seconds at most, until no ForkGuard exists. Keel holds one while it takes
// a lock of the C library's that a fork does not reset, such as those of the exit handlers and of
// the list of libraries, and while a vendor starts.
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

}  // namespace keel::base
