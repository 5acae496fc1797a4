// A hardware queue: a ring of AQL packets that several of Keel's queues may write to at once.
#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <optional>
#include <span>

#include "drivers/hsa/api.h"

namespace keel::hsa {

class Scheduler;

// Keeps the first failure that it is given. Thread-safe.
class FirstFailure {
 public:
  void set(const base::Failure& failure) {
    std::call_once(once_, [&] { current_ = &failure_.emplace(failure); });
  }
  const base::Failure* get() const { return current_; }

 private:
  std::once_flag once_;
  std::optional<base::Failure> failure_;
  std::atomic<const base::Failure*> current_ = nullptr;
};

// Both kinds have their header and their completion signal in the same places.
union Packet {
  hsa_kernel_dispatch_packet_t dispatch;
  hsa_barrier_and_packet_t barrier;
};

class Ring {
 public:
  // The most packets in one call of `publish`.
  static constexpr uint32_t kLongestRun = 1024;

  // Letting go of it never blocks.
  static std::shared_ptr<Ring> create(Scheduler& scheduler, bool urgent);
  // The caller's queue, whose errors go to the caller. Refuses one that Keel cannot write to.
  static std::shared_ptr<Ring> borrow(Scheduler& scheduler, hsa_queue_t* queue);
  // ROCr's one queue for cooperative launches, which is then kept for good.
  static std::shared_ptr<Ring> cooperative(Scheduler& scheduler);

  hsa_queue_t* queue() const { return queue_; }

  // Writes the packets next to each other, with one doorbell for as many as fill half the ring.
  // Blocks while the ring is full, and throws if it stops meanwhile.
  void publish(std::span<const Packet> packets);

  // Takes it off the GPU for good, with any kernel that is running. The caller's queue is left
  // alone unless it holds work of Keel's.
  void inactivate();
  // For the caller's queue. The only call that tells also gives it the normal priority.
  void report_if_suspended() noexcept;

  std::atomic<uint32_t> busy_queues = 0;
  // Why it cannot go on, as soon as that is known.
  FirstFailure error;
  // The same, once the scheduler has inactivated it and every ring that waits for it.
  FirstFailure stopped;

 private:
  Ring(Scheduler& scheduler, bool urgent);
  Ring(Scheduler& scheduler, hsa_queue_t* borrowed);

  void enable_timestamps();
  void write(uint64_t first, std::span<const Packet> packets);
  static void on_error(hsa_status_t status, hsa_queue_t*, void* ring) noexcept;

  Scheduler& scheduler_;
  std::mutex doorbell_mutex_;  // Guards the doorbell and the two below.
  bool active_ = true;
  uint64_t last_rung_ = 0;
  // After what `on_error` uses, since destroying it waits for that.
  const std::optional<Owned<hsa_queue_t*, &Api::hsa_queue_destroy>> owned_;
  hsa_queue_t* const queue_;
};

}  // namespace keel::hsa
