// Blocking waits for points of signals.
//
// A waiting thread first spins and polls the producers itself, which is quicker than being woken by
// another thread. If the point has not come after a while, the thread sleeps, and the producers are
// polled in the background.
#pragma once

#include <span>

#include "runtime/sync/signal.h"

namespace keel::runtime {

enum class WaitMode { kAll, kAny };

// One of the points of a wait.
class WaitPoint final : private Listener {
 public:
  WaitPoint(Signal& signal, uint64_t value) : signal_(&signal), value_(value) {}

 private:
  friend class Wait;
  struct Sleeper;

  Signal::State state() const { return signal_->state(value_ - early_); }
  void notify() noexcept override;

  Signal* signal_;
  uint64_t value_;
  uint64_t early_ = 0;  // By how many points a sleep should end early.
  Ref<Producer> producer_;
  Sleeper* sleeper_ = nullptr;
};

// Blocks until all or any of the points are reached, or one has failed. Throws that one's failure,
// or a timeout. `index`, if given, is set to the point that ended the wait.
void wait_for(std::span<WaitPoint> points, WaitMode mode, Time deadline, uint32_t* index = nullptr,
              base::Clock& clock = base::Clock::system());
void wait_for(Signal& signal, uint64_t value, Time deadline);

// Blocks until the point is reached or has failed. False on a timeout.
bool wait_until_over(Signal& signal, uint64_t value, Time deadline);

// While this exists, its thread runs the job that is `point` of a timeline. A wait for that point,
// or for a later one, is then refused: it could never end.
class RunningJob {
 public:
  RunningJob(const Signal& timeline, uint64_t point);
  RunningJob(const RunningJob&) = delete;
  ~RunningJob();

  // Whether this thread runs a job of that timeline.
  static bool is_on(const Signal& timeline);
  static void refuse_wait_for(const Signal& signal, uint64_t value);

 private:
  const Signal& timeline_;
  const uint64_t point_;
  const RunningJob* const outer_;  // A job that waits for a copy may run that too.
};

}  // namespace keel::runtime
