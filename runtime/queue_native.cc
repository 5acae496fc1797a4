// Lends a queue's stream to the caller. An operation of the type kNative holds the place.
#include "runtime/queue.h"

namespace keel::runtime {

void Queue::hold_place(Operation& spare) noexcept {
  spare.type = Operation::Type::kNative;
  foreign_ = &spare;
  commit();
}

// False if earlier work has yet to start. `place` is that of an earlier try, or null.
bool Queue::try_to_lend(Operation*& place, uint64_t earlier, uint64_t& stream) {
  const Lock lock(mutex_);
  throw_if_unusable();
  if (foreign_ != place)
    fail(KEEL_ERROR_INVALID_ARGUMENT,
         "the stream is already lent: call keel_queue_end_native first");
  Operation& operation = place ? *place : spare();
  const bool ready = next_ == place && fence_ == Fence::kNone && has_room();
  if (ready) {
    mark_progress();
    throw_if_unusable();
    hardware_.check(hardware_.table.queue_begin_native(native_.get(), &stream));
    lent_ = true;
  }
  // Without a place, it would also wait for all that other threads go on enqueueing.
  if (!place && (ready || last_point() != earlier)) hold_place(*(place = &operation));
  return ready;
}

uint64_t Queue::begin_native(Time deadline) {
  hardware_.require(KEEL_DRIVER_NATIVE_STREAMS);
  const uint64_t earlier = last_point();
  if (deadline == kNever) RunningJob::refuse_wait_for(*timeline_, earlier);
  Operation* place = nullptr;
  uint64_t stream = 0;
  try {
    const bool begun = poll_until(deadline, [&] {
      if (flush() != last_point()) help();
      return try_to_lend(place, earlier, stream);
    });
    if (!begun)
      fail(KEEL_ERROR_TIMEOUT, "timed out: earlier work on the queue is still waiting to start");
  } catch (...) {
    const Lock lock(mutex_);
    if (place && foreign_ == place) {
      place->type = Operation::Type::kCommand;  // An empty one.
      take_place_back();
    }
    throw;
  }
  return stream;
}

void Queue::take_place_back() noexcept {
  foreign_ = nullptr;
  move_on();
}

uint64_t Queue::end_native() {
  const Lock lock(mutex_);
  const bool lent = foreign_ && lent_;
  if (failure_) {
    if (lent) take_place_back();
    throw Failure(*failure_);
  }
  hardware_.check_usable();
  if (!lent)
    fail(KEEL_ERROR_INVALID_ARGUMENT, "the stream is not lent: call keel_queue_begin_native first");
  const uint64_t point = foreign_->point;
  foreign_->type = Operation::Type::kCommand;
  foreign_->command.type = KEEL_DRIVER_END_NATIVE;
  foreign_->heavy = true;
  lent_ = false;
  take_place_back();
  return point;
}

}  // namespace keel::runtime
