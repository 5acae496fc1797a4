// The ways into a queue. queue_progress.cc has what happens inside.
#include "runtime/queue.h"

namespace keel::runtime {
namespace {

constexpr uint32_t kDefaultMaxPending = 65536;
constexpr uint64_t kSparesKept = 1024;
constexpr uint64_t kLongestSearch = 2048;  // Twice the widest window of a driver.

QueueId next_id() {
  static constinit std::atomic<QueueId> last{kNoQueue};
  return ++last;
}

Owned<keel_driver_queue_t> create_native(Hardware& hardware, const keel_queue_desc_t& desc) {
  check_flags(desc.flags, KEEL_QUEUE_NONBLOCKING | KEEL_QUEUE_UNBATCHED, "the queue descriptor");
  if (desc.priority != 0 && desc.priority != 1) {
    fail(KEEL_ERROR_INVALID_ARGUMENT, "there is no priority ", desc.priority, ": give 0 or 1");
  }
  if (desc.priority != 0) hardware.require(KEEL_DRIVER_QUEUE_PRIORITY);
  return hardware.retry_if_out_of_memory(
      [&](bool) { return hardware.create_queue(desc.priority); });
}

Owned<keel_driver_queue_t> import_native(Hardware& hardware, const keel_native_t& stream) {
  hardware.require(KEEL_DRIVER_IMPORTED_QUEUES);
  keel_driver_queue_t* queue = nullptr;
  hardware.check(hardware.table.queue_import(hardware.device, stream.handles[0], &queue));
  return {queue, hardware.table.queue_destroy};
}

}  // namespace

Queue::Queue(Device& device, const keel_queue_desc_t& desc, const keel_native_t* stream)
    : Reaped(device.hardware),
      device_(&device),
      hardware_(device.open()),
      id_(next_id()),
      nonblocking_(desc.flags & KEEL_QUEUE_NONBLOCKING),
      max_pending_(desc.max_pending ? desc.max_pending : kDefaultMaxPending),
      batch_size_(device.instance.batching && !trace::on() && !(desc.flags & KEEL_QUEUE_UNBATCHED)
                      ? hardware_.info.batch_size
                      : 1),
      native_(stream ? import_native(hardware_, *stream) : create_native(hardware_, desc)),
      timeline_(base::make_ref<Signal>(0, this)),
      operations_(id_),
      batch_(batch_size_),
      pacing_(batch_size_, hardware_.has(KEEL_DRIVER_QUICK_DRAIN)) {
  device.instance.add(*this);
}

void Queue::destroy() noexcept {
  device_->instance.remove(*this);
  timeline_->detach_queue();
  Reaped::destroy();
}

void Queue::add_handle() noexcept {
  retain();
  handles_.fetch_add(1);
}

void Queue::remove_handle() noexcept {
  if (handles_.fetch_sub(1) == 1) poke();
  release();
}

keel_queue_statistics_t Queue::statistics() {
  const Lock lock(mutex_);
  return {.last_point = last_point_,
          .pending = operations_.size(),
          .commands = commands_,
          .batches = batches_};
}

Allocation& Queue::bounce_buffer() {
  std::call_once(bounce_allocated_, [&] { bounce_ = hardware_.staging.allocate_bounce_buffer(); });
  return *bounce_;
}

Ref<Buffer> Queue::scratch_buffer(keel_memory_kind_t kind, uint64_t size) {
  const std::lock_guard lock(scratch_mutex_);
  if (!scratch_[kind]) {
    const keel_buffer_desc_t desc{sizeof(desc), 0, size, kind};
    scratch_[kind] = Buffer::allocate(*device_, &desc, kNoQueue);
    if (uint8_t* bytes = scratch_[kind]->allocation->host) std::memset(bytes, 0, size);
  }
  return scratch_[kind];
}

void Queue::throw_if_unusable() const {
  if (failure_) [[unlikely]]
    throw Failure(*failure_);
  device_->instance.check_in_use();
  hardware_.check_usable();
}

void Queue::check_usable() {
  const Lock lock(mutex_);
  throw_if_unusable();
}

// The bindings call this before each operation, so it reads the clock only if the queue is full.
void Queue::wait_for_room(uint64_t timeout_ns) {
  Lock lock(mutex_);
  make_room(lock, operations_.size() < max_pending_ ? kNever : deadline_after(timeout_ns));
}

void Queue::make_room(Lock& lock, Time deadline) {
  for (throw_if_unusable(); operations_.size() >= max_pending_; throw_if_unusable()) {
    const uint64_t oldest = operations_.oldest()->point;
    lock.unlock();
    const bool moving = help() || help_all();
    // A callback must not block, and may be the very operation that would be waited for.
    const bool may_wait = !nonblocking_ && !Workers::on_worker_thread();
    if (moving && may_wait) {
      if (!await(*timeline_, oldest, std::min(deadline, now() + 10 * kMillisecond)) &&
          now() >= deadline) {
        fail(KEEL_ERROR_TIMEOUT, "timed out waiting for room: the queue has ", max_pending_,
             " unfinished operations");
      }
    } else if (timeline_->state(oldest) == Signal::State::kPending) {
      fail(KEEL_ERROR_QUEUE_FULL, "the queue has ", max_pending_, " unfinished operations",
           moving ? "" : ", and the oldest waits for a signal that nothing is working to raise",
           ". Wait for point ", oldest, ", or create the queue with a larger max_pending.");
    }
    lock.lock();
  }
}

uint64_t Queue::commit() noexcept {
  Operation& operation = operations_.push();
  const uint64_t point = operation.point = last_point_.load(std::memory_order_relaxed) + 1;
  last_point_.store(point, std::memory_order_release);
  if (!next_) next_ = &operation;

  if (operation.light() && pacing_.gather_unclocked()) return point;

  if (in_flight_ == 0) pacing_.note_new_burst();
  const Time time = in_flight_ > 0 ? now() : 0;  // An idle device must not wait for the clock.
  const bool may_gather = in_flight_ > 0 && batch_size_ > 1 && operation.light() &&
                          pacing_.caller_is_quick(time) && hardware_.monitor.alert(time);
  if (in_flight_ > 0 && pacing_.should_poll(time, may_gather, !has_room())) {
    poll();
    retire();
    pacing_.note_lead(in_flight_);
  }
  const bool gather = may_gather && in_flight_ > 0 && pacing_.gather();
  if (!gather) advance();
  pacing_.note_enqueue(time == 0 && in_flight_ == 0 ? now() : time);
  schedule(pacing_.last_activity(), false);
  return point;
}

void Queue::move_on() noexcept {
  if (Process::exiting()) return;
  advance();
  schedule(now(), false);
}

// `attended`: a waiting thread is polling, so the monitor need only stand by.
void Queue::schedule(Time time, bool attended) noexcept {
  Time due = kNever;
  if (!operations_.oldest()) {
    if (!watched_) return;
    due = handles_ == 0 ? 0 : time + Pacing::kLeisure;
  } else if (pacing_.gathering()) {
    due = time + Pacing::kQuiet;
  } else if (in_flight_ > 0 && fence_ != Fence::kDrain) {
    if (signals_started_ > 0 || timeline_->has_listeners() || (next_ && has_room())) {
      due = attended ? pacing_.next_refill(time) : pacing_.next_poll(time, hardware_.spin_time());
    } else {
      due = next_ ? pacing_.next_refill(time) : time + Pacing::kLeisure;
    }
  }
  set_due(due);
  if (!std::exchange(watched_, true)) hardware_.monitor.add(*this);
}

void Queue::set_due(Time due) noexcept {
  if (due >= due_.load(std::memory_order_relaxed)) {
    due_.store(due, std::memory_order_relaxed);
  } else {
    due_.store(due);
    hardware_.monitor.expect(*this, due);
  }
}

void Queue::poke() noexcept {
  poked_ = true;
  hardware_.monitor.expect(*this, 0);
}

bool Queue::tend(Time time) noexcept {
  const Lock lock(mutex_, std::try_to_lock);
  // Whoever had the lock may have put the time back.
  if (!lock || due() > time) return true;
  poked_ = false;
  if (foreign_ && handles_ == 0 && !failure_) {
    failure_ = base::make_failure(KEEL_ERROR_CANCELLED,
                                  "the queue was released without keel_queue_end_native");
  }
  const uint64_t reached = reached_;
  if (operations_.oldest()) catch_up();
  // A queue whose device has just finished is likely to get more work, and stays for a moment.
  if (operations_.oldest() || reached_ != reached) {
    schedule(now(), false);
    return true;
  }
  operations_.shrink(kSparesKept);
  watched_ = false;
  hardware_.monitor.remove(*this);
  return false;
}

bool Queue::assist() noexcept {
  return hardware_.table.queue_assist && hardware_.table.queue_assist(native_.get());
}

void Queue::refresh() noexcept {
  const Lock lock(mutex_, std::try_to_lock);
  if (!lock || !operations_.oldest() || Process::exiting()) return;
  catch_up();
  schedule(now(), false);
}

uint64_t Queue::flush() {
  const Lock lock(mutex_);
  if (next_) move_on();
  return started_point_;
}

uint64_t Queue::batch_of(uint64_t point) {
  const Lock lock(mutex_);
  if (point > started_point_ || point <= timeline_->value()) return 0;
  if (point >= last_batch_) return last_batch_;
  const Operation* operation = operations_.oldest();
  // Any number of waits and signals can lie between the commands that the device has.
  if (operation && point - operation->point > kLongestSearch) return 0;
  while (operation && operation->point < point) operation = operation->next;
  return operation ? operation->batch : 0;
}

void Queue::drain_if_quicker(uint64_t point) noexcept {
  if (!hardware_.has(KEEL_DRIVER_QUICK_DRAIN)) return;
  Lock lock(mutex_);
  // The vendor spins for as long as it waits, so this is only for work that is likely to be short.
  if (point != last_point_ || !pacing_.finished_within(hardware_.spin_time())) return;
  advance();
  schedule(now(), true);
  if (next_ || in_flight_ == 0 || failure_ || last_heavy_ > reached_) return;
  lock.unlock();
  hardware_.table.queue_drain(native_.get());  // The next poll gives the result.
}

bool Queue::device_is_idle() noexcept {
  const Lock lock(mutex_, std::try_to_lock);
  if (!lock) return false;
  uint64_t reached = 0;
  return in_flight_ == 0 || hardware_.table.queue_poll(native_.get(), &reached) != KEEL_OK ||
         reached == last_batch_;
}

bool Queue::wind_down() {
  const Lock lock(mutex_);
  if (operations_.oldest()) return false;
  if (timeline_->has_listeners()) {
    timeline_->fail(base::make_failure(
        KEEL_ERROR_CANCELLED, "the instance was shut down before the queue had the awaited point"));
  }
  return true;
}

void Queue::cancel(const char* reason) {
  const Lock lock(mutex_);
  if (failure_ || Process::exiting()) return;
  failure_ = base::make_failure(KEEL_ERROR_CANCELLED, reason);
  stopped_ = true;
  move_on();
}

void Queue::finish(Time deadline) {
  wait_for(*timeline_, last_point(), deadline);
  if (const Failure* failure = timeline_->failure()) throw Failure(*failure);
  // The timeline fails only just after it has reached the last point that had started.
  if (stopped_) check_usable();
}

}  // namespace keel::runtime
