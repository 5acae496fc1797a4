// When a queue sends its commands, and when it asks the device how far it has come.
//
// Sending costs microseconds, and less for each command in a batch. So while the device is busy and
// the caller enqueues quickly, commands gather. They go when there are enough, when the device is
// seen idle, when someone waits, or when the caller has been quiet for a moment.
#pragma once

#include <algorithm>
#include <cstdint>

#include "base/arithmetic.h"
#include "runtime/threading.h"

namespace keel::runtime {

class Pacing {
 public:
  // How long a caller may be quiet before the monitor sends what has gathered.
  static constexpr Time kQuiet = 5 * kMicrosecond;
  // How often the monitor looks at a queue that nobody waits for, and how long it keeps an idle
  // one. They are equal so that going from one state to the other never has to wake it.
  static constexpr Time kLeisure = 2 * kMillisecond;

  // A poll is dear where it costs as much as a launch.
  Pacing(uint32_t batch_size, bool polls_are_dear)
      : batch_size_(batch_size), polls_are_dear_(polls_are_dear) {}

  bool caller_is_quick(Time time) const { return time - enqueued_at_ < 20 * kMicrosecond; }

  // The answer decides whether commands are sent if they `may_gather`, or if the device's window is
  // `full`. Rarer polls would let the window fill with work that has finished.
  bool should_poll(Time time, bool may_gather, bool full) const {
    const Time unseen = (polls_are_dear_ && !full ? 120 : 15) * kMicrosecond;
    return time - polled_at_ > 500 * kMicrosecond ||
           ((may_gather || full) && time - last_contact() > unseen);
  }

  // After a poll. Sending a command can take nearly as long as running it, so the next batch must
  // be well below what the device still has to do. An odd size could take several vendor calls.
  void note_lead(uint64_t in_flight) {
    if (polls_are_dear_) return;  // Such a poll tells only of the work before the last one.
    const uint64_t enough = std::max<uint64_t>(in_flight / 2, gathered_ + 1);
    wanted_ = std::min<uint64_t>(wanted_, base::round_up(enough, kSteadyBatch));
  }

  // False once a batch is complete. Batches start small, so that the device never waits for one.
  bool gather() {
    if (++gathered_ < std::min(wanted_, batch_size_)) return true;
    wanted_ = std::min(2 * wanted_, batch_size_);
    return false;
  }

  // The same without a look at the clock, which a very quick caller needs only now and then.
  bool gather_unclocked() {
    if (unclocked_ == 0 || gathered_ + 1 >= std::min(wanted_, batch_size_)) return false;
    --unclocked_;
    ++gathered_;
    return true;
  }

  bool gathering() const { return gathered_ > 0; }
  void stop_gathering() { gathered_ = unclocked_ = 0; }

  // When to poll next for a waiter that sleeps. Work that is fresh is likely to end soon.
  Time next_poll(Time time, Time spin_time) const {
    const bool fresh =
        time - std::max(enqueued_at_, woken_at_) < std::min(spin_time, 200 * kMicrosecond);
    return fresh ? time : next_refill(time);
  }
  Time next_refill(Time time) const {
    return time + poll_interval(time - std::max(sent_at_, retired_at_));
  }

  // Whether the device last fell idle within this long of getting its work.
  bool finished_within(Time duration) const { return last_wait_ < duration; }
  Time last_contact() const { return std::max(polled_at_, sent_at_); }
  Time last_activity() const { return std::max(enqueued_at_, retired_at_); }

  // A vendor's call is not the caller's time.
  void note_enqueue(Time time) {
    const Time allowed = (stride_ + 1 - unclocked_) * kQuiet / (2 * kMostUnclocked);
    stride_ = unclocked_ = gathering() && time - enqueued_at_ < allowed ? kMostUnclocked : 0;
    enqueued_at_ = std::max({time, sent_at_, polled_at_});
  }
  void note_poll(Time time) { polled_at_ = time; }

  void note_batch(Time time, bool was_idle) {
    sent_at_ = time;
    if (was_idle) woken_at_ = polled_at_ = time;
  }

  void note_retirement(bool idle) {
    retired_at_ = polled_at_;
    if (idle) last_wait_ = retired_at_ - sent_at_;
  }

  // An enqueue has found the queue idle. A device that merely keeps up with its caller is no reason
  // to start small again: smaller batches would only slow the caller further.
  void note_new_burst() { wanted_ = kFirstBatch; }

 private:
  static constexpr uint32_t kFirstBatch = 4;
  static constexpr uint32_t kSteadyBatch = 32;
  static constexpr uint32_t kMostUnclocked = 7;

  const uint32_t batch_size_;
  const bool polls_are_dear_;
  uint32_t wanted_ = kFirstBatch;
  uint32_t gathered_ = 0;
  uint32_t stride_ = 0;
  uint32_t unclocked_ = 0;  // Of the stride, how many are left.
  Time enqueued_at_ = 0;
  Time sent_at_ = 0;
  Time woken_at_ = 0;
  Time polled_at_ = 0;
  Time retired_at_ = 0;
  Time last_wait_ = kNever;
};

}  // namespace keel::runtime
