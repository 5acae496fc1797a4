#include "runtime/graph/capture.h"

#include "runtime/sync/wait.h"

namespace keel::runtime {
namespace {

Ref<Capture> as_capture(Ref<RefCounted> attached) {
  return Ref<Capture>::adopt(static_cast<Capture*>(attached.leak()));
}

}  // namespace

Capture::Locked::Locked(Queue& queue) : capture_(as_capture(queue.attached_capture())) {
  if (capture_) lock_ = std::unique_lock(capture_->mutex_);
}

void Capture::begin(Queue& queue) { queue.attach_capture(make_ref<Capture>(queue.device())); }

Ref<Capture> Capture::detach_from(Queue& queue) {
  Ref<Capture> capture = as_capture(queue.detach_capture());
  if (!capture) {
    fail(KEEL_ERROR_INVALID_ARGUMENT,
         "the queue is not capturing: call keel_queue_begin_capture first");
  }
  return capture;
}

void Capture::discard(Queue& queue) { detach_from(queue); }

Ref<Graph> Capture::end(Queue& queue) {
  const Ref<Capture> capture = detach_from(queue);
  queue.check_usable();
  const std::lock_guard lock(capture->mutex_);
  capture->graph_->keep(capture->memory_.allocations());
  return std::exchange(capture->graph_, {});
}

void Capture::refuse(Queue& queue, const char* what) {
  if (!queue.is_capturing()) return;
  try {
    queue.check_usable();
  } catch (const Failure&) {
    return;  // The operation reports that itself, and a signal has to fail with it.
  }
  fail(KEEL_ERROR_UNSUPPORTED, what,
       " cannot be captured: a graph holds only launches, copies and fills, which do not run until "
       "it is replayed. Do this before or after the capture.");
}

void Capture::add_node(keel_graph_node_t node) {
  node.dependency_count = last_node_ ? 1 : 0;
  node.dependencies = last_node_ ? &*last_node_ : nullptr;
  const CaptureMemory::OwnUse own_use(memory_);
  last_node_ = graph_->add(node);
}

void Capture::add(Graph& replayed) { last_node_ = graph_->append(replayed, last_node_); }

void Capture::check_wait(const Queue& queue, Signal& signal, uint64_t value) {
  if (&signal == &queue.timeline() && value <= queue.last_point()) return;
  if (!wait_until_over(signal, value, 0)) {
    fail(KEEL_ERROR_UNSUPPORTED,
         "a wait for a point that is not yet reached cannot be captured. Enqueue it before the "
         "replay instead.");
  }
  if (signal.state(value) == Signal::State::kFailed) signal.throw_failure();
}

}  // namespace keel::runtime
