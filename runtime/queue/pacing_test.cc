#include "runtime/queue/pacing.h"

#include <gmock/gmock.h>

namespace keel::runtime {
namespace {

constexpr Time kStart = 10 * kSecond;

// How many of a caller's commands read the clock, if it enqueues one at each interval.
int clock_reads(Time interval, int commands) {
  Pacing pacing;
  int reads = 0;
  for (int index = 0; index < commands; ++index) {
    if (pacing.gather_without_clock()) continue;
    ++reads;
    pacing.gather();
    pacing.note_enqueue(kStart + index * interval);
  }
  return reads;
}

TEST(Pacing, TimeInTheVendorsCallIsNotAPauseOfTheCallers) {
  Pacing pacing;
  pacing.note_enqueue(kStart);
  EXPECT_TRUE(pacing.caller_is_quick(kStart + 19 * kMicrosecond));
  EXPECT_FALSE(pacing.caller_is_quick(kStart + 21 * kMicrosecond));
  pacing.note_batch(kStart + kMillisecond, false);
  pacing.note_enqueue(kStart);
  EXPECT_TRUE(pacing.caller_is_quick(kStart + kMillisecond + 19 * kMicrosecond));
}

TEST(Pacing, EnqueuePollsOftenOnlyWhileTheAnswerDecidesWhatIsSent) {
  const auto first_poll_after = [](bool may_gather, bool window_is_full) {
    Pacing pacing;
    pacing.note_batch(kStart, true);
    Time waited = 0;
    while (!pacing.should_poll(kStart + waited, may_gather, window_is_full)) waited += kMicrosecond;
    return waited / kMicrosecond - 1;
  };
  EXPECT_EQ(first_poll_after(false, false), 500);
  EXPECT_EQ(first_poll_after(true, false), 120);
  EXPECT_EQ(first_poll_after(false, true), 15);
}

TEST(Pacing, QuickCallerSkipsTheClockButNeverForAsLongAsAPause) {
  EXPECT_NEAR(clock_reads(100, 800), 100, 2);
  EXPECT_NEAR(clock_reads(700, 800), 200, 2);
  EXPECT_EQ(clock_reads(2 * kMicrosecond, 800), 800);
}

TEST(Pacing, PauseOutlastsTheCallersOwnGapsWithinBounds) {
  Pacing pacing;
  Time time = kStart;
  pacing.note_enqueue(time);
  const auto pause_after = [&](Time gap, int commands) {
    for (int index = 0; index < commands; ++index) {
      time += gap;
      if (pacing.gather_without_clock()) continue;
      pacing.gather();
      pacing.note_enqueue(time);
    }
    return pacing.pause() / kMicrosecond;
  };
  EXPECT_EQ(pause_after(2 * kMicrosecond, 3), 5);
  EXPECT_EQ(pause_after(8 * kMicrosecond, 1), 16);
  EXPECT_GT(pause_after(2 * kMicrosecond, 5), 8);
  EXPECT_EQ(pause_after(19 * kMicrosecond, 1), 25);
  EXPECT_EQ(pause_after(300, 400), 5);
}

TEST(Pacing, PollsGetRarerAsWorkAgesButAddUnderOnePercent) {
  Pacing pacing;
  pacing.note_batch(kStart, true);
  const Time fresh = kStart + 100 * kMicrosecond;
  EXPECT_EQ(pacing.next_eager_poll(fresh, 2 * kMillisecond), fresh);
  EXPECT_EQ(pacing.next_eager_poll(fresh, 50 * kMicrosecond), fresh + 50 * kMicrosecond);
  for (const Time age : {10 * kMillisecond, 100 * kMillisecond, 100 * kSecond}) {
    const Time interval = pacing.next_poll(kStart + age) - (kStart + age);
    EXPECT_GE(interval, std::min(age / 200, 2 * kMillisecond));
    EXPECT_LE(interval, std::min(age / 100, 2 * kMillisecond));
  }
}

TEST(Pacing, RemembersHowLongTheDeviceLastTookToBecomeIdle) {
  Pacing pacing;
  EXPECT_FALSE(pacing.finished_within(kSecond));
  pacing.note_batch(kStart, true);
  pacing.note_poll(kStart + 30 * kMicrosecond);
  pacing.note_retirement(true);
  EXPECT_TRUE(pacing.finished_within(31 * kMicrosecond));
  EXPECT_FALSE(pacing.finished_within(29 * kMicrosecond));
}

}  // namespace
}  // namespace keel::runtime
