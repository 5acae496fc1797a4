#include "runtime/queue/batch_planner.h"

#include <gmock/gmock.h>

#include <random>
#include <set>

namespace keel::runtime {
namespace {

using testing::Each;
using testing::ElementsAre;
using Grids = std::vector<uint32_t>;

// The batches into which launches with these grids are cut, but for an incomplete last one.
std::vector<Grids> cut(BatchPlanner& planner, const Grids& grids) {
  std::vector<Grids> batches(1);
  for (const uint32_t grid : grids) {
    batches.back().push_back(grid);
    if (planner.add({.type = KEEL_DRIVER_LAUNCH, .launch = {.grid = {grid}}}))
      batches.emplace_back();
  }
  batches.pop_back();
  return batches;
}

std::vector<size_t> sizes_of(const std::vector<Grids>& batches) {
  std::vector<size_t> sizes(batches.size());
  std::ranges::transform(batches, sizes.begin(), &Grids::size);
  return sizes;
}

Grids random_grids(size_t count, uint32_t seed) {
  std::mt19937 random(seed);
  Grids grids(count);
  for (uint32_t& grid : grids) grid = 1 + random() % 4;
  return grids;
}

TEST(BatchPlanner, BatchesDoubleUpToTheDriversSizeAndStartSmallInEachBurst) {
  BatchPlanner planner(48);
  EXPECT_THAT(sizes_of(cut(planner, Grids(160, 1))), ElementsAre(4, 8, 16, 32, 48, 48));
  planner.begin_burst();
  EXPECT_THAT(sizes_of(cut(planner, Grids(12, 1))), ElementsAre(4, 8));
}

TEST(BatchPlanner, BatchesAreFullWhenNothingRepeats) {
  BatchPlanner planner(64);
  cut(planner, random_grids(60, 1));
  EXPECT_THAT(sizes_of(cut(planner, random_grids(100'000, 2))), Each(64));
}

// With batches of one size, a loop whose length is odd would be cut at every one of its places.
TEST(BatchPlanner, LoopWithNoPausesSettlesOnAFewBatches) {
  for (const size_t length : {3, 11, 65, 131, 333, 999, 2001}) {
    BatchPlanner planner(64);
    const Grids loop = random_grids(length, length);
    Grids rounds;
    while (rounds.size() < std::max<size_t>(100 * length, 5000))
      rounds.insert(rounds.end(), loop.begin(), loop.end());
    const std::vector<Grids> batches = cut(planner, rounds);
    const std::set<Grids> distinct(batches.begin() + batches.size() / 2, batches.end());
    // Only the last quarter of a batch is searched, so the cuts may take four rounds to come back.
    EXPECT_LE(distinct.size(), 4 * (1 + length / 48)) << "in a loop of " << length;
  }
}

}  // namespace
}  // namespace keel::runtime
