#include "runtime/memory/bounce_ring.h"

#include <gtest/gtest.h>

#include <deque>
#include <random>
#include <span>

namespace keel::runtime {
namespace {

TEST(BounceRing, PartsNeverOverlapAndAnEmptyRingTakesAnySize) {
  constexpr uint64_t kSize = 4096;
  std::vector<uint8_t> is_taken(kSize);
  const auto memory = make_ref<Allocation>(nullptr, KEEL_MEMORY_PINNED);
  memory->host = is_taken.data();
  BounceRing ring(memory, kSize);
  std::deque<std::span<uint8_t>> parts;
  std::mt19937 random(1);
  size_t most_parts = 0;
  for (int step = 0; step < 20'000; ++step) {
    const uint64_t bytes = 1 + random() % (step % 100 == 0 ? kSize : 300);
    uint8_t* start = nullptr;
    while (!(start = ring.take(bytes))) {
      ASSERT_FALSE(parts.empty());
      ring.give_back(parts.front().data(), parts.front().size());
      std::ranges::fill(parts.front(), 0);
      parts.pop_front();
    }
    ASSERT_LE(start + bytes, is_taken.data() + kSize);
    const std::span part = parts.emplace_back(start, bytes);
    ASSERT_EQ(std::ranges::count(part, 1), 0) << "at step " << step;
    std::ranges::fill(part, 1);
    most_parts = std::max(most_parts, parts.size());
  }
  EXPECT_GE(most_parts, kSize / 320);
}

}  // namespace
}  // namespace keel::runtime
