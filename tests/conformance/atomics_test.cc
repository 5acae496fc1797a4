// Atomics of 64 bits, on floats, and with an order and a scope.
#include <numeric>

#include "tests/conformance/suite.h"

namespace keel::conformance {
namespace {

using Longs = std::vector<int64_t>;

constexpr uint32_t kGroups = 12;
constexpr uint32_t kItems = 64 * kGroups;
constexpr int64_t kLast = kItems - 1;

TEST_P(Language, AtomicsTake64Bits) {
  REQUIRE("int64_atomics");
  const Buffer out = upload(Longs(5));
  queue.launch(kernel("wide_atomics", "constructs"), kGroups, 64, {out});
  EXPECT_EQ(queue.read<int64_t>(out),
            (Longs{kItems * 0x100000001, -(kLast << 33), -65 * int64_t{kGroups}, kLast << 32,
                   int64_t{1} << 40}));
}

TEST_P(Language, AtomicsTakeAnOrderAndAScope) {
  REQUIRE("ordered_atomics");
  const Buffer words = upload(Words(7));
  const Buffer tickets = poisoned(kItems);
  queue.launch(kernel("ordered_atomics", "version2"), kGroups, 64, {words, tickets});
  Words ids(kItems);
  std::iota(ids.begin(), ids.end(), 0);
  uint32_t squares = 0;
  for (const uint32_t id : ids) squares ^= id * id;
  Words results = queue.read<uint32_t>(words);
  results[5] = results[5] != 0;  // A flag that is set may have any other value.
  EXPECT_EQ(results, (Words{kItems, kLast, squares, 3 * kItems, 63 * kGroups, 1, 77}));
  EXPECT_TRUE(std::ranges::is_permutation(queue.read<uint32_t>(tickets), ids));
}

TEST_P(Language, AnAcquireSeesWhatCameBeforeTheRelease) {
  REQUIRE("ordered_atomics");
  constexpr uint32_t kParts = 300;
  const Buffer total = upload(Words{0});
  queue.launch(kernel("last_one_adds", "version2"), kParts, 1,
               {upload(Words{0}), poisoned(kParts), total});
  EXPECT_TRUE(holds(total, {kParts * (kParts + 1) / 2}));
}

TEST_P(Language, FloatsAddAtomically) {
  REQUIRE("float_atomics");
  const Buffer floats = upload(std::vector<float>(2));
  queue.launch(kernel("float_atomics", "version2"), kGroups, 64, {floats});
  EXPECT_EQ(queue.read<float>(floats), (std::vector{0.5f * kItems, -2.0f * kItems}));
}

TEST_P(Language, OrderedAtomicsTakeLongsAndDoubles) {
  for (const char* capability : {"float_atomics", "int64_atomics", "float64"}) REQUIRE(capability);
  const Buffer longs = upload(Longs(2));
  const Buffer doubles = upload(std::vector<double>(1));
  queue.launch(kernel("wide_ordered_atomics", "version2"), kGroups, 64, {longs, doubles});
  EXPECT_EQ(queue.read<int64_t>(longs), (Longs{kItems * 0x100000001, -(kLast << 33)}));
  EXPECT_EQ(queue.read<double>(doubles)[0], kItems * 0x1.00000001p0);
}

}  // namespace
}  // namespace keel::conformance
