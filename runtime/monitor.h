// Looks after a device's busy queues when no caller does: sends what they hold, and polls them.
//
// It goes round the queues that are due at some time. A queue that only waits for the host, or for
// a signal, is parked instead: it costs nothing until something makes it due again.
#pragma once

#include <atomic>
#include <mutex>
#include <vector>

#include "base/list.h"
#include "base/ref.h"
#include "runtime/threading.h"
#include "runtime/workers.h"

namespace keel::runtime {

class Queue;

// Holds a reference to each queue, and has a thread only while some are not parked.
class Monitor final : private Task {
 public:
  // Both are called under the queue's lock, and `remove` only from Queue::tend.
  void add(Queue& queue) noexcept;
  void remove(Queue& queue) noexcept;

  // The queue has become due at this time, which is earlier than before.
  void expect(Queue& queue, Time due) noexcept;

  // Asks it to stay awake for a moment. True if it is, and so would send gathered work at once.
  bool alert(Time time) noexcept {
    if (alert_until_.load(std::memory_order_relaxed) < time + kAlertness / 2) {
      alert_until_.store(time + kAlertness);
      wake_by(0);
    }
    return wake_at_.load(std::memory_order_relaxed) == 0 && awake_.load(std::memory_order_relaxed);
  }

  void poke_all() noexcept;
  std::vector<base::Ref<Queue>> queues();

  // Blocks until the work that the device has now is finished and has let go of its resources.
  void await_started_work(Time deadline);
  void await_devices_at_exit(Time deadline) noexcept;

 private:
  static constexpr Time kAlertness = 200 * kMicrosecond;

  void wake_by(Time time) noexcept {
    if (time < wake_at_.load() && wake_at_.exchange(0) != 0) event_.notify();
  }

  void announce_arrivals(std::unique_lock<std::mutex> lock) noexcept;
  void park(Queue& queue) noexcept;
  void unpark(Queue& queue) noexcept;
  void run() noexcept override;
  bool admit_arrivals();
  Time tend_queues();
  void sleep(Time until);
  void for_each_queue(auto visit);

  std::mutex mutex_;  // Guards the next four. The monitor's own thread reads `watched_` freely.
  base::List<Queue> watched_;
  base::List<Queue> arrivals_;
  base::List<Queue> parked_;
  bool running_ = false;

  Event event_;
  std::atomic<bool> has_arrivals_{false};
  std::atomic<bool> awake_{false};
  std::atomic<Time> wake_at_{0};  // 0 unless it sleeps.
  std::atomic<Time> alert_until_{0};
};

}  // namespace keel::runtime
