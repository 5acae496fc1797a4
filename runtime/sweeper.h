// Returns cached memory that is no longer being used.
//
// While a device caches anything, the sweeper has it look through its caches every three seconds.
// What was already idle at the look before goes back to the vendor. Once nothing is cached, the
// sweeper stops, so an idle Keel uses no processor time.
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
