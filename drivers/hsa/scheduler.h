// Shares a GPU's few rings among Keel's queues, and stops those that a failure leaves stuck.
#pragma once

#include <array>
#include <chrono>
#include <memory>
#include <vector>

#include "drivers/hsa/marker.h"
#include "drivers/hsa/ring.h"

namespace keel::hsa {

// ROCr's thread, which also serves requests for scratch memory, must never wait for a lock that is
// held across a call into ROCr. So `report` and `halt` only take note, and `settle` acts on that.
class Scheduler {
 public:
  // `limit` is the most rings of each priority.
  Scheduler(hsa_agent_t agent, uint32_t limit) : agent(agent), classes_{{{limit}, {limit}, {0}}} {}

  // A queue begins or ends. Each new one brings a ring, up to the limit or to the GPU's own.
  void join(bool urgent);
  void leave(bool urgent);
  // Likewise for a queue that stays on a ring of the caller's.
  std::shared_ptr<Ring> borrow(hsa_queue_t* queue);
  void give_back(const std::shared_ptr<Ring>& ring);
  // The ring with the fewest busy queues, which counts one more from then on.
  std::shared_ptr<Ring> claim(bool urgent);
  // Likewise the ring for cooperative launches, until the last copy of the pointer is gone.
  std::shared_ptr<Ring> claim_cooperative();

  // A queue gets work in flight, or has none any more.
  void begin_work() { ++working_queues_; }
  void end_work();
  // Whether one has had work in flight within this time before now.
  bool has_worked_within(std::chrono::seconds time) const;

  // Records that `waiter` is about to wait for a marker of work on `source`. Throws the failure of
  // `source` if that work has already failed.
  void add_wait(std::shared_ptr<Ring> waiter, std::shared_ptr<Ring> source,
                std::shared_ptr<Marker> marker);

  void report(Ring& ring, const base::Failure& failure);
  // Loses the device, for a kernel that cannot go on.
  void lose(const base::Failure& cause) noexcept;
  // What a kernel last printed on standard error, as an assert does before it traps.
  void set_last_complaint(std::string text);
  std::string last_complaint();
  // The kernel driver has taken the process's queues off a GPU, DMA queues included. The engines of
  // other GPUs go on, and may have `running_dma_bytes` left to copy.
  void halt(const base::Failure& failure, uint64_t running_dma_bytes);
  // Stops the rings that failed and those that wait for them. Costs one load if there are none.
  void settle();

  void refuse_if_lost() const;
  // Whether a DMA copy that has not finished by now never will.
  bool dma_is_dead() const;

  const hsa_agent_t agent;
  std::atomic<uint64_t> dma_bytes = 0;  // Of its queues' copies that are not known to have ended.

 private:
  using Clock = std::chrono::steady_clock;

  // The queues of one priority, or those that are imported.
  struct Class {
    uint32_t limit;
    uint32_t queues = 0;
    std::vector<std::shared_ptr<Ring>> rings;
  };
  struct Wait {
    std::shared_ptr<Ring> waiter;
    std::shared_ptr<Ring> source;
    std::shared_ptr<Marker> marker;
  };

  static constexpr size_t kBorrowed = 2;

  // These need the lock.
  void prune_waits();
  std::vector<std::shared_ptr<Ring>> find_stuck_rings();

  FirstFailure lost_;
  std::atomic<Clock::time_point> dma_deadline_ = Clock::time_point::max();
  std::atomic<bool> unsettled_ = false;
  std::atomic<uint32_t> working_queues_ = 0;
  std::atomic<Clock::time_point> work_ended_ = Clock::time_point::min();
  std::mutex complaint_mutex_;  // Guards `last_complaint_`.
  std::string last_complaint_;

  std::mutex mutex_;  // Guards the members below.
  std::array<Class, kBorrowed + 1> classes_;
  std::shared_ptr<Ring> cooperative_;  // Also among the borrowed ones.
  std::vector<Wait> waits_;            // Some may be over.
  size_t prune_at_ = 0;
};

}  // namespace keel::hsa
