// Takes a queue's operations through their life: it starts each when its turn comes, and retires it
// once the device has finished it.
//
// The list runs from the oldest unfinished operation, past those that have started, to `next_` and
// those that wait behind it. Commands start without waiting for the ones before them, since the
// driver keeps their order. What the host does, such as a job, has to wait until it is the oldest.
// After a failure nothing more starts. docs/architecture.md has a diagram.
//
// Everything here needs the queue's lock, unless it says otherwise.
#pragma once

#include <optional>

#include "runtime/object/callbacks.h"
#include "runtime/queue/guard.h"
#include "runtime/queue/monitor.h"
#include "runtime/queue/queue_trace.h"
#include "runtime/queue/submitter.h"

namespace keel::runtime {

class Executor final : private Listener {
 public:
  // `worker_task` is posted, with a reference to the queue, when a job or a drain needs a thread.
  Executor(MonitoredQueue& queue, QueueId id, Owned<keel_driver_queue_t> native,
           uint32_t batch_size, Task& worker_task, CallbackGate& gate);

  // These four need no lock.
  Signal& timeline() const { return *timeline_; }
  uint64_t last_point() const { return last_point_.load(std::memory_order_acquire); }
  // Set on cancel or vendor failure, so that `finish` reports it even when the queue was empty.
  bool was_stopped() const { return stopped_; }
  const QueueTrace* trace() const { return trace_.get(); }

  uint64_t size() const { return operations_.size(); }
  const Operation* oldest() const { return operations_.oldest(); }
  // The first that has not started.
  const Operation* next() const { return next_; }
  // Whether later operations are held back by a download, a job, a drain, or a guard that was set.
  bool is_held() const { return hold_ != Hold::kNone; }
  bool is_draining() const { return hold_ == Hold::kDrain; }
  // The operation whose job has a worker thread, or null.
  const Operation* running_job() const { return hold_ == Hold::kJob ? next_ : nullptr; }
  bool has_signals_in_flight() const { return signals_in_flight_ > 0; }
  // As in WaitNode.
  PendingWait blocking_wait() const;
  // The batch with which a point finishes. 0 if the point has not started, has finished, or is too
  // far down the list to search for.
  uint64_t batch_of(uint64_t point) const;

  // To add an operation, fill in the spare one and then push it.
  Operation& spare() {
    Operation& operation = operations_.spare();
    if (trace_) [[unlikely]]
      operation.timing = std::make_unique<Timing>(now());
    return operation;
  }
  Operation& push() noexcept {
    Operation& operation = operations_.push();
    operation.point = last_point_.load(std::memory_order_relaxed) + 1;
    last_point_.store(operation.point, std::memory_order_release);
    if (!next_) next_ = &operation;
    return operation;
  }
  void free_excess_spares() noexcept;

  // Starts all that can start, and retires all that is known to have finished.
  void advance() noexcept;
  // False if there was nothing to ask the device about.
  bool poll() noexcept;
  // Some drivers only track a batch once they are polled. This polls them, so that earlier points
  // do not wait for the next batch.
  void track_sent_batches() noexcept {
    if (submitter.has_untracked_batch()) poll();
  }
  // False if nothing had finished.
  bool retire() noexcept;

  // The worker thread reports the end of its job or drain.
  void end_job(const std::optional<Failure>& failure) noexcept;
  void end_drain() noexcept;

  // The failure of `next()` and of all after it.
  const std::optional<Failure>& failure() const { return failure_; }
  void fail(const Failure& failure) noexcept { failure_ = failure; }
  // As `fail`, and sets `was_stopped`.
  void stop(const Failure& failure) noexcept;
  // It has failed and nothing is still running. The caller must then call one of the next two.
  bool is_failed_and_idle() const { return failure_ && !is_held() && oldest() == next_; }
  void skip_the_rest() noexcept;
  void begin_drain() noexcept;

  Submitter submitter;
  Guard guard;

 private:
  enum class Hold : uint8_t { kNone, kDownload, kJob, kDrain, kGuardSet };

  // The point that `next_` waits for is over.
  void notify() noexcept override { queue_.wake(); }

  bool start_next() noexcept;
  bool start_on_host(Operation& operation) noexcept;
  bool start_wait(Operation& wait) noexcept;
  bool make_device_wait(Operation& wait) noexcept;
  void stop_listening() noexcept;
  bool submit_batch() noexcept;
  bool prepare(Operation& operation) noexcept;
  bool prepare_bounce(Operation& operation) noexcept;
  void publish_started_point() noexcept;
  void take_back_from(Operation& launch) noexcept;
  bool finish_on_host(Operation& operation) noexcept;
  void fail_started_work(const Failure& failure) noexcept;
  void post_worker_task(Hold hold, TaskGroup& group) noexcept;

  MonitoredQueue& queue_;
  PhysicalDevice& physical_;
  Task& worker_task_;
  CallbackGate& gate_;
  const Ref<Signal> timeline_;
  const std::unique_ptr<QueueTrace> trace_;
  OperationList operations_;
  Operation* next_ = nullptr;
  Signal* awaited_ = nullptr;  // The signal that this listens to.
  std::optional<Failure> failure_;
  Hold hold_ = Hold::kNone;
  uint64_t signals_in_flight_ = 0;
  // The last point that has started and may write any of the host's memory, as foreign work may.
  uint64_t last_host_writer_ = 0;
  std::atomic<bool> stopped_{false};
  std::atomic<uint64_t> last_point_{0};
};

}  // namespace keel::runtime
