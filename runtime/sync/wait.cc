#include "runtime/sync/wait.h"

#include <optional>
#include <utility>

namespace keel::runtime {
namespace {

// How long to spin for a point that no device is working towards.
constexpr Time kIdleSpin = 20 * kMicrosecond;
// KEEL_DEBUG reports a wait that has lasted this long.
constexpr Time kStall = 2 * kSecond;
constexpr size_t kStallsReported = 4;

thread_local const RunningJob* running_job = nullptr;

}  // namespace

// A sleeping thread is woken only when its wait is over, since it then checks all of its points.
struct WaitPoint::Sleeper {
  std::atomic<int64_t> points_needed;
  base::Event event;
};

void WaitPoint::notify() noexcept {
  if (sleeper_->points_needed.fetch_sub(1) == 1 || state() == Signal::State::kFailed)
    sleeper_->event.notify();
}

class Wait {
 public:
  // The index of the point that ends the wait. Empty while it goes on, or after a timeout.
  using Result = std::optional<size_t>;

  Wait(std::span<WaitPoint> points, WaitMode mode, Time deadline, base::Clock& clock)
      : points_(points), mode_(mode), deadline_(deadline), clock_(clock) {}

  Result run() {
    if (const Result result = check()) return result;
    if (is_exiting()) fail(KEEL_ERROR_SHUT_DOWN, "the process is exiting, and queues have stopped");
    if (deadline_ == kNever && (mode_ == WaitMode::kAll || points_.size() == 1)) {
      for (const WaitPoint& point : points_)
        RunningJob::refuse_wait_for(*point.signal_, point.value_);
    }
    Result result = spin();
    if (result || clock_.now() >= deadline_) return result;
    // Waking a thread takes time. So sleep only until the point before, and spin for the last one.
    if (WaitPoint& only = points_[0];
        is_for_one_timeline() && only.signal_->value() + 1 < only.value_) {
      only.early_ = 1;
      sleep();
      only.early_ = 0;
      result = spin();
    }
    return result ? result : sleep();
  }

  void run_or_throw(uint32_t* index) {
    const Result result = run();
    for (size_t at = 0; !result; ++at) {
      const WaitPoint& point = points_[at];
      if (point.state() == Signal::State::kReached && at + 1 < points_.size()) continue;
      fail(KEEL_ERROR_TIMEOUT, "timed out waiting for ", point.value_, " on a signal that is at ",
           point.signal_->value());
    }
    if (index) *index = *result;
    const WaitPoint& last = points_[*result];
    if (last.state() != Signal::State::kFailed) return;
    // A poll often only asks whether the point is over, and its caller drops the cause.
    if (deadline_ == 0) throw Failure(*last.signal_->failure());
    last.signal_->throw_failure();
  }

 private:
  bool is_for_one_timeline() const {
    return points_.size() == 1 && points_[0].signal_->is_timeline;
  }

  Result check() const {
    bool pending = false;
    for (size_t index = 0; index < points_.size(); ++index) {
      const Signal::State state = points_[index].state();
      if (state == Signal::State::kPending) {
        pending = true;
      } else if (mode_ == WaitMode::kAny || state == Signal::State::kFailed) {
        return index;
      }
    }
    return pending ? std::nullopt : Result(0);
  }

  Result spin() {
    for (WaitPoint& point : points_) point.producer_ = point.signal_->producer(point.value_);
    if (is_for_one_timeline() && deadline_ == kNever && points_[0].producer_)
      points_[0].producer_->block_if_quicker(points_[0].value_);
    for (std::optional<Time> start;;) {
      Time limit = kIdleSpin;
      for (WaitPoint& point : points_) {
        if (point.producer_ && point.state() == Signal::State::kPending)
          limit = std::max(limit, point.producer_->drive());
      }
      if (const Result result = check()) return result;
      const Time time = clock_.now();
      if (!start) start = time;
      if (time >= deadline_ || time - *start > limit) return std::nullopt;
      clock_.spin_pause(time - *start);
    }
  }

  Result sleep() {
    WaitPoint::Sleeper sleeper{mode_ == WaitMode::kAll ? std::ssize(points_) : 1};
    for (WaitPoint& point : points_) {
      // This must not keep a released queue alive: its destruction cancels the wait.
      point.producer_ = {};
      point.sleeper_ = &sleeper;
      if (!point.signal_->subscribe(point, point.value_ - point.early_)) --sleeper.points_needed;
    }
    const struct Unsubscriber {
      ~Unsubscriber() {
        for (WaitPoint& point : points) point.signal_->unsubscribe(point);
      }
      std::span<WaitPoint> points;
    } unsubscriber{points_};
    for (Time report_at = debug::on() ? clock_.now() + kStall : kNever;;) {
      const uint32_t epoch = sleeper.event.epoch();
      const Result result = check();
      if (result || clock_.now() >= deadline_) return result;
      if (clock_.now() >= report_at) {
        report_stall();
        report_at = kNever;
      }
      clock_.sleep(sleeper.event, epoch, std::min(deadline_, report_at));
    }
  }

  void report_stall() const {
    for (const WaitPoint& point : points_.first(std::min(points_.size(), kStallsReported))) {
      if (point.state() != Signal::State::kPending) continue;
      debug::report("a thread has long been waiting for " +
                    describe_point(*point.signal_, point.value_));
    }
  }

  const std::span<WaitPoint> points_;
  const WaitMode mode_;
  const Time deadline_;
  base::Clock& clock_;
};

void wait_for(std::span<WaitPoint> points, WaitMode mode, Time deadline, uint32_t* index,
              base::Clock& clock) {
  Wait(points, mode, deadline, clock).run_or_throw(index);
}

void wait_for(Signal& signal, uint64_t value, Time deadline) {
  WaitPoint point(signal, value);
  wait_for({&point, 1}, WaitMode::kAll, deadline);
}

bool wait_until_over(Signal& signal, uint64_t value, Time deadline) {
  WaitPoint point(signal, value);
  return Wait({&point, 1}, WaitMode::kAll, deadline, base::Clock::system()).run().has_value();
}

RunningJob::RunningJob(const Signal& timeline, uint64_t point)
    : timeline_(timeline), point_(point), outer_(std::exchange(running_job, this)) {}

RunningJob::~RunningJob() { running_job = outer_; }

bool RunningJob::is_on(const Signal& timeline) {
  return running_job && &running_job->timeline_ == &timeline;
}

void RunningJob::refuse_wait_for(const Signal& signal, uint64_t value) {
  if (!is_on(signal) || value < running_job->point_) return;
  fail(KEEL_ERROR_INVALID_ARGUMENT, "a callback at point ", running_job->point_,
       " cannot wait for point ", value,
       " of its own queue, which comes only after it has returned");
}

}  // namespace keel::runtime
