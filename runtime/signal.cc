#include "runtime/signal.h"

#include "runtime/queue.h"

namespace keel::runtime {
namespace {

// Is one of the signal's raisers. A listener cannot fail a signal, so a worker does.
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

void Signal::notify_through(uint64_t value) noexcept {
  while (!listeners_.empty() && listeners_.begin()->value_ <= value)
    listeners_.erase_and_dispose(listeners_.begin(), [](Listener* first) { first->notify(); });
  has_listeners_.store(!listeners_.empty(), std::memory_order_relaxed);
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
  if (queue_) queue_->poke();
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

Ref<Queue> Signal::queue(uint64_t point) noexcept {
  std::unique_lock lock(mutex_);
  if (is_timeline) return queue_ && queue_->try_retain() ? Ref<Queue>::adopt(queue_) : Ref<Queue>();
  const auto least =
      point > value() ? promises_.lower_bound(point) : promises_.upper_bound(value());
  if (least == promises_.end()) return {};
  const Ref<Signal> timeline = least->second;
  lock.unlock();
  return timeline->queue();
}

std::vector<Ref<Queue>> Signal::queues(uint64_t point) {
  std::map<Signal*, Ref<Signal>> timelines;
  if (is_timeline) timelines.try_emplace(this, this);
  std::unique_lock lock(mutex_);
  for (auto promise = promises_.lower_bound(point); promise != promises_.end(); ++promise)
    timelines.try_emplace(promise->second.get(), promise->second);
  lock.unlock();
  std::vector<Ref<Queue>> all;
  for (const auto& [key, timeline] : timelines) {
    if (Ref<Queue> queue = timeline->queue()) all.push_back(std::move(queue));
  }
  return all;
}

void Signal::expect_raise_by(Signal& timeline, uint64_t value) {
  const std::lock_guard lock(mutex_);
  if (state(value) != State::kPending) return;
  promises_.erase(promises_.begin(), promises_.upper_bound(this->value()));
  promises_.emplace(value, Ref(&timeline));
}

void Signal::detach_queue() noexcept {
  std::unique_lock lock(mutex_);
  queue_ = nullptr;
  lock.unlock();
  cancel("the queue was released before it had an operation with the awaited point");
}

void Signal::check_not_timeline(const char* action) const {
  if (is_timeline) {
    base::fail(KEEL_ERROR_INVALID_ARGUMENT, "the signal is a timeline: only its queue can ",
               action);
  }
}

}  // namespace keel::runtime

using namespace keel::runtime;

keel_status_t keel_signal_create(uint64_t initial_value, keel_signal_t** out) {
  return guard([&] {
    auto& result = cleared(out);
    Process::get();  // From here on, forks are counted.
    result = hand_over(keel::base::make_ref<Signal>(initial_value));
  });
}

void keel_signal_retain(keel_signal_t* handle) {
  if (Signal* signal = Signal::counted(handle, 1)) signal->add_handle();
}

void keel_signal_release(keel_signal_t* handle) {
  if (Signal* signal = Signal::counted(handle, -1)) signal->remove_handle();
}

keel_status_t keel_signal_read(keel_signal_t* handle, uint64_t* value) {
  return guard([&] {
    uint64_t& result = cleared(value);
    Signal& signal = Signal::from(handle);
    if (const Ref<Queue> queue = signal.queue()) queue->refresh();
    const Failure* failure = signal.failure();
    result = signal.value();
    if (failure) throw Failure(*failure);
  });
}

keel_status_t keel_signal_raise(keel_signal_t* handle, uint64_t value) {
  return guard([&] {
    Signal& signal = Signal::from(handle);
    signal.check_not_timeline("raise it");
    const uint64_t before = signal.raise(value);
    if (signal.failure() && signal.value() < value) throw Failure(*signal.failure());
    if (value < before) {
      fail(KEEL_ERROR_INVALID_ARGUMENT, "a signal only rises: it is at ", before, ", above ",
           value);
    }
  });
}

keel_status_t keel_signal_fail(keel_signal_t* handle, keel_status_t status, const char* message) {
  return guard([&] {
    Signal& signal = Signal::from(handle);
    signal.check_not_timeline("fail it. Use keel_queue_cancel.");
    if (status == KEEL_OK || status != as_lasting(status)) {
      fail(KEEL_ERROR_INVALID_ARGUMENT, "a signal cannot fail as \"", keel_status_name(status),
           "\", which its waiters could not tell from a signal that has not failed");
    }
    signal.fail({status, message ? message : "the signal was failed by the host"});
  });
}
