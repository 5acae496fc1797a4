// Blocking waits. A waiting thread first drives the queues that it waits for, which is quicker than
// being told by another thread. Once that has taken a while, it sleeps and leaves them to the
// monitor.
#include <optional>
#include <span>
#include <vector>

#include "runtime/queue.h"
#include "runtime/signal.h"

namespace keel::runtime {
namespace {

// How long to spin for a point that no device is working towards.
constexpr Time kIdleSpin = 20 * kMicrosecond;
constexpr Time kStall = 2 * kSecond;
constexpr uint32_t kMostReserved = 4096;

thread_local const RunningJob* running_job = nullptr;

// Wakes a sleeping thread only when its wait is decided, since it then looks at all its points.
struct Alarm {
  void count(Signal::State state) noexcept {
    if (needed.fetch_sub(1) == 1 || state == Signal::State::kFailed) event.notify();
  }

  std::atomic<int64_t> needed;  // Points that have yet to be reached.
  Event event;
};

struct Point final : Listener {
  Signal::State state() const { return signal->state(value - early); }
  void notify() noexcept override { alarm->count(state()); }

  Signal* signal = nullptr;
  uint64_t value = 0;
  uint64_t early = 0;  // By how many points a sleep ends too soon.
  Ref<Queue> queue;
  Alarm* alarm = nullptr;
};

enum class Mode { kAll, kAny };

// The point that ends the wait, if there is one yet.
std::optional<size_t> decide(std::span<Point> points, Mode mode) {
  bool pending = false;
  for (size_t index = 0; index < points.size(); ++index) {
    const Signal::State state = points[index].state();
    if (state == Signal::State::kPending) {
      pending = true;
    } else if (mode == Mode::kAny || state == Signal::State::kFailed) {
      return index;
    }
  }
  return pending ? std::nullopt : std::optional<size_t>(0);
}

std::optional<size_t> spin(std::span<Point> points, Mode mode, Time deadline) {
  for (Point& point : points) point.queue = point.signal->queue(point.value);
  if (points.size() == 1 && deadline == kNever && points[0].signal->is_timeline &&
      points[0].queue) {
    points[0].queue->drain_if_quicker(points[0].value);
  }
  for (Time start = 0;;) {
    Time limit = kIdleSpin;
    for (Point& point : points) {
      if (point.queue && point.state() == Signal::State::kPending && point.queue->help()) {
        limit = std::max(limit, point.queue->device().hardware.spin_time());
      }
    }
    if (const auto decided = decide(points, mode)) return decided;
    const Time time = now();
    if (start == 0) start = time;
    if (time >= deadline || time - start > limit) return std::nullopt;
    relax(time - start);
  }
}

std::optional<size_t> sleep(std::span<Point> points, Mode mode, Time deadline) {
  Alarm alarm{mode == Mode::kAll ? std::ssize(points) : 1};
  for (Point& point : points) {
    point.queue = {};  // If its last handle goes, the wait is cancelled.
    point.alarm = &alarm;
    if (!point.signal->subscribe(point, point.value - point.early)) --alarm.needed;
  }
  const struct Unsubscriber {
    ~Unsubscriber() {
      for (Point& point : points) point.signal->unsubscribe(point);
    }
    std::span<Point> points;
  } unsubscriber{points};
  std::optional<size_t> decided;
  for (Time complain_at = debug::on() ? now() + kStall : kNever;;) {
    const uint32_t epoch = alarm.event.epoch();
    decided = decide(points, mode);
    if (decided || now() >= deadline) break;
    if (now() >= complain_at) {
      for (const Point& point : points.first(std::min<size_t>(points.size(), 4))) {
        if (point.state() == Signal::State::kPending)
          debug::report("a thread has long been waiting for " +
                        describe_point(*point.signal, point.value));
      }
      complain_at = kNever;
    }
    alarm.event.wait(epoch, std::min(deadline, complain_at));
  }
  return decided;
}

std::optional<size_t> wait(std::span<Point> points, Mode mode, Time deadline) {
  std::optional<size_t> decided = decide(points, mode);
  if (decided) return decided;
  if (Process::exiting())
    fail(KEEL_ERROR_SHUT_DOWN, "the process is exiting, and queues have stopped");
  if (deadline == kNever && (mode == Mode::kAll || points.size() == 1)) {
    for (const Point& point : points) RunningJob::refuse_wait_for(*point.signal, point.value);
  }
  decided = spin(points, mode, deadline);
  if (decided || now() >= deadline) return decided;
  // Waking takes time, which is best spent while the last operation still runs.
  if (Point& last = points[0];
      points.size() == 1 && last.signal->is_timeline && last.signal->value() + 1 < last.value) {
    last.early = 1;
    sleep(points, mode, deadline);
    last.early = 0;
    decided = spin(points, mode, deadline);
  }
  return decided ? decided : sleep(points, mode, deadline);
}

void wait_or_throw(std::span<Point> points, Mode mode, Time deadline, uint32_t* index = nullptr) {
  std::optional<size_t> decided = wait(points, mode, deadline);
  for (size_t at = 0; !decided; ++at) {
    const Point& point = points[at];
    if (point.state() == Signal::State::kReached && at + 1 < points.size()) continue;
    fail(KEEL_ERROR_TIMEOUT, "timed out waiting for ", point.value, " on a signal that is at ",
         point.signal->value());
  }
  if (index) *index = *decided;
  if (points[*decided].state() == Signal::State::kFailed) {
    throw Failure(*points[*decided].signal->failure());
  }
}

Point make_point(Signal& signal, uint64_t value) {
  Point point;
  point.signal = &signal;
  point.value = value;
  return point;
}

std::vector<Point> read_points(uint32_t count, keel_signal_t* const* signals,
                               const uint64_t* values) {
  required(signals, "the array of signals");
  required(values, "the array of values");
  std::vector<Point> points;
  points.reserve(std::min(count, kMostReserved));  // The count may be wild.
  for (uint32_t index = 0; index < count; ++index) {
    Signal& signal = Signal::from(signals[index]);
    points.push_back(make_point(signal, values[index]));
  }
  return points;
}

}  // namespace

RunningJob::RunningJob(const Signal& timeline, uint64_t point)
    : timeline_(timeline), point_(point) {
  running_job = this;
}

RunningJob::~RunningJob() { running_job = nullptr; }

void RunningJob::refuse_wait_for(const Signal& signal, uint64_t value) {
  if (!running_job || &running_job->timeline_ != &signal || value < running_job->point_) return;
  fail(KEEL_ERROR_INVALID_ARGUMENT, "a callback at point ", running_job->point_,
       " cannot wait for point ", value,
       " of its own queue, which comes only after it has returned");
}

void wait_for(Signal& signal, uint64_t value, Time deadline) {
  Point point = make_point(signal, value);
  wait_or_throw({&point, 1}, Mode::kAll, deadline);
}

bool await(Signal& signal, uint64_t value, Time deadline) {
  Point point = make_point(signal, value);
  return wait({&point, 1}, Mode::kAll, deadline).has_value();
}

}  // namespace keel::runtime

using namespace keel::runtime;

keel_status_t keel_signal_wait(keel_signal_t* signal, uint64_t value, uint64_t timeout_ns) {
  return guard([&] { wait_for(Signal::from(signal), value, deadline_after(timeout_ns)); });
}

keel_status_t keel_signal_wait_all(uint32_t count, keel_signal_t* const* signals,
                                   const uint64_t* values, uint64_t timeout_ns) {
  return guard([&] {
    if (count == 0) return;
    std::vector<Point> points = read_points(count, signals, values);
    wait_or_throw(points, Mode::kAll, deadline_after(timeout_ns));
  });
}

keel_status_t keel_signal_wait_any(uint32_t count, keel_signal_t* const* signals,
                                   const uint64_t* values, uint64_t timeout_ns, uint32_t* index) {
  return guard([&] {
    if (index) *index = UINT32_MAX;
    if (count == 0)
      fail(KEEL_ERROR_INVALID_ARGUMENT, "a wait for any of no signals could never end");
    std::vector<Point> points = read_points(count, signals, values);
    wait_or_throw(points, Mode::kAny, deadline_after(timeout_ns), index);
  });
}
