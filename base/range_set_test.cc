#include "base/range_set.h"

#include <gtest/gtest.h>

#include <random>
#include <vector>

namespace keel::base {
namespace {

TEST(RangeSet, AgreesWithOneFlagForEachNumber) {
  constexpr uint64_t kCount = 40;
  std::mt19937 random(1);
  std::vector<bool> flags(kCount + 1);
  RangeSet set;
  for (int step = 0; step < 3000; ++step) {
    const uint64_t begin = random() % kCount;
    const uint64_t end = std::min(kCount, begin + random() % 12);
    const bool adds = random() % 2;
    adds ? set.add(begin, end) : set.remove(begin, end);
    std::fill(flags.begin() + begin, flags.begin() + end, adds);
    for (uint64_t at = 0; at < kCount; ++at) {
      const auto missing = std::find(flags.begin() + at, flags.end(), false);
      ASSERT_EQ(set.first_missing(at), missing - flags.begin()) << step;
      ASSERT_EQ(set.overlaps(at, at + 2), flags[at] || flags[at + 1]) << step;
    }
  }
}

}  // namespace
}  // namespace keel::base
