// The graph of queues that wait for each other.
//
// Each queue is a node, and a wait that holds it up is an edge to the queue that will end that
// wait. A thread that waits for a queue follows the edges and drives each queue on the way. A queue
// that starts to wait for a timeline follows them too, to see whether it has closed a circle.
#pragma once

#include <atomic>

#include "runtime/device/physical_device.h"
#include "runtime/sync/signal.h"

namespace keel::runtime {

// A queue's operation `point` cannot start until `signal` has `value`. No signal means no wait.
struct PendingWait {
  bool is_pending() const { return signal->state(value) == Signal::State::kPending; }

  uint64_t point = 0;
  Ref<Signal> signal;
  uint64_t value = 0;
};

// How far a queue has come. Other queues read this without its lock.
struct Progress {
  keel_driver_queue_t* native = nullptr;
  // All up to here has finished, or is with the vendor and cannot be called off.
  std::atomic<uint64_t> started_point{0};
  std::atomic<uint64_t> last_batch{0};  // A batch is named by its last point.
  // The driver knows a batch by its name plus this, since points that were called off are sent
  // again.
  std::atomic<uint64_t> value_shift{0};
  std::atomic<uint64_t> last_download{0};
};

class WaitNode : public Reaped<Producer> {
 public:
  // As Signal::producer. Every producer is a queue.
  static Ref<WaitNode> producer_of(Signal& signal, uint64_t point = 0) noexcept {
    return Ref<WaitNode>::adopt(static_cast<WaitNode*>(signal.producer(point).leak()));
  }

  Time drive() noexcept final;
  // As `drive`, but follows chains of any length, and every queue that could raise a signal. False
  // if all of them are idle or wait for the host.
  bool drive_all();

  // Publishes that this queue waits for a timeline. False, with nothing published, if that would
  // close a circle.
  bool publish_wait(PendingWait wait) noexcept;
  void withdraw_wait() noexcept { set_published({}); }

  // Retires what has finished, unless another thread has its lock. It can be called under the lock
  // of another queue.
  virtual void try_retire() noexcept = 0;
  // Its oldest operation, if that is a wait which has not ended.
  virtual PendingWait blocking_wait() = 0;
  // Fails the operations that have not started.
  virtual void cancel(const char* reason) = 0;

  PhysicalDevice& physical;
  Progress progress;

 protected:
  explicit WaitNode(PhysicalDevice& physical) : Reaped(physical.reaper), physical(physical) {}

 private:
  // Sends and polls for this queue alone, and sets `wait` to what it waits for. False if it is idle
  // or only waits.
  virtual bool drive_alone(PendingWait& wait) noexcept = 0;

  void set_published(PendingWait wait) noexcept;
  PendingWait furthest_wait_before(uint64_t point) noexcept;
  void note_shortcut(PendingWait further) noexcept;

  Mutex<kWaitNodeLock> mutex_;  // Guards these two, which other queues read.
  PendingWait published_;
  PendingWait shortcut_;  // What that is known to wait for, some queues further on.
};

}  // namespace keel::runtime
