#include "runtime/queue/queue.h"

#include "runtime/queue/deadlock.h"
#include "runtime/queue/failed_writes.h"
#include "runtime/sync/wait.h"

namespace keel::runtime {
namespace {

constexpr uint32_t kDefaultMaxPending = 65536;
constexpr int kMostNestedRetirements = 3;

QueueId next_id() {
  static constinit std::atomic<QueueId> last{kNoQueue};
  return ++last;
}

Owned<keel_driver_queue_t> create_native(PhysicalDevice& physical, const keel_queue_desc_t& desc) {
  check_flags(desc.flags, KEEL_QUEUE_NONBLOCKING | KEEL_QUEUE_UNBATCHED, "the queue descriptor");
  if (desc.priority != 0 && desc.priority != 1)
    fail(KEEL_ERROR_INVALID_ARGUMENT, "there is no priority ", desc.priority, ": give 0 or 1");
  if (desc.priority != 0) physical.require(KEEL_DRIVER_QUEUE_PRIORITY);
  return physical.retry_if_out_of_memory(
      [&](bool) { return physical.create_queue(desc.priority); });
}

Owned<keel_driver_queue_t> import_native(PhysicalDevice& physical, const keel_native_t& stream) {
  physical.require(KEEL_DRIVER_IMPORTED_QUEUES);
  keel_driver_queue_t* queue = nullptr;
  physical.check(physical.table.queue_import(physical.native, stream.handles[0], &queue));
  return {queue, physical.table.queue_destroy};
}

uint32_t batch_size_for(const Device& device, const keel_queue_desc_t& desc) {
  const bool batches = device.instance.batching && !(desc.flags & KEEL_QUEUE_UNBATCHED);
  return batches ? device.physical.info.batch_size : 1;
}

}  // namespace

void QueueSet::add(Queue& queue) {
  const std::lock_guard lock(mutex_);
  queues_.insert(&queue);
}

void QueueSet::remove(Queue& queue) noexcept {
  const std::lock_guard lock(mutex_);
  queues_.erase(&queue);
}

std::vector<Ref<Queue>> QueueSet::all() {
  std::vector<Ref<Queue>> all;
  const std::lock_guard lock(mutex_);
  all.reserve(queues_.size());
  for (Queue* queue : queues_) {
    if (queue->try_retain()) all.push_back(Ref<Queue>::adopt(queue));
  }
  return all;
}

// Creation and release

Queue::Queue(Device& device, QueueSet& set, const keel_queue_desc_t& desc,
             const keel_native_t* stream)
    : MonitoredQueue(device.open()),
      device_(&device),
      set_(set),
      id_(next_id()),
      nonblocking_(desc.flags & KEEL_QUEUE_NONBLOCKING),
      max_pending_(desc.max_pending ? desc.max_pending : kDefaultMaxPending),
      memory_(device),
      executor_(*this, id_,
                stream ? import_native(physical, *stream) : create_native(physical, desc),
                batch_size_for(device, desc), worker_task_, device.instance) {
  watch_for_deadlocks();
  set.add(*this);
}

void Queue::destroy() noexcept {
  set_.remove(*this);
  timeline().detach_producer();
  MonitoredQueue::destroy();
}

void Queue::add_handle() noexcept {
  retain();
  handles_.fetch_add(1);
}

void Queue::remove_handle() noexcept {
  if (handles_.fetch_sub(1) == 1) {
    if (is_capturing()) detach_capture();  // Nobody is left to end it.
    wake();
  }
  release();
}

keel_queue_statistics_t Queue::statistics() {
  const Lock lock(mutex_);
  return {.last_point = last_point(),
          .pending = executor_.size(),
          .commands = executor_.submitter.commands_sent,
          .batches = executor_.submitter.batches_sent};
}

void Queue::show_label(const std::string& label) const {
  if (const QueueTrace* trace = executor_.trace()) trace->name(label);
}

// Admission

void Queue::throw_if_unusable() const {
  if (executor_.failure()) [[unlikely]] {
    timeline().note_failure_told();
    throw Failure(*executor_.failure());
  }
  device_->instance.check_in_use();
  physical.check_usable();
}

void Queue::check_usable() {
  const Lock lock(mutex_);
  throw_if_unusable();
}

// The bindings call this before each operation, so with room to spare it takes no lock.
void Queue::wait_for_room(uint64_t timeout_ns) {
  const uint64_t reached = timeline().value();
  if (last_point() - reached < max_pending_ && !timeline().failure() && !executor_.was_stopped() &&
      device_->instance.in_use() && physical.is_usable()) [[likely]]
    return;
  Lock lock(mutex_);
  make_room(lock, executor_.size() < max_pending_ ? kNever : base::deadline_after(timeout_ns));
}

bool Queue::wait_for_oldest(Time deadline) {
  const uint64_t oldest = timeline().value() + 1;
  return oldest <= last_point() && may_wait() && drive_all() &&
         wait_until_over(timeline(), oldest, deadline) && !timeline().failure();
}

void Queue::make_room(Lock& lock, Time deadline) {
  for (throw_if_unusable(); executor_.size() >= max_pending_; throw_if_unusable()) {
    const uint64_t oldest = executor_.oldest()->point;
    lock.unlock();
    const bool moving = drive() > 0 || drive_all();
    if (moving && may_wait()) {
      if (!wait_until_over(timeline(), oldest, std::min(deadline, now() + 10 * kMillisecond)) &&
          now() >= deadline) {
        fail(KEEL_ERROR_TIMEOUT, "timed out waiting for room: the queue has ", max_pending_,
             " unfinished operations");
      }
    } else if (timeline().state(oldest) == Signal::State::kPending) {
      fail(KEEL_ERROR_QUEUE_FULL, "the queue has ", max_pending_, " unfinished operations",
           moving ? "" : ", and the oldest waits for a signal that nothing is working to raise",
           ". Wait for point ", oldest, ", or create the queue with a larger max_pending.");
    }
    lock.lock();
  }
}

// True if the operation begins a burst.
bool Queue::plan(Operation& operation) noexcept {
  if (executor_.size() == 1 && executor_.submitter.pacing.begins_burst(now())) {
    planner_.begin_burst();
    return true;
  }
  if (executor_.next() != &operation && !executor_.submitter.pacing.is_gathering())
    planner_.plan_full_batches();
  if (operation.can_join_batch()) {
    operation.ends_batch = planner_.add(operation.command);
  } else {
    planner_.begin_batch();
  }
  return false;
}

// Adds the spare operation, and either gathers it for a batch or sends all that is ready.
uint64_t Queue::commit() noexcept {
  Operation& operation = executor_.push();
  const uint64_t point = operation.point;
  Submitter& submitter = executor_.submitter;
  Pacing& pacing = submitter.pacing;
  const bool can_join =
      submitter.batch_size() > 1 && !plan(operation) && operation.can_join_batch();
  if (can_join && !operation.ends_batch && pacing.gather_without_clock()) return point;

  Time time = now();
  // A wait that the device can do gives it no work, and is best sent with the command after it.
  const bool can_lead = submitter.batch_size() > 1 && operation.type == Operation::Type::kWait &&
                        operation.batch != 0;
  const bool may_gather =
      (can_lead || (can_join && pacing.caller_is_quick(time))) && monitor.keep_awake(time);
  if (submitter.is_busy() && pacing.should_poll(time, may_gather, !submitter.has_room())) {
    executor_.poll();
    // Retiring many commands takes so long that the monitor would take it for a pause.
    if (executor_.retire()) time = now();
  }
  const bool device_waits =
      !can_lead && !submitter.is_busy() && pacing.has_sent_nothing_lately(time);
  may_gather && !operation.ends_batch && !device_waits ? pacing.gather() : advance();
  pacing.note_enqueue(time);
  schedule(pacing.last_activity());
  return point;
}

uint64_t Queue::begin_native(Time deadline) {
  physical.require(KEEL_DRIVER_NATIVE_STREAMS);
  StreamLoan::Request request{last_point()};
  if (deadline == kNever) RunningJob::refuse_wait_for(timeline(), request.earlier_point);
  std::optional<uint64_t> stream;
  try {
    base::poll_until(deadline, [&] {
      if (flush() != last_point()) drive();
      const Lock lock(mutex_);
      throw_if_unusable();
      stream = loan_.try_begin(request);
      advance_and_schedule();
      return stream.has_value();
    });
    if (!stream)
      fail(KEEL_ERROR_TIMEOUT, "timed out: earlier work on the queue is still waiting to start");
  } catch (...) {
    const Lock lock(mutex_);
    loan_.withdraw(request);
    advance_and_schedule();
    throw;
  }
  return *stream;
}

uint64_t Queue::end_native() {
  const Lock lock(mutex_);
  const struct Advancer {
    ~Advancer() { queue.advance_and_schedule(); }
    Queue& queue;
  } also_after_a_failure{*this};
  return loan_.end();
}

// Capture

void Queue::attach_capture(Ref<RefCounted> capture) {
  const Lock lock(mutex_);
  throw_if_unusable();
  if (capture_) {
    fail(KEEL_ERROR_INVALID_ARGUMENT,
         "the queue is already capturing: call keel_queue_end_capture first");
  }
  if (loan_.is_open()) {
    fail(KEEL_ERROR_INVALID_ARGUMENT,
         "a queue cannot capture while its stream is lent: call keel_queue_end_native first");
  }
  capture_ = std::move(capture);
  is_capturing_ = true;
}

Ref<RefCounted> Queue::attached_capture() {
  const Lock lock(mutex_);
  throw_if_unusable();
  return capture_;
}

Ref<RefCounted> Queue::detach_capture() noexcept {
  const Lock lock(mutex_);
  is_capturing_ = false;
  return std::exchange(capture_, {});
}

// Failure and shutdown

void Queue::cancel(const char* reason) {
  const Lock lock(mutex_);
  stop(base::make_failure(KEEL_ERROR_CANCELLED, reason));
}

void Queue::stop(const Failure& failure) noexcept {
  if (executor_.failure() || is_exiting()) return;
  executor_.stop(failure);
  advance_and_schedule();
}

// Foreign work may still use what the operations hold. So a stream that was lent is drained first,
// which has to wait until the caller can put no more on it.
void Queue::drain_or_skip() noexcept {
  const bool must_drain = loan_.has_untracked_work();
  if (must_drain && loan_.is_open() && handles_ > 0 && !physical.lost()) return;
  loan_.abandon();
  if (must_drain) return executor_.begin_drain();
  if (timeline().value() < last_file_write) FailedWrites::get().add(timeline());
  executor_.skip_the_rest();
}

void Queue::finish(Time deadline) {
  wait_for(timeline(), last_point(), deadline);
  if (timeline().failure()) timeline().throw_failure();
  // After a cancel or a vendor failure, the timeline may reach its last point just before it fails,
  // so ask the queue too.
  if (executor_.was_stopped()) check_usable();
}

bool Queue::close_if_idle() {
  const Lock lock(mutex_);
  if (executor_.oldest()) return false;
  if (timeline().has_listeners()) {
    timeline().fail(base::make_failure(
        KEEL_ERROR_CANCELLED, "the instance was shut down before the queue had the awaited point"));
  }
  return true;
}

// Advancing, for whichever thread comes by

void Queue::advance() noexcept {
  executor_.advance();
  if (executor_.is_failed_and_idle()) [[unlikely]]
    drain_or_skip();
}

// Sends before it polls, so that the device does not wait for the poll. True if it did poll.
bool Queue::advance_and_poll() noexcept {
  if (executor_.next()) advance();
  const bool polled = executor_.poll();
  advance();
  return polled;
}

void Queue::advance_and_schedule() noexcept {
  if (is_exiting()) return;
  advance();
  schedule(now());
}

// Tells the monitor when to come next.
void Queue::schedule(Time time, Poller poller) noexcept {
  const Submitter& submitter = executor_.submitter;
  const Pacing& pacing = submitter.pacing;
  Time due = kNever;
  if (!executor_.oldest()) {
    if (!is_monitored()) return;
    due = handles_ == 0 ? 0 : time + Pacing::kBackgroundInterval;
  } else if (pacing.is_gathering()) {
    due = time + pacing.pause();
  } else if (submitter.is_busy() && !executor_.is_draining()) {
    const bool is_awaited = executor_.has_signals_in_flight() || timeline().has_listeners() ||
                            (executor_.next() && submitter.has_room());
    if (is_awaited && poller == Poller::kMonitor) {
      due = pacing.next_eager_poll(time, physical.spin_time());
    } else if (is_awaited || executor_.next()) {
      due = pacing.next_poll(time);
    } else {
      due = time + Pacing::kBackgroundInterval;
    }
  }
  schedule_at(due);
}

uint64_t Queue::flush() {
  const Lock lock(mutex_);
  if (executor_.next()) advance_and_schedule();
  return progress.started_point;
}

uint64_t Queue::batch_of(uint64_t point) {
  const Lock lock(mutex_);
  return executor_.batch_of(point);
}

const Operation* Queue::running_transfer() const {
  const Operation* const job = executor_.running_job();
  return job && &job->job().group == &physical.transfers ? job : nullptr;
}

bool Queue::runs_transfer() {
  const Lock lock(mutex_);
  return running_transfer() != nullptr;
}

void Queue::try_poll() noexcept {
  const Lock lock(mutex_, std::try_to_lock);
  if (!lock || !executor_.oldest() || is_exiting()) return;
  advance_and_poll();
  schedule(now());
}

void Queue::try_retire() noexcept {
  // Retiring may come back here for a queue that this one waited for.
  static constinit thread_local int depth = 0;
  if (depth == kMostNestedRetirements) return wake();
  const Lock lock(mutex_, std::try_to_lock);
  if (!lock || !executor_.oldest() || is_exiting()) return;
  ++depth;
  if (!executor_.retire() && executor_.poll()) executor_.retire();
  // Otherwise nothing has changed for the monitor, and a caller's gathering goes on.
  if (!executor_.submitter.pacing.is_gathering() &&
      (executor_.next() || !executor_.submitter.is_busy()))
    advance_and_schedule();
  --depth;
}

bool Queue::drive_alone(PendingWait& wait) noexcept {
  wait = {};
  const Lock lock(mutex_, std::try_to_lock);
  if (!lock) return true;
  if (!executor_.oldest() || is_exiting() || job_is_exiting()) return false;
  executor_.submitter.pacing.note_wait();
  const uint64_t before = timeline().value();
  schedule(advance_and_poll() ? executor_.submitter.pacing.last_contact() : now(),
           Poller::kWaitingThread);
  for (const Operation* operation : {executor_.next(), executor_.oldest()}) {
    if (!operation || operation->type != Operation::Type::kWait) continue;
    if (!wait.signal || operation->signal->state(operation->value) == Signal::State::kPending)
      wait = {operation->point, operation->signal, operation->value};
  }
  return executor_.submitter.is_busy() || executor_.is_held() || timeline().value() != before;
}

void Queue::block_if_quicker(uint64_t point) noexcept {
  const Submitter& submitter = executor_.submitter;
  Lock lock(mutex_);
  // Waking a worker takes a good part of the time of a copy, so this thread does one that none has.
  if (const Operation* transfer = running_transfer();
      transfer && transfer->point <= point && physical.transfers.withdraw(worker_task_)) {
    lock.unlock();
    return run_job_or_drain();
  }
  if (!physical.has(KEEL_DRIVER_QUICK_DRAIN)) return;
  // The vendor spins for as long as it waits, so this is only for work that is likely to be short.
  if (point != last_point() || !submitter.pacing.finished_within(physical.spin_time())) return;
  advance();
  schedule(now(), Poller::kWaitingThread);
  if (executor_.next() || !submitter.is_busy() || executor_.failure() ||
      submitter.runs_heavy_work())
    return;
  lock.unlock();
  submitter.drain();  // The next poll gives the result.
}

bool Queue::service(Time time) noexcept {
  const Lock lock(mutex_, std::try_to_lock);
  // Whoever had the lock may have postponed the time.
  if (!lock || due() > time) return true;
  acknowledge_wake();
  if (loan_.is_open() && handles_ == 0 && !executor_.failure()) {
    executor_.fail(base::make_failure(KEEL_ERROR_CANCELLED,
                                      "the queue was released without keel_queue_end_native"));
  }
  const uint64_t reached = executor_.submitter.reached();
  if (executor_.oldest()) advance_and_poll();
  // A queue whose device has just finished is likely to get more work, and stays for a moment.
  if (executor_.oldest() || executor_.submitter.reached() != reached) {
    schedule(now());
    return true;
  }
  executor_.free_excess_spares();
  leave_monitor();
  return false;
}

void Queue::collect_started_work(Time deadline) {
  const uint64_t started = flush();
  const uint64_t point = std::max(started, progress.last_batch.load());
  try_poll();
  if (deadline != 0) wait_until_over(timeline(), point, deadline);
}

bool Queue::device_is_idle() noexcept {
  const Lock lock(mutex_, std::try_to_lock);
  return lock && executor_.submitter.device_is_idle();
}

void Queue::run_job_or_drain() noexcept {
  const auto self = Ref<Queue>::adopt(this);
  Lock lock(mutex_);
  const Operation* const job = executor_.running_job();
  lock.unlock();

  const std::optional<Failure> failure =
      job ? job->job().run_as(timeline(), job->point) : std::nullopt;
  const ExitGuard exit_guard;
  if (!exit_guard) return;
  if (!job) executor_.submitter.drain();

  lock.lock();
  job ? executor_.end_job(failure) : executor_.end_drain();
  advance();
  schedule(now());
}

// Diagnosis

PendingWait Queue::blocking_wait() {
  const Lock lock(mutex_);
  return executor_.blocking_wait();
}

std::string Queue::describe_stall(int depth) {
  Lock lock(mutex_);
  const std::string subject = base::concat("\n  ", describe(), " on ", physical.id);
  const Operation* oldest = executor_.oldest();
  if (!oldest) return base::concat(subject, " is idle after point ", last_point());
  const std::string at = base::concat(subject, " is at point ", oldest->point, ", which ");
  if (oldest->type == Operation::Type::kLoan) return at + "waits for keel_queue_end_native";
  if (oldest->type != Operation::Type::kWait)
    return at + (executor_.running_job() ? "runs on the host" : "is with the device");
  const Ref<Signal> signal = oldest->signal;
  const uint64_t value = oldest->value;
  lock.unlock();
  return at + "waits for " + describe_point(*signal, value, depth + 1);
}

}  // namespace keel::runtime
