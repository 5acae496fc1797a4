// Housekeeping that need not be prompt: a sweep comes three seconds after it is scheduled.
//
// At a sweep, each device returns the cached memory that was already idle at the one before, and
// deadlocked queues are cancelled. Sweeps go on only while memory is cached or queues change, so an
// idle Keel uses no processor time.
#pragma once

#include <atomic>

#include "runtime/threading.h"
#include "runtime/workers.h"

namespace keel::runtime {

class Sweeper final : private Task {
 public:
  // Makes sure that a sweep is to come.
  void schedule() noexcept {
    if (!scheduled_.load(std::memory_order_relaxed)) [[unlikely]]
      start();
  }

  // Frees its thread for a shutdown, if no instance is in use.
  void interrupt() noexcept { event_.notify(); }

 private:
  void start() noexcept;
  void run() noexcept override;

  std::atomic<bool> scheduled_{false};
  Event event_;
};

}  // namespace keel::runtime
