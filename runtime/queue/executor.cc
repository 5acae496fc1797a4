#include "runtime/queue/executor.h"

#include "runtime/queue/assisted_launch.h"

namespace keel::runtime {
namespace {

using Type = Operation::Type;

constexpr uint64_t kSparesKept = 1024;
constexpr uint64_t kLongestSearch = 2048;  // Twice the widest window of a driver.
constexpr size_t kLongBatch = 9;

Extent extent_of(const Operation& operation) {
  return std::to_array(operation.command.copy.extent);
}

HostBox bounce_box(const Operation& operation) {
  return {operation.bounce, tight_pitch(extent_of(operation))};
}

// Launches, copies and fills only write what the device can reach.
bool may_write_any_memory(const keel_driver_command_t& command) {
  return command.type != KEEL_DRIVER_LAUNCH && command.type != KEEL_DRIVER_COPY &&
         command.type != KEEL_DRIVER_FILL && command.type != KEEL_DRIVER_REPLAY;
}

}  // namespace

Executor::Executor(MonitoredQueue& queue, QueueId id, Owned<keel_driver_queue_t> native,
                   uint32_t batch_size, Task& worker_task, CallbackGate& gate)
    : submitter(queue.physical, std::move(native), batch_size, queue.progress),
      guard(queue.physical),
      queue_(queue),
      physical_(queue.physical),
      worker_task_(worker_task),
      gate_(gate),
      timeline_(make_ref<Signal>(0, &queue)),
      trace_(trace::on() ? std::make_unique<QueueTrace>(physical_, id) : nullptr),
      operations_(id) {}

PendingWait Executor::blocking_wait() const {
  if (!awaited_ || failure_ || next_ != oldest() ||
      awaited_->state(next_->value) != Signal::State::kPending)
    return {};
  return {next_->point, next_->signal, next_->value};
}

uint64_t Executor::batch_of(uint64_t point) const {
  const Progress& progress = queue_.progress;
  if (point > progress.started_point || point <= timeline_->value()) return 0;
  if (point >= progress.last_batch) return progress.last_batch;
  const Operation* operation = oldest();
  // Any number of waits and signals can lie between the commands that the device has.
  if (operation && point - operation->point > kLongestSearch) return 0;
  while (operation && operation->point < point) operation = operation->next;
  return operation ? operation->batch : 0;
}

void Executor::free_excess_spares() noexcept { operations_.shrink(kSparesKept); }

void Executor::advance() noexcept {
  submitter.pacing.stop_gathering();
  if (physical_.lost() && !failure_) [[unlikely]]
    fail_started_work(*physical_.lost());
  do {
    while (next_ && !failure_ && !is_held() && start_next()) {
    }
  } while (retire() && next_);
}

// False if the next operation has to wait.
bool Executor::start_next() noexcept {
  Operation& operation = *next_;
  const bool is_oldest = &operation == oldest();
  switch (operation.type) {
    case Type::kCommand:
      return operation.command.type == KEEL_DRIVER_NOTHING ? start_on_host(operation)
                                                           : submit_batch();
    case Type::kUpload:
      return submit_batch();
    case Type::kDownload:
      queue_.progress.last_download = operation.point;
      if (submit_batch()) hold_ = Hold::kDownload;
      return false;
    case Type::kWait:
      return start_wait(operation);
    case Type::kSignal:
      track_sent_batches();
      if (failure_) return false;
      ++signals_in_flight_;
      return start_on_host(operation);
    case Type::kJob:
      if (is_oldest) post_worker_task(Hold::kJob, operation.job().group);
      return false;
    case Type::kLoan:
      return false;
  }
  return false;
}

// For an operation that the device has no part in. It finishes with the batch before it.
bool Executor::start_on_host(Operation& operation) noexcept {
  if (trace_) [[unlikely]]
    trace_->note_start(operation);
  operation.batch = queue_.progress.last_batch.load(std::memory_order_relaxed);
  next_ = operation.next;
  publish_started_point();
  return true;
}

// Another queue may have the device wait for these points, and must not go on if they are called
// off.
void Executor::publish_started_point() noexcept {
  if (guard.is_open()) return;
  queue_.progress.started_point.store(next_ ? next_->point - 1 : last_point(),
                                      std::memory_order_release);
}

bool Executor::start_wait(Operation& wait) noexcept {
  const Signal::State state = wait.signal->state(wait.value);
  if (guard.is_open() && state != Signal::State::kReached) return false;
  if (state == Signal::State::kPending && !make_device_wait(wait)) {
    if (awaited_) return false;
    if (wait.signal->is_timeline && !queue_.publish_wait({wait.point, wait.signal, wait.value})) {
      failure_ = base::make_failure(KEEL_ERROR_CANCELLED,
                                    "queues wait for each other in a circle, so none could go on");
      return false;
    }
    awaited_ = wait.signal.get();
    return !awaited_->subscribe(*this, wait.value);
  }
  stop_listening();
  if (state == Signal::State::kFailed) {
    failure_ = *wait.signal->failure();
    return false;
  }
  return state == Signal::State::kReached ? start_on_host(wait) : submit_batch();
}

// Turns the wait into a command, if the device can do the waiting. That is only done for work that
// the device already has, since a stream that waits for anything else can block the whole device.
bool Executor::make_device_wait(Operation& wait) noexcept {
  if (!wait.signal->is_timeline || !physical_.has(KEEL_DRIVER_QUEUE_WAITS) || !submitter.has_room())
    return false;
  Ref<WaitNode> other = WaitNode::producer_of(*wait.signal);
  if (!other || &other->physical != &physical_) return false;
  const Progress& progress = other->progress;
  if (progress.started_point < wait.value) return false;
  // A download ends with a copy on the host, which the device cannot wait for. It holds back later
  // operations, so only the newest can be unfinished.
  if (wait.value == progress.last_download) return false;
  // Waiting for a later batch than is needed might take much longer.
  const uint64_t batch = wait.batch != 0 ? wait.batch : progress.last_batch.load();
  if (batch == 0 || (wait.batch == 0 && batch > wait.value)) return false;
  wait.command.type = KEEL_DRIVER_WAIT;
  wait.command.wait = {progress.native, batch + progress.value_shift};
  wait.owner = std::move(other);
  return true;
}

void Executor::stop_listening() noexcept {
  if (!awaited_) return;
  std::exchange(awaited_, nullptr)->unsubscribe(*this);
  queue_.withdraw_wait();
}

// Gets a command ready to be sent. False, with nothing changed, if it has to wait.
bool Executor::prepare(Operation& operation) noexcept {
  const bool is_bounced = operation.type == Type::kUpload || operation.type == Type::kDownload;
  if (!guard.admits(operation) || (is_bounced && !prepare_bounce(operation))) return false;
  guard.add(operation);
  if (may_write_any_memory(operation.command)) last_host_writer_ = operation.point;
  return true;
}

// An upload reads the host's memory now, and so must wait for any earlier work that could write it.
bool Executor::prepare_bounce(Operation& operation) noexcept {
  const Extent extent = extent_of(operation);
  const bool is_upload = operation.type == Type::kUpload;
  if (is_upload && &operation != oldest()) {
    const auto maps = physical_.table.device_maps;
    if (last_host_writer_ > timeline_->value() || !maps ||
        maps(physical_.native, operation.host.bytes, span_of(extent, operation.host.pitch)))
      return false;
  }
  operation.bounce = operation.ring->take(volume(extent));
  if (!operation.bounce) return false;
  keel_driver_copy_t& copy = operation.command.copy;
  (is_upload ? copy.source : copy.target).offset = operation.ring->offset_of(operation.bounce);
  if (is_upload) copy_box(operation.host, bounce_box(operation), extent, Reader::kDevice);
  return true;
}

bool Executor::submit_batch() noexcept {
  if (!submitter.has_room()) return false;
  if (next_->heavy || next_->type == Type::kWait) track_sent_batches();
  if (failure_ || !prepare(*next_)) return false;

  Submitter::Batch batch =
      submitter.make_batch(*next_, [&](Operation& operation) { return prepare(operation); });
  if (const keel_driver_command_t* check = guard.end_batch()) submitter.append(batch, *check);
  const bool is_long = batch.commands.size() >= kLongBatch;
  if (is_long)
    queue_.begin_long_batch(submitter.pacing.last_activity() + Pacing::kBackgroundInterval);
  const keel_status_t status = submitter.submit(
      batch, trace_ ? trace_->add_timestamps(batch.first, batch.commands) : batch.commands);
  if (is_long) queue_.end_long_batch();
  if (status != KEEL_OK) [[unlikely]] {
    fail_started_work(physical_.failure(status));
    return false;
  }
  next_ = batch.last.next;
  publish_started_point();
  return true;
}

bool Executor::poll() noexcept {
  if (!submitter.is_busy() || is_draining()) return false;
  if (const keel_status_t status = submitter.poll(); status != KEEL_OK) [[unlikely]]
    fail_started_work(physical_.failure(status));
  return true;
}

// Resources go before the timeline rises, so that whoever sees a point can reuse its memory.
bool Executor::retire() noexcept {
  uint64_t point = 0;
  uint64_t commands = 0;
  Operation* reporter = nullptr;
  for (Operation* operation = operations_.oldest();
       operation != next_ && operation->batch <= submitter.reached();
       operation = operations_.oldest()) {
    if (operation->command.guard.memory && operation->type != Type::kJob) [[unlikely]] {
      if (guard.was_set_by(*operation)) {
        reporter = operation;
        break;
      }
      guard.note_passed(*operation);
    }
    if (operation->type != Type::kCommand && !finish_on_host(*operation)) break;
    if (trace_) [[unlikely]]
      trace_->note_end(*operation);
    point = operation->point;
    commands += operation->commands_sent;
    operations_.pop();
  }
  submitter.note_retired(commands);
  if (point != 0) {
    publish_started_point();
    timeline_->raise(point);
  }
  if (reporter) take_back_from(*reporter);
  return point != 0;
}

// The launch has set the guard. Once the device has skipped all that was sent after it, those
// operations count as not started, and the launch becomes a job that reports for it.
void Executor::take_back_from(Operation& launch) noexcept {
  if (is_draining()) return;
  hold_ = Hold::kGuardSet;
  if (submitter.reached() < queue_.progress.last_batch) return;
  for (Operation* each = launch.next; each != next_; each = each->next) {
    each->batch = each->commands_sent = 0;
    each->command.guard = {};
    if (each->type == Type::kUpload) each->ring->clear();
  }
  launch.commands_sent = signals_in_flight_ = last_host_writer_ = 0;
  next_ = &launch;
  submitter.rewind_to(launch.point - 1);
  guard.close();
  hold_ = Hold::kNone;
  try {
    const auto job = make_ref<AssistedLaunch>(launch, gate_, guard.memory(), nullptr);
    job->only_report();
    launch.set_job(launch.name, job);
    // It has started, so it reports even if the queue has been cancelled since.
    post_worker_task(Hold::kJob, job->group);
  } catch (...) {
    failure_ = base::current_failure();
  }
}

// Does the host's part of an operation that the device has finished. False if it cannot retire yet.
bool Executor::finish_on_host(Operation& operation) noexcept {
  if (operation.type == Type::kUpload) {
    operation.ring->give_back(operation.bounce, volume(extent_of(operation)));
  } else if (operation.type == Type::kDownload) {
    copy_box(bounce_box(operation), operation.host, extent_of(operation), Reader::kHost);
    operation.ring->give_back(operation.bounce, volume(extent_of(operation)));
    if (hold_ == Hold::kDownload) hold_ = Hold::kNone;
  } else if (operation.type == Type::kSignal) {
    timeline_->raise(operation.point - 1);
    operation.signal->raise(operation.value);
    --signals_in_flight_;
  } else if (operation.type == Type::kWait) {
    // The device's wait is over, but the other queue may not have been polled, or may have failed.
    if (operation.signal->state(operation.value) == Signal::State::kPending) {
      timeline_->raise(operation.point - 1);  // The other may have waited for that in turn.
      static_cast<WaitNode&>(*operation.owner).try_retire();
    }
    const Signal::State state = operation.signal->state(operation.value);
    if (state == Signal::State::kFailed) fail_started_work(*operation.signal->failure());
    return state == Signal::State::kReached;
  }
  return true;
}

void Executor::post_worker_task(Hold hold, TaskGroup& group) noexcept {
  hold_ = hold;
  queue_.retain();
  group.post(worker_task_);
}

void Executor::end_job(const std::optional<Failure>& failure) noexcept {
  if (failure) {
    failure_ = failure;
  } else {
    start_on_host(*next_);
  }
  hold_ = Hold::kNone;
}

void Executor::stop(const Failure& failure) noexcept {
  failure_ = failure;
  stopped_ = true;
}

// Work that the vendor has may never finish. Its resources are safe to release only after a drain.
void Executor::fail_started_work(const Failure& failure) noexcept {
  if (is_draining()) return;
  stop(failure);
  if (hold_ != Hold::kJob) begin_drain();
}

void Executor::begin_drain() noexcept { post_worker_task(Hold::kDrain, physical_.transfers); }

// What the device did finish is retired, and the rest counts as not started.
void Executor::end_drain() noexcept {
  submitter.poll();
  retire();
  next_ = operations_.oldest();
  hold_ = Hold::kNone;
}

void Executor::skip_the_rest() noexcept {
  stop_listening();
  while (const Operation* operation = oldest()) {
    if (operation->type == Type::kSignal) operation->signal->fail(*failure_);
    operations_.pop();
  }
  next_ = nullptr;
  signals_in_flight_ = 0;
  guard.close();
  submitter.forget_commands();
  timeline_->fail(*failure_);
}

}  // namespace keel::runtime
