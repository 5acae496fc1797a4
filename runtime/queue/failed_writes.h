// Remembers queues that have failed with a copy to a file unfinished. A program that never waits
// for its copy would not learn of that, so the exit tells it.
#pragma once

#include <array>

#include "runtime/sync/signal.h"

namespace keel::runtime {

class FailedWrites {
 public:
  // The first call in a process may throw.
  static FailedWrites& get() { return base::PerProcess<FailedWrites>::get(); }

  // The queue of this timeline is about to fail it.
  void add(Signal& timeline) noexcept;
  // Prints each failure that no call has passed on to the program.
  void report_untold();

 private:
  Mutex<kFailedWritesLock> mutex_;
  // There is a limit, since a program may go on failing and never look.
  std::array<Ref<Signal>, 16> timelines_;
};

}  // namespace keel::runtime
