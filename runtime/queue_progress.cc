// How a queue starts, retires and fails its operations. Everything here runs under its lock.
#include "runtime/queue.h"

namespace keel::runtime {
namespace {

using Type = Operation::Type;

Extent extent_of(const Operation& operation) {
  return std::to_array(operation.command.copy.extent);
}

HostBox bounce_box(const Allocation& bounce, const Operation& operation) {
  return {bounce.host, tight_pitch(extent_of(operation))};
}

}  // namespace

void Queue::advance() noexcept {
  pacing_.stop_gathering();
  if (hardware_.lost() && !failure_) [[unlikely]]
    break_down(*hardware_.lost());
  do {
    while (next_ && !failure_ && fence_ == Fence::kNone && start_next()) {
    }
  } while (retire() && next_);
  if (!failure_ || fence_ != Fence::kNone || operations_.oldest() != next_) [[likely]]
    return;
  if (!lent_) return skip_the_rest();
  // Foreign work may use what the points hold. It can be drained once no more of it can come.
  if (foreign_ && handles_ > 0 && !hardware_.lost()) return;
  foreign_ = nullptr;
  lent_ = false;
  begin_errand(Fence::kDrain);
}

// Sends before it polls, so that the device does not wait for the poll. True if it did poll.
bool Queue::catch_up() noexcept {
  if (next_) advance();
  const bool polled = poll();
  advance();
  return polled;
}

// False if it has to wait.
bool Queue::start_next() noexcept {
  Operation& operation = *next_;
  const bool first = &operation == operations_.oldest();
  switch (operation.type) {
    case Type::kCommand:
      return operation.command.type == KEEL_DRIVER_NOTHING ? pass(operation) : submit_batch();
    case Type::kUpload:
      // Earlier operations may write the host's memory, or use the bounce buffer.
      if (!first) return false;
      copy_box(operation.host, bounce_box(*bounce_, operation), extent_of(operation));
      return submit_batch();
    case Type::kDownload:
      last_download_ = operation.point;
      if (submit_batch()) fence_ = Fence::kDownload;
      return false;
    case Type::kWait:
      return start_wait(operation);
    case Type::kSignal:
      mark_progress();
      if (failure_) return false;
      ++signals_started_;
      return pass(operation);
    case Type::kJob:
      if (first) begin_errand(Fence::kJob);
      return false;
    case Type::kNative:
      return false;
  }
  return false;
}

// Starts an operation that the device has no part in.
bool Queue::pass(Operation& operation) noexcept {
  if (trace_) [[unlikely]]
    trace_->note_start(operation);
  operation.batch = last_batch_.load(std::memory_order_relaxed);
  started_point_.store(operation.point, std::memory_order_release);
  next_ = operation.next;
  return true;
}

bool Queue::start_wait(Operation& wait) noexcept {
  const Signal::State state = wait.signal->state(wait.value);
  if (state == Signal::State::kPending && !delegate_wait(wait)) {
    if (awaited_) return false;
    if (wait.signal->is_timeline && closes_circle(wait)) {
      failure_ = base::make_failure(KEEL_ERROR_CANCELLED,
                                    "queues wait for each other in a circle, so none could go on");
      return false;
    }
    awaited_ = wait.signal.get();
    return !awaited_->subscribe(errand_, wait.value);
  }
  stop_listening();
  if (state == Signal::State::kFailed) {
    failure_ = *wait.signal->failure();
    return false;
  }
  return state == Signal::State::kReached ? pass(wait) : submit_batch();
}

// A vendor only gets a wait whose signal it has, since a parked stream can block the whole device.
bool Queue::delegate_wait(Operation& wait) noexcept {
  if (!wait.signal->is_timeline || !hardware_.has(KEEL_DRIVER_QUEUE_WAITS) || !has_room())
    return false;
  Ref<Queue> other = wait.signal->queue();
  if (!other || &other->hardware_ != &hardware_ || other->started_point_ < wait.value) return false;
  // A download ends on the host. Nothing after it starts before then, so only the last can matter.
  if (wait.value == other->last_download_) return false;
  // A later batch might hold the wait up for long.
  const uint64_t batch = wait.batch != 0 ? wait.batch : other->last_batch_.load();
  if (batch == 0 || (wait.batch == 0 && batch > wait.value)) return false;
  wait.command.type = KEEL_DRIVER_WAIT;
  wait.command.wait = {other->native_.get(), batch};
  wait.owner = std::move(other);
  return true;
}

void Queue::stop_listening() noexcept {
  if (!awaited_) return;
  std::exchange(awaited_, nullptr)->unsubscribe(errand_);
  set_obstacle({});
}

// A driver whose drain is quick marks its progress only when polled. Without a mark here, the news
// of earlier points would wait for what comes next.
void Queue::mark_progress() noexcept {
  if (unpolled_ && hardware_.has(KEEL_DRIVER_QUICK_DRAIN)) poll();
}

bool Queue::submit_batch() noexcept {
  if (!has_room()) return false;
  Operation* const first = next_;
  if (first->heavy || first->type == Type::kWait) mark_progress();
  if (failure_) return false;

  Operation* last = first;
  std::span<const keel_driver_command_t* const> commands = first->nodes;
  if (commands.empty()) {
    size_t count = 0;
    batch_[count++] = &first->command;
    while (count < batch_size_ && !first->heavy && first->type != Type::kDownload && last->next &&
           last->next->light()) {
      last = last->next;
      batch_[count++] = &last->command;
    }
    commands = std::span(batch_).first(count);
  }
  // A long batch takes a while to send. The monitor need not spin through that, but may help.
  const bool is_long = commands.size() > 8;
  if (is_long) {
    set_due(
        std::max(due_.load(std::memory_order_relaxed), pacing_.last_activity() + Pacing::kLeisure));
    sends_long_batch_.store(true, std::memory_order_relaxed);
  }
  const auto sent = trace_ ? trace_->surround(*first, commands) : commands;
  const keel_status_t status =
      hardware_.table.queue_submit(native_.get(), sent.data(), sent.size(), last->point);
  if (is_long) sends_long_batch_.store(false, std::memory_order_relaxed);
  if (status != KEEL_OK) [[unlikely]] {
    break_down(hardware_.failure(status));
    return false;
  }

  next_ = last->next;
  for (Operation* operation = first; operation != next_; operation = operation->next) {
    operation->batch = last->point;
  }
  last->commands_sent = commands.size();
  if (first->heavy) last_heavy_ = last->point;
  pacing_.note_batch(now(), in_flight_ == 0);
  in_flight_ += commands.size();
  commands_ += commands.size();
  ++batches_;
  unpolled_ = true;
  last_batch_.store(last->point, std::memory_order_release);
  started_point_.store(last->point, std::memory_order_release);
  return true;
}

bool Queue::poll() noexcept {
  if (in_flight_ == 0 || fence_ == Fence::kDrain) return false;
  const keel_status_t status = hardware_.table.queue_poll(native_.get(), &reached_);
  pacing_.note_poll(now());
  unpolled_ = false;
  if (status != KEEL_OK) [[unlikely]]
    break_down(hardware_.failure(status));
  return true;
}

// Resources go before the timeline rises, so that whoever sees a point can reuse its memory.
bool Queue::retire() noexcept {
  const uint64_t in_flight = in_flight_;
  uint64_t point = 0;
  for (Operation* operation = operations_.oldest();
       operation != next_ && operation->batch <= reached_; operation = operations_.oldest()) {
    if (operation->type != Type::kCommand && !conclude(*operation)) break;
    if (trace_) [[unlikely]]
      trace_->note_end(*operation);
    point = operation->point;
    in_flight_ -= operation->commands_sent;
    operations_.pop();
  }
  if (point == 0) return false;
  if (in_flight_ != in_flight) pacing_.note_retirement(in_flight_ == 0);
  timeline_->raise(point);
  return true;
}

// Does the host's part of an operation that the device has finished. False if it must stay.
bool Queue::conclude(Operation& operation) noexcept {
  if (operation.type == Type::kDownload) {
    copy_box(bounce_box(*bounce_, operation), operation.host, extent_of(operation));
    if (fence_ == Fence::kDownload) fence_ = Fence::kNone;
  } else if (operation.type == Type::kSignal) {
    timeline_->raise(operation.point - 1);
    operation.signal->raise(operation.value);
    --signals_started_;
  } else if (operation.type == Type::kWait) {
    // The vendor's wait is over, but the other queue may not have heard, or may have failed.
    const Signal::State state = operation.signal->state(operation.value);
    if (state == Signal::State::kFailed) break_down(*operation.signal->failure());
    if (state == Signal::State::kPending) {
      if (const Ref<Queue> other = operation.signal->queue()) other->poke();
    }
    return state == Signal::State::kReached;
  }
  return true;
}

// Work that the vendor has may not finish. Its resources are safe to release only after a drain.
void Queue::break_down(const Failure& failure) noexcept {
  if (fence_ == Fence::kDrain) return;
  failure_ = failure;
  stopped_ = true;
  if (fence_ != Fence::kJob) begin_errand(Fence::kDrain);
}

void Queue::skip_the_rest() noexcept {
  stop_listening();
  while (const Operation* operation = operations_.oldest()) {
    if (operation->type == Type::kSignal) operation->signal->fail(*failure_);
    operations_.pop();
  }
  next_ = foreign_ = nullptr;
  in_flight_ = signals_started_ = 0;
  timeline_->fail(*failure_);
}

void Queue::begin_errand(Fence fence) noexcept {
  fence_ = fence;
  retain();
  (fence == Fence::kJob ? static_cast<Job&>(*next_->owner).group : hardware_.transfers)
      .post(errand_);
}

void Queue::run_errand() noexcept {
  const auto self = Ref<Queue>::adopt(this);
  Lock lock(mutex_);
  Job* const job = fence_ == Fence::kJob ? static_cast<Job*>(next_->owner.get()) : nullptr;
  const uint64_t point = job ? next_->point : 0;
  lock.unlock();

  std::optional<Failure> failure;
  try {
    const RunningJob running(*timeline_, point);
    if (job) job->run();
  } catch (...) {
    failure = base::current_failure();
  }
  const VendorAccess access;
  if (!access) return;
  if (!job) hardware_.table.queue_drain(native_.get());

  lock.lock();
  if (!job) {
    hardware_.table.queue_poll(native_.get(), &reached_);
    retire();
    next_ = operations_.oldest();
  } else if (failure) {
    failure_ = failure;
  } else {
    pass(*next_);
  }
  fence_ = Fence::kNone;
  advance();
  schedule(now(), false);
}

}  // namespace keel::runtime
