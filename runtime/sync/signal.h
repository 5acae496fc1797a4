// A signal is a 64-bit value that only rises. A point is one value of one signal.
//
// A timeline is the signal that a queue raises as its operations finish. Any other signal is raised
// by the host, or by operations that were enqueued to raise it. A signal can also fail, which fails
// every point that it had not reached. It fails by itself once nothing is left that could raise it,
// so that no wait for it lasts for ever.
#pragma once

#include <atomic>
#include <boost/intrusive/set.hpp>
#include <map>
#include <optional>
#include <vector>

#include "keel/signal.h"
#include "runtime/object/handle.h"
#include "runtime/sync/producer.h"

namespace keel::runtime {

// Is told when a point is reached or has failed. It holds its own links, so that subscribing
// allocates nothing and cannot fail.
class Listener : public boost::intrusive::set_base_hook<boost::intrusive::optimize_size<true>> {
 public:
  virtual ~Listener() = default;

  bool operator<(const Listener& other) const { return value_ < other.value_; }

 private:
  friend class Signal;

  // Called once, under the signal's lock. It must not block, or take a queue's or a signal's lock.
  virtual void notify() noexcept = 0;

  uint64_t value_ = 0;
};

class Signal final : public RefCounted, public Handle<Signal, keel_signal_t> {
 public:
  static constexpr const char* kNoun = "signal";

  enum class State { kPending, kReached, kFailed };

  // With a producer, it is that one's timeline. Otherwise it starts with one handle.
  explicit Signal(uint64_t value, Producer* producer = nullptr);

  uint64_t value() const { return value_.load(std::memory_order_acquire); }
  // Null unless it has failed.
  const Failure* failure() const {
    return failed_.load(std::memory_order_acquire) ? &*failure_ : nullptr;
  }
  State state(uint64_t point) const {
    const bool failed = failure();  // First, since the value cannot change once this is set.
    return value() >= point ? State::kReached : failed ? State::kFailed : State::kPending;
  }

  // Passes the failure on to the API's caller.
  [[noreturn]] void throw_failure();
  // The exit reports a failed copy to a file unless the program has been told of the failure.
  void note_failure_told() { failure_was_told_ = true; }
  bool failure_was_told() const { return failure_was_told_; }

  // Does nothing to a signal that has failed or is higher. Gives the value that it had.
  uint64_t raise(uint64_t value) noexcept;
  void fail(const Failure& failure) noexcept;
  // Fails it once that point of the timeline is over. Work up to there may still raise this signal.
  void fail_after(Signal& timeline, uint64_t point, const Failure& failure);

  // False, with nothing done, if the point is not pending.
  bool subscribe(Listener& listener, uint64_t value) noexcept;
  // After this, the listener is not being notified and will not be.
  void unsubscribe(Listener& listener) noexcept;
  bool has_listeners() const { return has_listeners_.load(std::memory_order_relaxed); }

  // A raiser is anything that could raise the signal: a handle that the caller holds, or a queued
  // signal operation. Each is also a reference.
  void add_raiser() noexcept;
  void remove_raiser() noexcept;
  void add_handle() noexcept;
  void remove_handle() noexcept;
  // Once this is false, only operations that are already enqueued can raise it.
  bool host_may_raise() const { return !is_timeline && handles_ > 0; }

  // Notes that the producer of `timeline` has an operation that raises this signal to `value`.
  void expect_raise_by(Signal& timeline, uint64_t value);
  // A timeline's own producer. For another signal, the one with the lowest raise that reaches
  // `point`. May be null.
  Ref<Producer> producer(uint64_t point = 0) noexcept;
  // All producers with a raise that reaches `point`.
  std::vector<Ref<Producer>> producers(uint64_t point);
  // For a timeline whose producer is being destroyed.
  void detach_producer() noexcept;

  // Refuses a timeline. `action` completes "only its queue can ...".
  void check_not_timeline(const char* action) const;

  const bool is_timeline;

 private:
  void cancel(const char* reason) noexcept;
  void notify_through(uint64_t value) noexcept;

  std::atomic<uint64_t> raisers_{1};
  std::atomic<uint64_t> handles_{1};
  Mutex<kSignalLock> mutex_;  // Guards changes to the rest.
  std::atomic<uint64_t> value_;
  std::atomic<bool> failed_{false};
  std::atomic<bool> failure_was_told_{false};
  std::atomic<bool> has_listeners_{false};
  std::optional<Failure> failure_;
  boost::intrusive::multiset<Listener> listeners_;  // By value, and then oldest first.
  Producer* producer_;
  std::multimap<uint64_t, Ref<Signal>> expected_raises_;  // Each with its producer's timeline.
};

// Makes a status fit for a signal's failure. A status that means "try again" would make a waiter
// try for ever.
inline keel_status_t as_permanent(keel_status_t status) {
  return status == KEEL_ERROR_TIMEOUT || status == KEEL_ERROR_QUEUE_FULL ? KEEL_ERROR_ABORTED
                                                                         : status;
}

// For KEEL_DEBUG: the point, and a line for each producer that it depends on.
std::string describe_point(Signal& signal, uint64_t value, int depth = 0);

}  // namespace keel::runtime
