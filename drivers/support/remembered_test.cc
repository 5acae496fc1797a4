#include "drivers/support/remembered.h"

#include <gtest/gtest.h>

namespace keel::driver {
namespace {

constexpr size_t kLength = 64;
constexpr uint64_t kRoom = Remembered<int>::kMostCommands / kLength;

// Sends batches as a queue does, with three repeats needed.
struct Sender {
  // Gives how many of the keys from `first` to before `end` were ready.
  uint64_t send(uint64_t first, uint64_t end) {
    uint64_t ready = 0;
    for (uint64_t key = first; key < end; ++key) {
      const auto prepare = [&] {
        ++prepared;
        return std::make_shared<Token>(alive);
      };
      ready += pieces.find(key) || pieces.count(key, kLength, 3, prepare);
    }
    return ready;
  }

  uint64_t kept() const { return alive.use_count() - 1; }

  using Token = std::shared_ptr<int>;
  const Token alive = std::make_shared<int>();
  Remembered<Token> pieces;
  uint64_t prepared = 0;
};

TEST(Remembered, PreparesABatchOnceItHasRepeated) {
  Sender sender;
  for (const uint64_t ready : {0, 0, 5, 5}) EXPECT_EQ(sender.send(0, 5), ready);
  EXPECT_EQ(sender.prepared, 5);
}

TEST(Remembered, PreparesNothingWhenNothingRepeats) {
  Sender sender;
  EXPECT_EQ(sender.send(0, 100'000), 0);
}

TEST(Remembered, LoopThatIsTooLongKeepsOnePartOfItself) {
  Sender sender;
  for (int round = 0; round < 20; ++round) sender.send(0, 3 * kRoom);
  EXPECT_EQ(sender.prepared, kRoom);
  EXPECT_EQ(sender.send(0, 3 * kRoom), kRoom);
}

TEST(Remembered, NewLoopTakesThePlaceOfAnOldOne) {
  Sender sender;
  for (const uint64_t first : {uint64_t{0}, kRoom, 2 * kRoom}) {
    for (int round = 0; round < 3; ++round) sender.send(first, first + kRoom);
    EXPECT_EQ(sender.send(first, first + kRoom), kRoom);
    EXPECT_EQ(sender.kept(), kRoom);
  }
}

}  // namespace
}  // namespace keel::driver
