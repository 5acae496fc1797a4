#include "runtime/queue/stream_loan.h"

namespace keel::runtime {

std::optional<uint64_t> StreamLoan::try_begin(Request& request) {
  if (placeholder_ != request.placeholder) {
    fail(KEEL_ERROR_INVALID_ARGUMENT,
         "the stream is already lent: call keel_queue_end_native first");
  }
  // Allocating it may fail, which must not happen once the stream is lent.
  if (!placeholder_) executor_.spare();
  std::optional<uint64_t> stream;
  if (executor_.next() == placeholder_ && !executor_.is_held() && !executor_.guard.is_open() &&
      executor_.submitter.has_room()) {
    executor_.track_sent_batches();
    if (executor_.failure()) throw Failure(*executor_.failure());
    PhysicalDevice& physical = queue_.physical;
    physical.check_usable();
    physical.check(physical.table.queue_begin_native(queue_.progress.native, &stream.emplace()));
    lent_ = true;
  }
  // If other threads have enqueued since the request, reserve a place now, so that they cannot
  // starve the caller.
  if (!placeholder_ && (stream || executor_.last_point() != request.earlier_point)) {
    request.placeholder = placeholder_ = &executor_.push();
    placeholder_->type = Operation::Type::kLoan;
  }
  return stream;
}

void StreamLoan::withdraw(const Request& request) noexcept {
  if (!placeholder_ || placeholder_ != request.placeholder) return;
  std::exchange(placeholder_, nullptr)->type = Operation::Type::kCommand;  // An empty one.
}

uint64_t StreamLoan::end() {
  const bool is_lent = placeholder_ && lent_;
  if (executor_.failure()) {
    if (is_lent) placeholder_ = nullptr;
    throw Failure(*executor_.failure());
  }
  queue_.physical.check_usable();
  if (!is_lent)
    fail(KEEL_ERROR_INVALID_ARGUMENT, "the stream is not lent: call keel_queue_begin_native first");
  Operation& operation = *std::exchange(placeholder_, nullptr);
  operation.type = Operation::Type::kCommand;
  operation.command.type = KEEL_DRIVER_END_NATIVE;
  operation.heavy = true;
  lent_ = false;
  return operation.point;
}

}  // namespace keel::runtime
