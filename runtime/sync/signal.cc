#include "runtime/sync/signal.h"

namespace keel::runtime {
namespace {

// Fails a signal when a point of another is over, and until then counts as one of its raisers. A
// listener may not take a signal's lock, so a worker thread does the failing.
class LateFailure final : public Listener, private Task {
 public:
  LateFailure(Signal& signal, const Failure& failure) : signal_(signal), failure_(failure) {
    signal_.add_raiser();
  }

  void run() noexcept override {
    signal_.fail(failure_);
    signal_.remove_raiser();
    delete this;
  }

 private:
  void notify() noexcept override { Process::get().workers.post(*this); }

  Signal& signal_;
  const Failure failure_;
};

}  // namespace

Signal::Signal(uint64_t value, Producer* producer)
    : is_timeline(producer != nullptr), value_(value), producer_(producer) {
  can_be_borrowed = is_timeline;
  Process::get();  // Its first call may throw, which a later release must not.
}

void Signal::notify_through(uint64_t value) noexcept {
  while (!listeners_.empty() && listeners_.begin()->value_ <= value)
    listeners_.erase_and_dispose(listeners_.begin(), [](Listener* first) { first->notify(); });
  has_listeners_.store(!listeners_.empty(), std::memory_order_relaxed);
}

void Signal::throw_failure() {
  note_failure_told();
  throw Failure(*failure());
}

uint64_t Signal::raise(uint64_t value) noexcept {
  const std::lock_guard lock(mutex_);
  const uint64_t before = value_.load(std::memory_order_relaxed);
  if (!failure_ && value > before) {
    value_.store(value, std::memory_order_release);
    notify_through(value);
  }
  return before;
}

void Signal::fail(const Failure& failure) noexcept {
  const std::lock_guard lock(mutex_);
  if (failure_) return;
  failure_ = failure;
  failed_.store(true, std::memory_order_release);
  notify_through(UINT64_MAX);
}

void Signal::fail_after(Signal& timeline, uint64_t point, const Failure& failure) {
  if (timeline.state(point) != State::kPending) return fail(failure);
  auto* late = new LateFailure(*this, failure);
  if (!timeline.subscribe(*late, point)) late->run();
}

void Signal::cancel(const char* reason) noexcept {
  fail(base::make_failure(KEEL_ERROR_CANCELLED, reason));
}

bool Signal::subscribe(Listener& listener, uint64_t value) noexcept {
  const std::lock_guard lock(mutex_);
  if (state(value) != State::kPending) return false;
  listener.value_ = value;
  listeners_.insert(listener);
  has_listeners_.store(true, std::memory_order_relaxed);
  if (producer_) producer_->wake();
  return true;
}

void Signal::unsubscribe(Listener& listener) noexcept {
  const std::lock_guard lock(mutex_);
  if (listener.is_linked()) listeners_.erase(listeners_.iterator_to(listener));
  has_listeners_.store(!listeners_.empty(), std::memory_order_relaxed);
}

void Signal::add_raiser() noexcept {
  retain();
  if (!is_timeline) raisers_.fetch_add(1, std::memory_order_relaxed);
}

void Signal::remove_raiser() noexcept {
  if (!is_timeline && raisers_.fetch_sub(1, std::memory_order_acq_rel) == 1) {
    cancel("the awaited signal was released, so nothing can raise it any more");
  } else if (!is_timeline && !host_may_raise()) {
    Process::get().sweeper.schedule();  // The raisers that are left may be deadlocked.
  }
  release();
}

void Signal::add_handle() noexcept {
  handles_.fetch_add(1);
  add_raiser();
}

void Signal::remove_handle() noexcept {
  handles_.fetch_sub(1);
  remove_raiser();
}

Ref<Producer> Signal::producer(uint64_t point) noexcept {
  std::unique_lock lock(mutex_);
  if (is_timeline)
    return producer_ && producer_->try_retain() ? Ref<Producer>::adopt(producer_) : Ref<Producer>();
  const auto least =
      point > value() ? expected_raises_.lower_bound(point) : expected_raises_.upper_bound(value());
  if (least == expected_raises_.end()) return {};
  const Ref<Signal> timeline = least->second;
  lock.unlock();
  return timeline->producer();
}

std::vector<Ref<Producer>> Signal::producers(uint64_t point) {
  std::map<Signal*, Ref<Signal>> timelines;
  if (is_timeline) timelines.try_emplace(this, this);
  std::unique_lock lock(mutex_);
  for (auto raise = expected_raises_.lower_bound(point); raise != expected_raises_.end(); ++raise)
    timelines.try_emplace(raise->second.get(), raise->second);
  lock.unlock();
  std::vector<Ref<Producer>> all;
  for (const auto& [key, timeline] : timelines) {
    if (Ref<Producer> producer = timeline->producer()) all.push_back(std::move(producer));
  }
  return all;
}

void Signal::expect_raise_by(Signal& timeline, uint64_t value) {
  const std::lock_guard lock(mutex_);
  if (state(value) != State::kPending) return;
  expected_raises_.erase(expected_raises_.begin(), expected_raises_.upper_bound(this->value()));
  expected_raises_.emplace(value, Ref(&timeline));
}

void Signal::detach_producer() noexcept {
  std::unique_lock lock(mutex_);
  producer_ = nullptr;
  lock.unlock();
  cancel("the queue was released before it had an operation with the awaited point");
}

void Signal::check_not_timeline(const char* action) const {
  if (is_timeline) {
    base::fail(KEEL_ERROR_INVALID_ARGUMENT, "the signal is a timeline: only its queue can ",
               action);
  }
}

std::string describe_point(Signal& signal, uint64_t value, int depth) {
  const Ref<Producer> producer = signal.producer(value);
  const std::string name = signal.is_timeline && producer
                               ? "the timeline of " + producer->describe()
                               : debug::describe(signal);
  const std::string point = base::concat(value, " on ", name, ", which is at ", signal.value());
  if (!producer) return point + " and which no queue has been asked to raise";
  return depth < Producer::kLongestChain ? point + producer->describe_stall(depth) : point;
}

}  // namespace keel::runtime
