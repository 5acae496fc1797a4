// Finds queues that wait in a circle through signals whose handles have all been released.
//
// A circle of timelines alone is found as it closes: see `Queue::closes_circle`. Any other signal
// can be raised by the host for as long as it has a handle, and after that by any of several
// queues. So this needs a look at all waiting queues together, which the sweeper takes.
#pragma once

namespace keel::runtime {

void cancel_deadlocked_queues() noexcept;

}  // namespace keel::runtime
