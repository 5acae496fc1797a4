// Launches that the host assists: it reads an indirect grid, or provides the services of
// keel/kernel.h, which are printf, assert and calls to the host.
//
// Such a launch is a job. Its worker thread sends it through a staging lane, answers its calls, and
// reads what it wrote when it has finished.
#pragma once

#include "runtime/command/launch.h"
#include "runtime/queue/queue.h"

namespace keel::runtime {

// Blocks the first time that a queue needs services. Gives the point.
uint64_t enqueue_with_host(Queue& queue, const Launch& launch);

}  // namespace keel::runtime
