// Operations that a program repeats for ever must not use up the host's memory. A leak checker
// would miss what a vendor keeps on its own lists, so this watches the size of the heap.
#include <malloc.h>
#include <sys/mman.h>
#include <unistd.h>

#include "tests/conformance/suite.h"

namespace keel::conformance {
namespace {

int64_t heap_bytes() {
  const auto heap = mallinfo2();
  return static_cast<int64_t>(heap.uordblks + heap.hblkhd);
}

// Caches fill at first, and some vendors free their records only now and then. So this goes on
// until the growth, shared among all the repeats, is less than any allocation would take.
testing::AssertionResult leaves_nothing(const Device& device, const Queue& queue,
                                        const std::function<void()>& action) {
  constexpr int kStep = 100;
  constexpr int kMostRepeats = 20'000;
  constexpr int64_t kSmallestAllocation = 32;
  const auto repeat = [&] {
    for (int count = 0; count < kStep; ++count) {
      action();
      queue.finish();
    }
    // On a CPU, the pools are on the heap too.
    device.trim();
    device.trim(KEEL_MEMORY_PINNED);
  };
  repeat();
  const int64_t before = heap_bytes();
  int64_t each = 0;
  for (int repeats = kStep; repeats <= kMostRepeats; repeats += kStep) {
    repeat();
    each = (heap_bytes() - before) / repeats;
    if (each < kSmallestAllocation / 2) return testing::AssertionSuccess();
  }
  return testing::AssertionFailure() << "each time took " << each << " bytes";
}

#define EXPECT_NO_LEAK(...) EXPECT_TRUE(leaves_nothing(device, queue, [&] { __VA_ARGS__; }))

// In a process of its own, since Vulkan's validation layer grows with each command buffer.
const Scenario kRepeatedOperations("repeated operations", [](const char* id) {
  const Device device = instance_for(id).device(id);
  const Queue queue = device.create_queue();
  const Kernel stirring = load_kernel(device, "stir");
  const Buffer words = device.allocate(256), other = device.allocate(256);
  const Buffer pinned = device.allocate(256, KEEL_MEMORY_PINNED);
  Words host(64);
  queue.write(words, host);
  EXPECT_NO_LEAK(stir(queue, stirring, words, 1));
  EXPECT_NO_LEAK(queue.fill(words, 1u));
  EXPECT_NO_LEAK(queue.fill(pinned, uint8_t{1}));
  EXPECT_NO_LEAK(queue.copy(words, other, 256));
  EXPECT_NO_LEAK(queue.copy(words, pinned, 256); queue.copy(pinned, words, 256));
  EXPECT_NO_LEAK(queue.write(words, host); queue.read(words, host));
  keel_copy_t rows = copy(words, other, 8);
  rows.dimensions = 2;
  rows.extent[1] = 4;
  rows.source_pitch[0] = 32;
  EXPECT_NO_LEAK(queue.enqueue(rows));
  // Each of these buffers is freed in the background, while the next is allocated.
  EXPECT_NO_LEAK(queue.fill(device.allocate(256, KEEL_MEMORY_DEVICE, KEEL_BUFFER_UNPOOLED), 1u));

  const int file = memfd_create("keel-test", MFD_CLOEXEC);
  EXPECT_NO_LEAK(queue.copy_to_file(words, file); queue.copy_from_file(file, words));
  close(file);

  uint64_t time = 0;
  EXPECT_NO_LEAK(queue.timestamp(&time));
  EXPECT_NO_LEAK(queue.call([] {}));
  const Queue second = device.create_queue();
  EXPECT_NO_LEAK(queue.wait(second.timeline(), stir(second, stirring, words, 1)));

  const auto capture = [&] {
    return queue.capture([&] {
      queue.fill(words, 1u);
      stir(queue, stirring, words, 1);
    });
  };
  const Graph graph = capture();
  EXPECT_NO_LEAK(queue.replay(graph));
  EXPECT_NO_LEAK(queue.replay(capture()));
  EXPECT_NO_LEAK(device.create_queue().read(words, host));
});

TEST_P(Conformance, RepeatedOperationsDoNotGrowTheHeap) {
  if (heap_bytes() == 0) GTEST_SKIP() << "a sanitizer's heap cannot be measured";
  EXPECT_TRUE(scenario_passes("repeated operations", device));
}

}  // namespace
}  // namespace keel::conformance
