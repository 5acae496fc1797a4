// Holds operations until they can run, hands them to the driver in batches, and retires them.
//
// No thread owns a queue. Whoever has its lock moves it along: the caller that enqueues, a caller
// that waits for it, a worker that has finished its job, and otherwise the device's monitor.
#pragma once

#include <atomic>
#include <mutex>
#include <optional>
#include <vector>

#include "keel/queue.h"
#include "runtime/buffer.h"
#include "runtime/instance.h"
#include "runtime/operation.h"
#include "runtime/pacing.h"
#include "runtime/queue_trace.h"

namespace keel::runtime {

class Queue final : public Reaped<>, public Handle<Queue, keel_queue_t>, public base::Link<Queue> {
 public:
  static constexpr const char* kNoun = "queue";
  // How far `help` and `describe_stall` follow queues that wait for each other.
  static constexpr int kLongestChain = 16;

  // A wait: `point` cannot start until `signal` has `value`.
  struct Obstacle {
    uint64_t point = 0;
    Ref<Signal> signal;
    uint64_t value = 0;
  };

  // Blocks.
  Queue(Device& device, const keel_queue_desc_t& desc, const keel_native_t* stream = nullptr);

  Device& device() const { return *device_; }
  Hardware& hardware() const { return hardware_; }
  Signal& timeline() const { return *timeline_; }
  QueueId id() const { return id_; }
  uint64_t last_point() const { return last_point_.load(std::memory_order_acquire); }
  keel_queue_statistics_t statistics();
  void show_label(const std::string& label) const {
    if (trace_) trace_->name(label);
  }
  // What it is waiting for, and what that is waiting for in turn.
  std::string describe_stall(int depth = 0);
  // Its oldest operation, if that is a wait which has not ended. Otherwise one with no signal.
  Obstacle blocking_wait();

  // The caller's references are counted apart: once they are gone, nothing can be enqueued.
  void add_handle() noexcept;
  void remove_handle() noexcept;

  // Throws the queue's failure, if it has one.
  void check_usable();

  // `describe(operation)` runs under the lock, and may throw. Gives the point.
  uint64_t enqueue(auto describe) {
    std::unique_lock lock(mutex_);
    if (failure_ || operations_.size() >= max_pending_ || !device_->instance.in_use() ||
        !hardware_.is_usable()) [[unlikely]]
      make_room(lock);
    Operation& operation = spare();
    try {
      describe(operation);
    } catch (...) {
      operation.reset();
      throw;
    }
    return commit();
  }

  // Blocks the first time. Pinned memory for this queue's small copies from and to the host.
  Allocation& bounce_buffer();
  // Blocks the first time. Memory that this queue's jobs use in turn, one block of each kind.
  // Fine-grained memory starts as zeros.
  Ref<Buffer> scratch_buffer(keel_memory_kind_t kind, uint64_t size);

  uint64_t begin_native(Time deadline);
  uint64_t end_native();
  void cancel(const char* reason);
  void finish(Time deadline);
  void wait_for_room(uint64_t timeout_ns);
  // Once its instance takes no more work. True if it is idle; waits for later points then fail.
  bool wind_down();

  // Sends what is gathered. Gives the last point that needs nothing more than the device.
  uint64_t flush();
  // The batch with which a point finishes, or 0 if the point has not started, has finished or is
  // too far down the list to look for.
  uint64_t batch_of(uint64_t point);
  // Polls, unless another thread is at it.
  void refresh() noexcept;
  // For a waiting thread: moves this queue along, and those that it waits for. False if all of them
  // are idle or wait for the host.
  bool help() noexcept;
  // The same, however long the chains are, and through every queue that may raise a signal.
  bool help_all();
  // Blocks in the vendor's own wait, where that is the quickest way to see the point.
  void drain_if_quicker(uint64_t point) noexcept;

  // For the monitor. `poke` makes the queue due at once, and takes no lock. `tend` gives false
  // when the queue has left the monitor.
  Time due() const { return poked_.load() ? 0 : due_.load(); }
  void poke() noexcept;
  bool tend(Time time) noexcept;
  bool sends_long_batch() const { return sends_long_batch_.load(std::memory_order_relaxed); }
  bool assist() noexcept;
  bool device_is_idle() noexcept;

 private:
  friend class Monitor;

  using Lock = std::unique_lock<PollingMutex>;

  struct Errand final : runtime::Task, Listener {
    explicit Errand(Queue& queue) : queue(queue) {}
    void run() noexcept override { queue.run_errand(); }
    void notify() noexcept override { queue.poke(); }

    Queue& queue;
  };

  // What keeps later operations from starting.
  enum class Fence : uint8_t { kNone, kDownload, kJob, kDrain };

