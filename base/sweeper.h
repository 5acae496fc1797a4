// A timer for housekeeping that need not be prompt, such as freeing memory that has been idle.
//
// A sweep comes three seconds after it is scheduled, and calls every chore. Nothing schedules the
// next one unless there is more to do, so an idle Keel uses no processor time.
#pragma once

#include <atomic>

#include "base/clock.h"
#include "base/workers.h"

namespace keel::base {

// Once it is added to a sweeper, it must live for ever.
class Chore {
 public:
  virtual void sweep() noexcept = 0;

 protected:
  ~Chore() = default;

 private:
  friend class Sweeper;
  std::atomic<bool> added_{false};
  Chore* next_ = nullptr;
};

class Sweeper final : private Task {
 public:
  explicit Sweeper(Workers& workers) : workers_(workers) {}

  // Does nothing if the chore was added before.
  void add(Chore& chore) noexcept;

  // Makes sure that a sweep will come.
  void schedule() noexcept {
    if (!scheduled_.load(std::memory_order_relaxed)) [[unlikely]]
      start();
  }

  // Ends the wait for a sweep early if the workers have no user left, so that they can be joined.
  void interrupt() noexcept { event_.notify(); }

 private:
  void start() noexcept;
  void run() noexcept override;

  Workers& workers_;
  std::atomic<Chore*> chores_{nullptr};
  std::atomic<bool> scheduled_{false};
  Event event_;
};

}  // namespace keel::base
