// Decides when a queue sends its commands, and when it asks the device how far it has come.
//
// Sending costs microseconds, and much less for each command of a batch. So while the device is
// busy and the caller enqueues quickly, commands are gathered. They are sent when there are enough,
// when the device is found idle, when someone waits, or when the caller has paused for a moment.
//
// This class only does the arithmetic. It is given the time, and never reads a clock.
#pragma once

#include <algorithm>
#include <cstdint>

#include "base/arithmetic.h"
#include "runtime/object/base_names.h"

namespace keel::runtime {

class Pacing {
 public:
  // How long a caller may pause before the monitor sends what has been gathered.
  static constexpr Time kPause = 5 * kMicrosecond;
  // How often the monitor polls a queue that nobody waits for, and how long it keeps an idle one.
  // They are equal so that it never has to be woken when a queue goes from one state to the other.
  static constexpr Time kBackgroundInterval = 2 * kMillisecond;

  // With some drivers, a poll costs about as much as a launch, so we poll less often.
  Pacing(uint32_t batch_size, bool polls_are_costly)
      : batch_size_(batch_size), polls_are_costly_(polls_are_costly) {}

  bool caller_is_quick(Time time) const { return time - enqueued_at_ < 20 * kMicrosecond; }

  // Whether an enqueue should poll. It does so often while the result decides whether commands are
  // sent: when they could be gathered, or when the driver's window is full.
  bool should_poll(Time time, bool may_gather, bool window_is_full) const {
    const Time interval = (polls_are_costly_ && !window_is_full ? 120 : 15) * kMicrosecond;
    return time - polled_at_ > 500 * kMicrosecond ||
           ((may_gather || window_is_full) && time - last_contact() > interval);
  }

  // After a poll. Sending a command can take nearly as long as running it, so the next batch must
  // be well below what the device has left to do. A round size takes the fewest vendor calls.
  void note_backlog(uint64_t in_flight) {
    if (polls_are_costly_) return;  // Such a poll only reports the work before the previous poll.
    const uint64_t enough = std::max<uint64_t>(in_flight / 2, gathered_ + 1);
    wanted_ = std::min<uint64_t>(wanted_, base::round_up(enough, kRoundBatch));
  }

  // Adds a command. False if the batch is now complete. Batches start small, so that the device
  // never waits for one, and then double.
  bool gather() {
    if (++gathered_ < std::min(wanted_, batch_size_)) return true;
    wanted_ = std::min(2 * wanted_, batch_size_);
    return false;
  }

  // Adds a command, if that needs no new decision. Reading the clock is a large part of an enqueue,
  // so a very quick caller does it only for every eighth command.
  bool gather_without_clock() {
    if (unclocked_left_ == 0 || gathered_ + 1 >= std::min(wanted_, batch_size_)) return false;
    --unclocked_left_;
    ++gathered_;
    return true;
  }

  bool is_gathering() const { return gathered_ > 0; }
  void stop_gathering() { gathered_ = unclocked_left_ = 0; }

  // When to poll next for a thread that sleeps. Work that has just started is likely to end soon,
  // so at first that is at once.
  Time next_eager_poll(Time time, Time spin_time) const {
    const bool just_started =
        time - std::max(enqueued_at_, busy_since_) < std::min(spin_time, 200 * kMicrosecond);
    return just_started ? time : next_poll(time);
  }

  // When to poll next otherwise. The longer nothing has happened, the longer the interval.
  Time next_poll(Time time) const {
    return time + base::poll_interval(time - std::max(sent_at_, retired_at_));
  }

  // Whether the device last became idle within this long of its last batch.
  bool finished_within(Time duration) const { return last_duration_ < duration; }
  Time last_contact() const { return std::max(polled_at_, sent_at_); }
  Time last_activity() const { return std::max(enqueued_at_, retired_at_); }

  // Time spent inside the vendor's call does not count as a pause between the caller's launches.
  void note_enqueue(Time time) {
    const Time allowed = (unclocked_granted_ + 1 - unclocked_left_) * kPause / (2 * kMostUnclocked);
    const bool very_quick = is_gathering() && time - enqueued_at_ < allowed;
    unclocked_granted_ = unclocked_left_ = very_quick ? kMostUnclocked : 0;
    enqueued_at_ = std::max({time, sent_at_, polled_at_});
  }

  void note_poll(Time time) { polled_at_ = time; }

  void note_batch(Time time, bool device_was_idle) {
    sent_at_ = time;
    if (device_was_idle) busy_since_ = polled_at_ = time;
  }

  void note_retirement(bool device_is_idle) {
    retired_at_ = polled_at_;
    if (device_is_idle) last_duration_ = retired_at_ - sent_at_;
  }

  // An enqueue has found the queue idle, so batches start small again. A device that merely keeps
  // up with its caller is no reason for that: smaller batches would only slow the caller further.
  void note_new_burst() { wanted_ = kFirstBatch; }

 private:
  static constexpr uint32_t kFirstBatch = 4;
  static constexpr uint32_t kRoundBatch = 32;
  static constexpr uint32_t kMostUnclocked = 7;

  const uint32_t batch_size_;
  const bool polls_are_costly_;
  uint32_t wanted_ = kFirstBatch;
  uint32_t gathered_ = 0;
  uint32_t unclocked_granted_ = 0;  // How many commands may skip the clock,
  uint32_t unclocked_left_ = 0;     // and how many of those are left.
  Time enqueued_at_ = 0;
  Time sent_at_ = 0;
  Time busy_since_ = 0;
  Time polled_at_ = 0;
  Time retired_at_ = 0;
  Time last_duration_ = kNever;
};

}  // namespace keel::runtime
