// Keeps a device's busy queues going when no caller does: it sends what they hold, and polls them.
//
// Each queue says when it is next due, and the monitor's thread services it then. A queue that only
// waits for the host, or for a signal, is never due. It is parked, and costs nothing until it is
// woken. The monitor has a thread only while some queue is not parked.
#pragma once

#include <atomic>
#include <vector>

#include "base/list.h"
#include "runtime/queue/wait_graph.h"

namespace keel::runtime {

class MonitoredQueue;

class Monitor final : public DeviceComponent, private Task {
 public:
  static Monitor& of(PhysicalDevice& physical) { return physical.component<Monitor>(); }

  // Those of every device. Each queue that has unfinished operations is among them.
  static std::vector<Ref<MonitoredQueue>> all_queues();

  explicit Monitor(PhysicalDevice&) {}

  // Asks it to stay awake for a moment. True if it has a thread, and so would send gathered work
  // soon.
  bool keep_awake(Time time) noexcept {
    if (awake_until_.load(std::memory_order_relaxed) < time + kStayAwake / 2) {
      awake_until_.store(time + kStayAwake);
      wake_by(0);
    }
    return has_thread_.load(std::memory_order_relaxed);
  }

  // Makes every queue due now.
  void wake_all() noexcept;

 private:
  friend class MonitoredQueue;

  using Lock = std::unique_lock<Mutex<kMonitorLock>>;

  static constexpr Time kStayAwake = 200 * kMicrosecond;

  void on_device_lost() noexcept override { wake_all(); }
  void collect_started_work(Time deadline) override;
  void wait_at_exit(Time deadline) noexcept override;

  void wake_by(Time time) noexcept {
    if (time < wake_at_.load() && wake_at_.exchange(0) != 0) event_.notify();
  }

  void add(MonitoredQueue& queue) noexcept;
  void remove(MonitoredQueue& queue) noexcept;
  // The queue has become due at this time, which is earlier than before.
  void note_due(MonitoredQueue& queue, Time due) noexcept;

  void announce_arrivals(Lock lock) noexcept;
  void park(MonitoredQueue& queue) noexcept;
  void unpark(MonitoredQueue& queue) noexcept;
  void run() noexcept override;
  bool admit_arrivals();
  Time service_queues();
  void sleep(Time until);
  void for_each_queue(auto visit);
  std::vector<Ref<MonitoredQueue>> queues();

  // Guards the next four, but the monitor's own thread reads `watched_` without it. The lists hold
  // a reference to each queue.
  Mutex<kMonitorLock> mutex_;
  base::List<MonitoredQueue> watched_;
  base::List<MonitoredQueue> arrivals_;
  base::List<MonitoredQueue> parked_;
  bool running_ = false;

  base::Event event_;
  std::atomic<bool> has_arrivals_{false};
  std::atomic<bool> has_thread_{false};
  std::atomic<Time> wake_at_{0};  // 0 unless it sleeps.
  std::atomic<Time> awake_until_{0};
};

// A queue as the monitor sees it.
class MonitoredQueue : public WaitNode, public base::Link<MonitoredQueue> {
 public:
  // Makes it due now.
  void wake() noexcept final;

  // Sending a long batch takes a while. Meanwhile the monitor need not come back before `due`, and
  // offers its thread to the driver instead. Both need the queue's lock.
  void begin_long_batch(Time due) noexcept;
  void end_long_batch() noexcept {
    shared_.sends_long_batch.store(false, std::memory_order_relaxed);
  }

  Monitor& monitor;

 protected:
  explicit MonitoredQueue(PhysicalDevice& physical)
      : WaitNode(physical), monitor(Monitor::of(physical)) {}

  Time due() const { return shared_.woken.load() ? 0 : shared_.due.load(); }

  // These need the queue's lock. `schedule_at` adds the queue to the monitor if need be.
  bool is_monitored() const { return monitored_; }
  void schedule_at(Time due) noexcept;
  // These two are only for `service`.
  void acknowledge_wake() noexcept { shared_.woken = false; }
  void leave_monitor() noexcept;

 private:
  friend class Monitor;

  // Called when the queue is due. False if it has left the monitor.
  virtual bool service(Time time) noexcept = 0;
  // As in DeviceComponent.
  virtual void collect_started_work(Time deadline) = 0;
  // Polls and does nothing else, so it is safe while the process exits.
  virtual bool device_is_idle() noexcept = 0;

  void set_due(Time due) noexcept;
  bool lend_thread_to_driver() noexcept;

  bool monitored_ = false;
  // The monitor reads these all the time, so they have a cache line of their own.
  struct alignas(64) {
    std::atomic<Time> due{kNever};
    std::atomic<bool> woken{false};
    std::atomic<bool> parked{false};  // Changed under the monitor's lock.
    std::atomic<bool> sends_long_batch{false};
  } shared_;
};

}  // namespace keel::runtime
