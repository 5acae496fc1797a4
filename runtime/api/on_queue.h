// The body of a public function that enqueues.
#pragma once

#include "runtime/queue/queue.h"

namespace keel::runtime {

// `body(queue)` gives the point. `point` may be null, and is 0 after a failure.
keel_status_t on_queue(keel_queue_t* handle, uint64_t* point, auto body,
                       const char* function = __builtin_FUNCTION()) {
  return guard(
      [&] {
        if (point) *point = 0;
        const uint64_t enqueued = body(Queue::from(handle));
        if (point) *point = enqueued;
      },
      function);
}

}  // namespace keel::runtime
