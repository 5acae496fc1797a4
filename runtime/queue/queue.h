// A queue admits operations, or refuses them if it is full or has failed, and owns the lock that
// its parts work under. The Executor starts and retires the operations, and sends and polls through
// its Submitter. The WaitNode links the queue to those that it waits for. The StreamLoan lends its
// stream.
//
// No thread owns a queue. Whoever holds its lock advances it: the caller that enqueues, a caller
// that waits for it, a worker that has finished its job, and otherwise the device's monitor.
#pragma once

#include <atomic>
#include <set>

#include "keel/queue.h"
#include "runtime/queue/batch_planner.h"
#include "runtime/queue/executor.h"
#include "runtime/queue/queue_memory.h"
#include "runtime/queue/stream_loan.h"

namespace keel::runtime {

class Queue;

// The queues of one instance, each from its creation until its last reference goes.
class QueueSet {
 public:
  void add(Queue& queue);
  void remove(Queue& queue) noexcept;
  std::vector<Ref<Queue>> all();

 private:
  Mutex<kQueueSetLock> mutex_;
  std::set<Queue*> queues_;
};

class Queue final : public MonitoredQueue, public Handle<Queue, keel_queue_t> {
 public:
  static constexpr const char* kNoun = "queue";

  // Blocks. `set` is that of the device's instance. With `stream`, it uses the caller's stream.
  Queue(Device& device, QueueSet& set, const keel_queue_desc_t& desc,
        const keel_native_t* stream = nullptr);

  Device& device() const { return *device_; }
  Signal& timeline() const { return executor_.timeline(); }
  QueueId id() const { return id_; }
  uint64_t last_point() const { return executor_.last_point(); }
  QueueMemory& memory() { return memory_; }
  Guard& guard() { return executor_.guard; }  // Needs the lock.
  keel_queue_statistics_t statistics();
  void show_label(const std::string& label) const;

  // The caller's references are also counted apart: once they are gone, nothing can be enqueued.
  void add_handle() noexcept;
  void remove_handle() noexcept;

  // Throws the queue's failure, if it has one.
  void check_usable();

  // Blocks while the queue is full. `describe(operation)` runs under the lock, and may throw. Gives
  // the point.
  [[gnu::always_inline]] uint64_t enqueue(auto describe) {
    Lock lock(mutex_);
    admit(lock);
    return add(describe);
  }

  // Likewise `describe(operation, item)` for each item, with no other operations between them, and
  // even if they overfill the queue. If any but the first throws, the queue fails.
  uint64_t enqueue_all(const auto& items, auto describe) {
    Lock lock(mutex_);
    admit(lock);
    uint64_t point = 0;
    try {
      for (const auto& item : items)
        point = add([&](Operation& operation) { describe(operation, item); });
    } catch (...) {
      if (point != 0) stop(base::current_failure());
      throw;
    }
    return point;
  }

  // These are the calls of the same names in keel/queue.h and keel/native.h.
  void wait_for_room(uint64_t timeout_ns);
  void finish(Time deadline);
  void cancel(const char* reason) override;
  uint64_t begin_native(Time deadline);
  uint64_t end_native();

  // Waits as a full queue would. Gives whether its oldest operation has finished.
  bool wait_for_oldest(Time deadline);

  // While a queue captures, the API gives new operations to its Capture (runtime/graph/capture.h)
  // and not to `enqueue`. The queue only holds that object.
  bool is_capturing() const { return is_capturing_.load(std::memory_order_relaxed); }
  void attach_capture(Ref<RefCounted> capture);
  // These two give null if there is none. The first throws the queue's failure, if it has one.
  Ref<RefCounted> attached_capture();
  Ref<RefCounted> detach_capture() noexcept;

  // For when its instance takes no more work. True if it is idle. Waits for later points then fail.
  bool close_if_idle();

  // Sends what has been gathered. Gives Progress::started_point.
  uint64_t flush();
  // As in Executor.
  uint64_t batch_of(uint64_t point);
  // Whether a thread of Keel's is copying or filling for it.
  bool runs_transfer();
  // Whether it was cancelled or its vendor has failed, although an operation may still be running.
  bool was_stopped() const { return executor_.was_stopped(); }

  // A callback that ends the process never returns, so its queue no longer counts as working.
  void note_job_is_exiting() { exiting_job_ = timeline().value() + 1; }
  bool job_is_exiting() const { return exiting_job_ > timeline().value(); }

  // The points of its newest copy to a file, and of one that the exit has waited for in vain.
  std::atomic<uint64_t> last_file_write{0};
  std::atomic<uint64_t> stalled_file_write{0};

 private:
  using QueueMutex = Mutex<kQueueLock, base::SpinLock>;
  using Lock = std::unique_lock<QueueMutex>;

  struct WorkerTask final : base::Task {
    explicit WorkerTask(Queue& queue) : queue(queue) {}
    void run() noexcept override { queue.run_job_or_drain(); }

    Queue& queue;
  };

  // Who will poll next: a waiting thread, in which case the monitor only stands by, or the monitor.
  enum class Poller { kWaitingThread, kMonitor };

  ~Queue() override = default;
  void destroy() noexcept override;

  // For signals, the wait graph, the monitor and the workers. These take the lock.
  void try_poll() noexcept override;
  void try_retire() noexcept override;
  void block_if_quicker(uint64_t point) noexcept override;
  std::string describe() const override { return debug::describe(*this); }
  std::string describe_stall(int depth) override;
  PendingWait blocking_wait() override;
  bool drive_alone(PendingWait& wait) noexcept override;
  bool service(Time time) noexcept override;
  void collect_started_work(Time deadline) override;
  bool device_is_idle() noexcept override;
  void run_job_or_drain() noexcept;

  // A callback must not block, and may be the very operation that would be waited for.
  bool may_wait() const { return !nonblocking_ && !base::Workers::on_worker_thread(); }

  // These need the lock.
  [[gnu::always_inline]] void admit(Lock& lock) {
    if (executor_.failure() || executor_.size() >= max_pending_ || !device_->instance.in_use() ||
        !physical.is_usable()) [[unlikely]]
      make_room(lock);
  }
  [[gnu::always_inline]] uint64_t add(auto describe) {
    Operation& operation = executor_.spare();
    try {
      describe(operation);
    } catch (...) {
      operation.reset();
      throw;
    }
    return commit();
  }
  const Operation* running_transfer() const;
  void stop(const Failure& failure) noexcept;
  bool plan(Operation& operation) noexcept;
  void throw_if_unusable() const;
  void make_room(Lock& lock, Time deadline = kNever);
  uint64_t commit() noexcept;
  void advance() noexcept;
  bool advance_and_poll() noexcept;
  void advance_and_schedule() noexcept;
  void drain_or_skip() noexcept;
  void schedule(Time time, Poller poller = Poller::kMonitor) noexcept;

  const Ref<Device> device_;
  QueueSet& set_;
  const QueueId id_;
  const bool nonblocking_;
  std::atomic<bool> is_capturing_{false};  // Whether there is a `capture_`, without the lock.
  const uint32_t max_pending_;
  std::atomic<uint64_t> handles_{1};
  std::atomic<uint64_t> exiting_job_{0};  // Its point.
  WorkerTask worker_task_{*this};
  QueueMemory memory_;

  QueueMutex mutex_;  // Guards the rest.
  Executor executor_;
  BatchPlanner planner_{executor_.submitter.batch_size()};
  StreamLoan loan_{executor_, *this};
  Ref<RefCounted> capture_;
};

}  // namespace keel::runtime
