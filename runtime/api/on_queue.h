// The body of a public function that enqueues.
#pragma once

#include "runtime/graph/capture.h"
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

// For an operation that no graph can hold. `what` names it in the refusal.
keel_status_t outside_capture(keel_queue_t* handle, uint64_t* point, const char* what, auto body,
                              const char* function = __builtin_FUNCTION()) {
  return on_queue(
      handle, point,
      [&](Queue& queue) {
        Capture::refuse(queue, what);
        return body(queue);
      },
      function);
}

// Gives the operation to the queue's capture. False if that has ended meanwhile.
template <typename Operation>
[[gnu::cold, gnu::noinline]] bool add_to_capture(Queue& queue, Operation&& operation) {
  const Capture::Locked capture(queue);
  if (capture) capture->add(operation);
  return static_cast<bool>(capture);
}

}  // namespace keel::runtime
