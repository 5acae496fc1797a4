// Launches that the host has a part in: an indirect grid, or the services of keel/kernel.h.
#pragma once

#include "runtime/launch.h"
#include "runtime/queue.h"

namespace keel::runtime {

// Blocks the first time that a queue needs services. Gives the point.
uint64_t enqueue_assisted(Queue& queue, const Launch& launch);

}  // namespace keel::runtime
