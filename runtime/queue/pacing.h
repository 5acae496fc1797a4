// Decides when a queue sends its commands, and when it asks the device how far it has come.
//
// Sending costs microseconds, and much less for each command of a batch. So the first command of a
// burst is sent at once, and the rest are gathered while the caller enqueues quickly. They are sent
// when their batch is complete (see batch_planner.h), when someone waits, when the caller has
// paused for a moment, or when the device is idle and has had nothing for a while.
//
// This class only does the arithmetic. It is given the time, and never reads a clock.
#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>

#include "runtime/object/base_names.h"

namespace keel::runtime {

class Pacing {
 public:
  // How often the monitor polls a queue that nobody waits for, and how long it keeps an idle one.
  // They are equal so that it never has to be woken when a queue goes from one state to the other.
  static constexpr Time kBackgroundInterval = 2 * kMillisecond;

  bool caller_is_quick(Time time) const { return time - enqueued_at_ < kQuickGap; }

  // How long the caller may pause before the monitor sends what has been gathered. An interpreter
  // needs several microseconds for each command. If those counted as pauses, the monitor would send
  // its commands one by one, and it would wait for the queue's lock each time.
  Time pause() const { return std::clamp(2 * recent_gap_, kShortestPause, kLongestPause); }

  // Whether an enqueue should poll. It does so often while the result decides whether commands are
  // sent: when the driver's window is full, or when it has gathered for long.
  bool should_poll(Time time, bool may_gather, bool window_is_full) const {
    const Time interval = window_is_full ? 15 * kMicrosecond : kLongestGathering;
    return time - polled_at_ > 500 * kMicrosecond ||
           ((may_gather || window_is_full) && time - last_contact() > interval);
  }

  // Whether an enqueue that finds the queue empty begins a new burst. It does not if the device has
  // merely kept up with the caller: smaller batches would only slow the caller further.
  bool begins_burst(Time time) {
    return std::exchange(was_awaited_, false) || !caller_is_quick(time);
  }
  void note_wait() { was_awaited_ = true; }

  // If so, an idle device gets what has been gathered.
  bool has_sent_nothing_lately(Time time) const { return time - sent_at_ > kLongestGathering; }

  void gather() { is_gathering_ = true; }

  // Whether a command can be gathered with no new decision. Reading the clock and telling the
  // monitor are a large part of an enqueue, so a quick caller does them only every few commands.
  bool gather_without_clock() {
    if (unclocked_left_ == 0) return false;
    --unclocked_left_;
    return true;
  }

  bool is_gathering() const { return is_gathering_; }
  void stop_gathering() {
    is_gathering_ = false;
    unclocked_left_ = 0;
  }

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
    const Time commands = unclocked_granted_ + 1 - unclocked_left_;
    const Time elapsed = std::max<Time>(time - enqueued_at_, 1);
    const Time fit = commands * kClockInterval / elapsed;
    if (is_gathering()) recent_gap_ = std::max(elapsed / commands, recent_gap_ - recent_gap_ / 16);
    unclocked_granted_ = unclocked_left_ =
        is_gathering() ? std::clamp<Time>(fit, 1, kMostUnclocked + 1) - 1 : 0;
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

 private:
  static constexpr uint32_t kMostUnclocked = 7;
  static constexpr Time kQuickGap = 20 * kMicrosecond;
  static constexpr Time kShortestPause = 5 * kMicrosecond;
  static constexpr Time kLongestPause = kQuickGap + kShortestPause;
  static constexpr Time kClockInterval =
      3 * kMicrosecond;  // At most, if the caller keeps its pace.
  static constexpr Time kLongestGathering = 120 * kMicrosecond;  // While the device is idle.

  bool is_gathering_ = false;
  bool was_awaited_ = false;
  uint32_t unclocked_granted_ = 0;  // How many commands may skip the clock,
  uint32_t unclocked_left_ = 0;     // and how many of those are left.
  Time recent_gap_ = 0;             // The longest between gathered commands. It fades.
  Time enqueued_at_ = 0;
  Time sent_at_ = 0;
  Time busy_since_ = 0;
  Time polled_at_ = 0;
  Time retired_at_ = 0;
  Time last_duration_ = kNever;
};

}  // namespace keel::runtime
