// A value that only rises, and those who wait for it.
#pragma once

#include <atomic>
#include <boost/intrusive/set.hpp>
#include <map>
#include <mutex>
#include <optional>
#include <vector>

#include "keel/signal.h"
#include "runtime/handle.h"
#include "runtime/threading.h"

namespace keel::runtime {

class Queue;

// Carries its own links, so that subscribing allocates nothing and cannot fail.
class Listener : public boost::intrusive::set_base_hook<boost::intrusive::optimize_size<true>> {
 public:
  virtual ~Listener() = default;

  bool operator<(const Listener& other) const { return value_ < other.value_; }

 private:
  friend class Signal;

  // Called once, when the point is reached or has failed, and under the signal's lock. It must not
  // block, or take a queue's or a signal's lock.
  virtual void notify() noexcept = 0;

  uint64_t value_ = 0;
};

class Signal final : public base::RefCounted, public Handle<Signal, keel_signal_t> {
 public:
  static constexpr const char* kNoun = "signal";

  enum class State { kPending, kReached, kFailed };

  // A signal of the host's, with one raiser; or with a queue, that queue's timeline.
  explicit Signal(uint64_t value, Queue* queue = nullptr)
      : is_timeline(queue != nullptr), value_(value), queue_(queue) {
    can_be_lent = is_timeline;
  }

  uint64_t value() const { return value_.load(std::memory_order_acquire); }
  // Null unless it has failed.
  const Failure* failure() const {
    return failed_.load(std::memory_order_acquire) ? &*failure_ : nullptr;
  }
  State state(uint64_t point) const {
    const bool failed = failure();  // First, since the value cannot change once this is set.
    return value() >= point ? State::kReached : failed ? State::kFailed : State::kPending;
  }

  // Does nothing to a signal that has failed or is higher. Gives the value that it had.
  uint64_t raise(uint64_t value) noexcept;
  void fail(const Failure& failure) noexcept;
  // Not before that point of the timeline is over, since work up to it may yet raise this signal.
  void fail_after(Signal& timeline, uint64_t point, const Failure& failure);

  // False, with nothing done, if the point is not pending.
  bool subscribe(Listener& listener, uint64_t value) noexcept;
  // After this, the listener is not being notified and will not be.
  void unsubscribe(Listener& listener) noexcept;
  bool has_listeners() const { return has_listeners_.load(std::memory_order_relaxed); }

  // The raisers are the caller's handles and the queued signal operations. Each is also a
  // reference.
  void add_raiser() noexcept;
  void remove_raiser() noexcept;
  void add_handle() noexcept;
  void remove_handle() noexcept;
  // Once false, only the queues that were already asked to can raise it.
  bool host_may_raise() const { return !is_timeline && handles_ > 0; }

  // The queue of a timeline; otherwise one that was asked to raise it to `point` or beyond, and the
  // least far. May be null.
  Ref<Queue> queue(uint64_t point = 0) noexcept;
  // The same, with all that were asked.
  std::vector<Ref<Queue>> queues(uint64_t point);
  void expect_raise_by(Signal& timeline, uint64_t value);
  void detach_queue() noexcept;

  // Refuses a timeline. `action` completes "only its queue can ...".
  void check_not_timeline(const char* action) const;

  const bool is_timeline;

 private:
  void cancel(const char* reason) noexcept;
  void notify_through(uint64_t value) noexcept;

  std::atomic<uint64_t> raisers_{1};
  std::atomic<uint64_t> handles_{1};
  std::mutex mutex_;  // Guards changes to the rest.
  std::atomic<uint64_t> value_;
  std::atomic<bool> failed_{false};
  std::atomic<bool> has_listeners_{false};
  std::optional<Failure> failure_;
  boost::intrusive::multiset<Listener> listeners_;  // By value, and then oldest first.
  Queue* queue_;
  // The values that queues were asked to raise it to, each with that queue's timeline.
  std::multimap<uint64_t, Ref<Signal>> promises_;
};

// A status for a signal's failure. Those that tell a caller to try again would have it try for
// ever.
inline keel_status_t as_lasting(keel_status_t status) {
  return status == KEEL_ERROR_TIMEOUT || status == KEEL_ERROR_QUEUE_FULL ? KEEL_ERROR_ABORTED
                                                                         : status;
}

// With the queues that it depends on, a line for each.
std::string describe_point(Signal& signal, uint64_t value, int depth = 0);

// While this exists, its thread runs the job that is `point` of a queue. A wait for that point, or
// for a later one, is then refused: it could never end.
class RunningJob {
 public:
  RunningJob(const Signal& timeline, uint64_t point);
  RunningJob(const RunningJob&) = delete;
  ~RunningJob();

  static void refuse_wait_for(const Signal& signal, uint64_t value);

 private:
  const Signal& timeline_;
  const uint64_t point_;
};

// Blocks until the point is reached. Throws its failure, or a timeout.
void wait_for(Signal& signal, uint64_t value, Time deadline);
// Blocks until the point is not pending. False on timeout.
bool await(Signal& signal, uint64_t value, Time deadline);

}  // namespace keel::runtime