  ~Queue() override = default;
  void destroy() noexcept override;

  // All of these need the lock. They are in queue.cc,
  Operation& spare() {
    Operation& operation = operations_.spare();
    if (trace_) [[unlikely]]
      operation.timing = std::make_unique<Timing>(now());
    return operation;
  }
  void throw_if_unusable() const;
  void make_room(Lock& lock, Time deadline = kNever);
  uint64_t commit() noexcept;
  void move_on() noexcept;
  void schedule(Time time, bool attended) noexcept;
  void set_due(Time due) noexcept;

  // in queue_native.cc,
  bool try_to_lend(Operation*& place, uint64_t earlier, uint64_t& stream);  // Takes the lock.
  void hold_place(Operation& spare) noexcept;
  void take_place_back() noexcept;

  // in queue_stall.cc,
  bool step(Obstacle& wait) noexcept;  // Takes the lock.
  void set_obstacle(Obstacle obstacle) noexcept;
  Obstacle obstacle_before(uint64_t point) noexcept;
  void note_shortcut(Obstacle further) noexcept;
  bool closes_circle(const Operation& wait) noexcept;

  // and in queue_progress.cc.
  bool has_room() const {
    return in_flight_ == 0 || in_flight_ + batch_size_ <= hardware_.info.window;
  }
  void advance() noexcept;
  bool catch_up() noexcept;
  bool start_next() noexcept;
  bool start_wait(Operation& wait) noexcept;
  bool delegate_wait(Operation& wait) noexcept;
  void stop_listening() noexcept;
  bool pass(Operation& operation) noexcept;
  bool submit_batch() noexcept;
  void mark_progress() noexcept;
  bool poll() noexcept;
  bool retire() noexcept;
  bool conclude(Operation& operation) noexcept;
  void break_down(const Failure& failure) noexcept;
  void skip_the_rest() noexcept;
  void begin_errand(Fence fence) noexcept;
  void run_errand() noexcept;  // Takes the lock.

  const Ref<Device> device_;
  Hardware& hardware_;
  const QueueId id_;
  const bool nonblocking_;
  const uint32_t max_pending_;
  const uint32_t batch_size_;
  const Owned<keel_driver_queue_t> native_;
  const Ref<Signal> timeline_;
  std::atomic<uint64_t> handles_{1};
  std::once_flag bounce_allocated_;
  Ref<Allocation> bounce_;
  std::mutex scratch_mutex_;  // Guards `scratch_`.
  std::array<Ref<Buffer>, KEEL_MEMORY_FINE_GRAINED + 1> scratch_;
  std::mutex obstacle_mutex_;  // Guards these two, which other queues read.
  Obstacle obstacle_;          // A wait for a timeline.
  Obstacle shortcut_;          // What that is known to wait for, some queues further on.

  PollingMutex mutex_;  // Guards the rest, and calls on `native_`. Atomics can be read without it.
  OperationList operations_;
  Operation* next_ = nullptr;  // The first that has not started.
  std::vector<const keel_driver_command_t*> batch_;
  Pacing pacing_;
  const std::unique_ptr<QueueTrace> trace_ =
      trace::on() ? std::make_unique<QueueTrace>(hardware_, id_) : nullptr;
  Errand errand_{*this};
  Signal* awaited_ = nullptr;       // What `errand_` listens to.
  Operation* foreign_ = nullptr;    // While a caller has the stream, or waits for it.
  std::optional<Failure> failure_;  // Of `next_` and all after it.
  Fence fence_ = Fence::kNone;
  bool watched_ = false;
  bool unpolled_ = false;   // There was a batch since the last poll.
  bool lent_ = false;       // The stream has foreign work that no batch or drain covers.
  uint64_t in_flight_ = 0;  // Commands.
  uint64_t signals_started_ = 0;
  uint64_t reached_ = 0;
  uint64_t last_heavy_ = 0;  // The batch of the newest heavy operation.
  uint64_t commands_ = 0;
  uint64_t batches_ = 0;
  std::atomic<bool> stopped_{false};  // By a cancel or a breakdown, which may skip no operation.
  std::atomic<uint64_t> last_point_{0};
  std::atomic<uint64_t> last_batch_{0};
  std::atomic<uint64_t> last_download_{0};
  std::atomic<uint64_t> started_point_{0};  // All up to here is finished, or with the vendor.

  alignas(64) std::atomic<Time> due_{kNever};
  std::atomic<bool> poked_{false};
  std::atomic<bool> parked_{false};  // Changed under the monitor's lock.
  std::atomic<bool> sends_long_batch_{false};
};

// The body of a public function that enqueues. `body(queue)` gives the point.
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

}  // namespace keel::runtime
