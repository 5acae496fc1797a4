#include "drivers/vulkan/clock.h"

#include <gtest/gtest.h>

namespace keel::vulkan {
namespace {

constexpr uint64_t kWrap = uint64_t{1} << 36;

// When a clock of 2 ns a tick has counted that far.
Clock::Time at(uint64_t ticks) { return Clock::Time(std::chrono::nanoseconds(2 * ticks)); }

TEST(Clock, GoesOnRisingWhereTheDevicesWraps) {
  Clock clock(36, 2);
  const uint64_t start = clock.nanoseconds(kWrap - 10, at(kWrap));
  EXPECT_EQ(clock.nanoseconds(5, at(kWrap + 1000)) - start, 30u);
  // Another queue's timestamp, which is read late.
  EXPECT_EQ(clock.nanoseconds(kWrap - 4, at(kWrap + 2000)) - start, 12u);
}

TEST(Clock, CountsTheWrapsBetweenTwoReadings) {
  Clock clock(36, 2);
  const uint64_t start = clock.nanoseconds(100, at(5000));
  EXPECT_EQ(clock.nanoseconds(70, at(3 * kWrap + 900)) - start, 2 * (3 * kWrap - 30));
}

TEST(Clock, OnlyScalesSixtyFourBits) {
  EXPECT_EQ(Clock(64, 0.5).nanoseconds(UINT64_MAX - 1), UINT64_MAX / 2);
}

}  // namespace
}  // namespace keel::vulkan
