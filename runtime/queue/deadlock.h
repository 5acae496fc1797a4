// Cancels queues that wait in a circle through signals whose handles have all been released.
//
// A circle of timelines alone is found as it closes, in wait_graph.h. Any other signal can be
// raised by the host for as long as it has a handle, and after that by any of several queues. So
// these circles can only be found by examining all waiting queues together, which each sweep does.
#pragma once

namespace keel::runtime {

// Adds that search to the sweeper's chores. Later calls do nothing.
void watch_for_deadlocks();

}  // namespace keel::runtime
