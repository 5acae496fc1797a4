// Queues that cannot go on.
#include <chrono>
#include <future>
#include <thread>

#include "tests/conformance/suite.h"

namespace keel::conformance {
namespace {

TEST_P(Conformance, QueuesThatWaitForEachOtherInACircleAreCancelled) {
  for (const size_t count : {2, 3, 40}) {
    std::vector<Queue> ring(count);
    for (Queue& member : ring) member = device.create_queue();
    const Buffer words = poisoned(count);
    // Each waits for the fill that follows the next one's wait.
    for (size_t index = 0; index + 1 < count; ++index) {
      ring[index].wait(ring[index + 1].timeline(), 2);
      ring[index].fill(words.view(4 * index, 4), 0u);
    }
    ring.back().wait(ring[0].timeline(), 2);
    for (const Queue& member : ring) EXPECT_REFUSED(member.finish(kPatience), CANCELLED, "circle");
    EXPECT_TRUE(holds(words, Words(count, kPoison)));
  }
}

TEST_P(Conformance, CircleThatTwoThreadsCloseAtOnceIsCancelled) {
  for (int round = 0; round < 50; ++round) {
    const Queue first = device.create_queue();
    const Queue second = device.create_queue();
    auto other = std::async(std::launch::async, [&] { first.wait(second.timeline(), 1); });
    second.wait(first.timeline(), 1);
    other.get();
    EXPECT_REFUSED(first.finish(kPatience), CANCELLED, "circle");
    EXPECT_REFUSED(second.finish(kPatience), CANCELLED, "circle");
  }
}

TEST_P(Conformance, QueuesThatWaitForEachOtherInTurnAreNoCircle) {
  constexpr uint32_t kTurns = 20;
  const Kernel stirrer = kernel("stir");
  const Queue other = device.create_queue();
  const Buffer words = upload(Words(64, 1));
  Words expected(64, 1);
  const uint64_t start = queue.statistics().last_point;
  // All of one queue's turns are enqueued before any of the other's.
  for (uint32_t turn = 0; turn < kTurns; ++turn) {
    other.wait(queue.timeline(), start + 2 * turn + 1);
    stir(other, stirrer, words, 100 + turn);
  }
  for (uint32_t turn = 0; turn < kTurns; ++turn) {
    stir(queue, stirrer, words, turn);
    queue.wait(other.timeline(), 2 * turn + 2);
    expected = stirred(expected, {turn, 100 + turn});
  }
  EXPECT_TRUE(holds(words, expected));
}

// Work that ends by itself, but not before the test has found its queue full.
void linger(const Queue& queue) {
  queue.call([] { std::this_thread::sleep_for(std::chrono::milliseconds(200)); });
}

TEST_P(Conformance, FullQueueWaitsForTheFarEndOfALongChain) {
  std::vector<Queue> chain(40);
  for (Queue& member : chain) member = device.create_queue();
  const Queue full = device.create_queue(0, 0, 1);
  const Buffer word = poisoned(1);
  full.wait(chain.back().timeline(), 1);
  for (size_t index = 1; index < chain.size(); ++index)
    chain[index].wait(chain[index - 1].timeline(), 1);
  linger(chain[0]);
  full.fill(word, 5u);
  EXPECT_EQ(full.read<uint32_t>(word), Words{5});
}

TEST_P(Conformance, FullQueueWaitsForTheRaiserOfItsOwnPoint) {
  const Queue blocked = device.create_queue();
  const Queue full = device.create_queue(0, 0, 1);
  const Signal shared = Signal::create();
  const Signal gate = Signal::create();
  const Buffer word = poisoned(1);
  full.wait(shared, 1);
  blocked.wait(gate, 1);
  linger(queue);
  queue.signal(shared, 1);
  blocked.signal(shared, 2);
  full.wait(shared, 2);
  EXPECT_REFUSED(full.fill(word, 5u), QUEUE_FULL, "nothing is working to raise");
  gate.raise(1);
  full.fill(word, 5u);
  EXPECT_EQ(full.read<uint32_t>(word), Words{5});
}

TEST_P(Conformance, FullQueueWaitsForAnyRaiserThatMoves) {
  const Queue blocked = device.create_queue();
  const Queue full = device.create_queue(0, 0, 1);
  const Signal shared = Signal::create();
  const Signal gate = Signal::create();
  const Buffer word = poisoned(1);
  blocked.wait(gate, 1);
  blocked.signal(shared, 1);
  linger(queue);
  queue.signal(shared, 2);
  full.wait(shared, 1);
  full.fill(word, 5u);
  EXPECT_EQ(full.read<uint32_t>(word), Words{5});
  gate.raise(1);
}

TEST_P(Conformance, FullQueueWaitsWhileTwoQueuesTakeTurnsOnOneSignal) {
  const Queue full = device.create_queue(0, 0, 2);
  const Signal turn = Signal::create();
  linger(queue);
  queue.signal(turn, 1);
  queue.wait(turn, 2);
  queue.signal(turn, 3);
  full.wait(turn, 1);
  full.signal(turn, 2);
  full.wait(turn, 3);
  full.finish(kPatience);
  EXPECT_EQ(turn.value(), 3);
}

TEST(AllDevices, ManyQueuesCopyWithinAnotherDeviceAtOnce) {
  const std::vector<Device> devices = instance().devices();
  if (devices.size() < 2) GTEST_SKIP() << "there is only one device";
  constexpr uint64_t kBytes = 1 << 20;
  const Queue owner = devices.back().create_queue();
  const Buffer source = devices.back().allocate(kBytes);
  const Signal gate = Signal::create();
  owner.fill(source, 7u);
  std::vector<std::pair<Queue, Buffer>> copiers;
  for (int count = 0; count < 40; ++count) {
    const auto& [queue, target] =
        copiers.emplace_back(devices[0].create_queue(), devices.back().allocate(kBytes));
    queue.wait(gate, 1);
    for (int round = 0; round < 10; ++round) queue.copy(source, target, kBytes);
  }
  owner.signal(gate, 1);
  for (const auto& [queue, target] : copiers) {
    queue.finish(kPatience);
    EXPECT_TRUE(same(owner.read<uint32_t>(target), Words(kBytes / 4, 7)));
  }
}

}  // namespace
}  // namespace keel::conformance
