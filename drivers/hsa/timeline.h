// The work that one queue has in flight, and the ring that it is on.
#pragma once

#include <chrono>
#include <list>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "drivers/hsa/kernarg.h"
#include "drivers/hsa/scheduler.h"

namespace keel::hsa {

// A run of packets, or one DMA copy. Each step of a queue starts after the one before has finished.
struct Step {
  std::shared_ptr<Marker> marker;
  uint64_t dma_bytes = 0;            // 0 for a run.
  std::shared_ptr<Ring> other_ring;  // The cooperative one, if the run is there.
  uint64_t* timestamp = nullptr;     // Gets the time at which it finished.
  uint64_t kernarg_position = 0;
  std::vector<std::shared_ptr<Marker>> awaited;
  uint64_t value = 0;  // Of the last batch that ends with it, or 0.
  uint64_t number = 0;
};

// One step, in the form in which it moves between lists without being allocated.
using StepNode = std::list<Step>;

// Thread-safe. A queue stays on its ring while it has work in flight, and may move when it is idle.
class Timeline {
 public:
  // With `borrowed`, it never moves from that queue of the caller's.
  Timeline(Device& device, bool urgent, std::optional<hsa_queue_t*> borrowed, KernargRing& kernarg);
  ~Timeline();

  // Steps are added between these two, and the ring stays the same. `begin` may be repeated.
  void begin();
  void end(uint64_t value);
  const std::shared_ptr<Ring>& ring() const { return ring_; }

  StepNode new_step();
  void add(StepNode step);

  struct Place {
    std::shared_ptr<Marker> marker;  // Null if the work has succeeded.
    std::shared_ptr<Ring> ring;
  };
  // Where the batch of `value` ends. Throws if it has failed.
  Place find(uint64_t value);
  // The marker of the newest step, unless that has been retired. With `dma`, only of a DMA copy.
  std::shared_ptr<Marker> last(bool dma);

  void poll(uint64_t& reached);
  void drain();

 private:
  // These need the lock.
  void advance();
  void retire(Step& step) noexcept;
  void abandon_steps();
  void watch_borrowed_ring();
  void leave_ring_if_idle();
  void throw_if_failed() const;

  Device& device_;
  const bool urgent_;
  const bool borrows_;
  KernargRing& kernarg_;

  std::mutex mutex_;  // Guards the members below. Never held while waiting for the GPU.
  std::shared_ptr<Ring> ring_;
  bool busy_ = false;  // Counted in the ring's busy queues.
  bool adding_ = false;
  std::list<Step> pending_;
  std::list<Step> spare_;
  uint64_t steps_ = 0;
  uint64_t reached_ = 0;
  uint64_t last_timestamp_ = 0;
  std::optional<base::Failure> failure_;
  // The oldest pending step as of the last look, and when to ask about its ring if it stays so.
  uint64_t watched_step_ = 0;
  std::chrono::steady_clock::time_point ask_at_;
};

}  // namespace keel::hsa
