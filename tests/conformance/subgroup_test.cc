// Subgroups, native or emulated.
#include <map>
#include <set>

#include "tests/conformance/suite.h"

namespace keel::conformance {
namespace {

TEST_P(Language, SubgroupsHaveTheSizeThatTheKernelTells) {
  REQUIRE("subgroups");
  const Kernel places = kernel("subgroup_places", "subgroups");
  const uint64_t told = places.info().subgroup_size;
  if (device.number("subgroups") == KEEL_CAPABILITY_EMULATED || device.text("driver") != "opencl") {
    EXPECT_EQ(told, device.number("subgroup_size"));
  }
  for (const auto& [width, height] : {std::pair(128u, 1u), {100, 1}, {6, 7}}) {
    const Buffer out = poisoned(1 + 4 * width * height);
    queue.launch(places, {1, 1}, {width, height}, {out});
    const Words words = queue.read<uint32_t>(out);
    std::map<uint32_t, std::set<uint32_t>> lanes;
    for (size_t at = 1; at < words.size(); at += 4)
      EXPECT_TRUE(lanes[words[at]].insert(words[at + 1]).second);
    for (size_t at = 1; at < words.size(); at += 4) {
      ASSERT_EQ(words[at + 2], lanes[words[at]].size()) << width << " by " << height;
      ASSERT_LT(words[at + 1], words[at + 2]);
      ASSERT_EQ(words[at + 3], lanes.size());
    }
    if (told == KEEL_UNKNOWN) continue;
    EXPECT_EQ(words[0], told);
    if (height > 1 && device.text("driver") == "opencl") continue;  // A vendor may split by rows.
    EXPECT_EQ(lanes.size(), groups(width * height, told)) << width << " by " << height;
  }
}

void expect_checks_hold(const Queue& queue, const Kernel& checks, const Buffer& failed) {
  for (const uint32_t size : {128, 70, 3}) {
    queue.launch(checks, 2, size, {failed});
    EXPECT_EQ(queue.read<uint32_t>(failed)[0], 0) << "with workgroups of " << size;
  }
}

TEST_P(Language, SubgroupsReduceScanBroadcastAndVote) {
  REQUIRE("subgroups");
  REQUIRE("float64");
  expect_checks_hold(queue, kernel("subgroup_sums", "subgroups"), upload(Words{0}));
}

TEST_P(Language, SubgroupsShuffleAndBallot) {
  REQUIRE("subgroups");
  REQUIRE("float64");
  expect_checks_hold(queue, kernel("subgroup_shuffles", "subgroups"), upload(Words{0}));
}

TEST_P(Language, SubgroupsDoNotWaitForEachOther) {
  REQUIRE("subgroups");
  const Buffer out = upload(Words(2));
  queue.launch(kernel("uneven_rounds", "subgroups"), 1, 128, {out});
  const Words words = queue.read<uint32_t>(out);
  EXPECT_EQ(words[0], words[1] * (words[1] - 1) / 2);
}

TEST_P(Language, SomeLanesOfASubgroupVote) {
  REQUIRE("subgroups");
  const Kernel votes = optional_kernel("subgroup_votes", "subgroups");
  if (!votes) GTEST_SKIP() << "the vendor's subgroups lack these functions";
  expect_checks_hold(queue, votes, upload(Words{0}));
}

}  // namespace
}  // namespace keel::conformance
