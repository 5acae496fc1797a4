// Buffers whose parts are committed and decommitted while their addresses stay the same.
#include <regex>
#include <thread>

#include "tests/conformance/foreigner.h"
#include "tests/conformance/suite.h"

namespace keel::conformance {
namespace {

// Released queues give their memory back in the background.
bool pool_empties(const Device& device) {
  return eventually([&] {
    device.trim();
    const keel_pool_statistics_t now = device.pool_statistics();
    return now.used_bytes == 0 && now.pending_bytes == 0;
  });
}

TEST_P(Conformance, GrowableBuffersNeedTheirCapabilityAndNoOtherBufferCanGrow) {
  const Buffer plain = device.allocate(64);
  EXPECT_REFUSED(plain.commit(0, 64), INVALID_ARGUMENT, "not allocated as growable");
  EXPECT_REFUSED(plain.decommit(0, 64), INVALID_ARGUMENT, "not allocated as growable");
  EXPECT_REFUSED(device.allocate(64, KEEL_MEMORY_PINNED, KEEL_BUFFER_GROWABLE), UNSUPPORTED,
                 "is device memory");
  if (device.has("growable_memory")) return;
  EXPECT_REFUSED(device.allocate(64, KEEL_MEMORY_DEVICE, KEEL_BUFFER_GROWABLE), UNSUPPORTED,
                 "growable_memory");
}

TEST_P(Conformance, ReleasedBuffersArePendingUntilTheirWorkHasFinished) {
  ASSERT_TRUE(pool_empties(device));
  const Signal gate = Signal::create();
  queue.wait(gate, 1);
  device.allocate(1 << 16);
  queue.fill(device.allocate(4096), 1u);
  queue.fill(device.allocate(8192, KEEL_MEMORY_DEVICE, KEEL_BUFFER_UNPOOLED), 1u);
  EXPECT_EQ(device.pool_statistics().pending_bytes, 4096 + 8192);
  gate.raise(1);
  queue.finish();
  EXPECT_TRUE(pool_empties(device));
}

}  // namespace

void Growable::SetUp() {
  REQUIRE("growable_memory");
  page = device.number("growable_page_size");
  ASSERT_TRUE(pool_empties(device));
}

void Growable::TearDown() {
  EXPECT_TRUE(IsSkipped() || pool_empties(device));
  Conformance::TearDown();
}

namespace {

TEST_P(Growable, KeepsItsAddressAndItsValuesWhileItGrowsAndShrinks) {
  const Kernel stirrer = kernel("stir");
  const Buffer buffer = reserve(256 * page);
  const uint64_t address = buffer.info().device_address;
  EXPECT_EQ(pages_used_and_pending(), Pages(0, 0));

  Words words = random_words(2048);
  const Buffer across = buffer.view(page - 4096, 8192);
  buffer.commit(page - 4096, 4096);
  queue.write(across.view(0, 4096), Words(words.begin(), words.begin() + 1024));
  across.commit(0, across.size());
  queue.write(across.view(4096, 4096), Words(words.begin() + 1024, words.end()));
  stir(queue, stirrer, across, 5);
  buffer.commit(0, 4 * page);
  EXPECT_TRUE(holds(across, words = stirred(words, {5})));
  EXPECT_EQ(pages_used_and_pending(), Pages(4, 0));

  buffer.decommit(page + 4096, buffer.size() - page - 4096);
  EXPECT_EQ(pages_used_and_pending(), Pages(2, 0));
  // The kernel takes more than is committed, and touches only what is.
  queue.launch(stirrer, groups(2048), 64, {buffer.view(page - 4096, 16 * page), 6u, 2048u});
  EXPECT_TRUE(holds(across, stirred(words, {6})));
  EXPECT_EQ(buffer.info().device_address, address);
}

TEST_P(Growable, CanBeLargerThanTheDevicesMemory) {
  EXPECT_REFUSED(reserve(UINT64_MAX), OUT_OF_MEMORY, "addresses");
  const uint64_t size = std::max<uint64_t>(2 * device.number("total_memory"), uint64_t{8} << 30);
  Buffer buffer;
  try {
    buffer = reserve(size);
  } catch (const Error& error) {
    if (!std::strstr(error.what(), "largest sparse buffer")) throw;
    GTEST_SKIP() << error.what();
  }
  EXPECT_REFUSED(buffer.commit(0, size), OUT_OF_MEMORY, "would not fit");
  const Buffer last = buffer.view(size - 4096, 4096);
  last.commit(0, 4096);
  queue.fill(last, 2u);
  stir(queue, kernel("stir"), last, 1);
  EXPECT_TRUE(holds(last, Words(1024, 7)));
}

// Lavapipe has 2 GiB for all of them.
TEST_P(Growable, AddressesRunOutWithAnErrorAndComeBackOnRelease) {
  for (int round = 0; round < 8; ++round) reserve(uint64_t{1} << 30);
  if (std::string_view(device.text("vendor")) != "llvmpipe") return;
  const Buffer first = reserve(uint64_t{3} << 29);
  EXPECT_REFUSED(reserve(first.size()), OUT_OF_MEMORY, "all sparse buffers");
}

TEST_P(Growable, OperationsOnBytesThatAreNotCommittedAreRefused) {
  const Buffer buffer = reserve(4 * page);
  const Buffer other = device.allocate(256);
  buffer.commit(256, 255);
  buffer.commit(512, 256);
  const Buffer holed = buffer.view(256, 256);
  const char* const cause = "byte 511 of a growable buffer is not committed";
  EXPECT_REFUSED(queue.fill(holed, 1u), INVALID_ARGUMENT, cause);
  EXPECT_REFUSED(queue.copy(holed, other, 256), INVALID_ARGUMENT, cause);
  EXPECT_REFUSED(queue.copy(other, holed, 256), INVALID_ARGUMENT, cause);
  EXPECT_REFUSED(queue.write(buffer.view(256, 3 * page), Bytes(3 * page)), INVALID_ARGUMENT, cause);
  EXPECT_REFUSED(queue.read<uint8_t>(holed), INVALID_ARGUMENT, cause);
  EXPECT_REFUSED(queue.copy_from_file(-1, holed, 0), INVALID_ARGUMENT, cause);
  const keel_launch_indirect_t grid{
      {sizeof(grid), KEEL_LAUNCH_EXTENSION_INDIRECT}, buffer.get(), 500};
  const Kernel stirrer = kernel("stir");
  const std::vector<Argument> arguments = {other, 1u, 64u};
  keel_launch_t indirect = launch(stirrer, {}, 64, arguments);
  indirect.extensions = &grid.header;
  EXPECT_REFUSED(device.create_queue().enqueue(indirect), INVALID_ARGUMENT, cause);
  EXPECT_REFUSED(buffer.commit(1, buffer.size()), INVALID_ARGUMENT, "past the end");

  buffer.commit(511, 1);
  queue.fill(buffer.view(256, 512), 3u);
  EXPECT_TRUE(holds(buffer.view(256, 512), Words(128, 3)));
}

TEST_P(Growable, DecommittedPagesStayForTheWorkThatWasEnqueuedBefore) {
  const Buffer buffer = reserve(4 * page);
  const Buffer result = device.allocate(4096, KEEL_MEMORY_PINNED);
  const Buffer part = buffer.view(page - 2048, 4096);
  const Signal gate = Signal::create();
  buffer.commit(0, buffer.size());
  queue.wait(gate, 1);
  queue.fill(part, 4u);
  stir(queue, kernel("stir"), part, 1);
  queue.copy(part, result, 4096);
  // No work comes between these, but each must wait for the work above.
  for (uint64_t index = 4; index-- > 0;) buffer.decommit(index * page, page);
  EXPECT_REFUSED(queue.fill(part, 4u), INVALID_ARGUMENT, "not committed");
  EXPECT_EQ(pages_used_and_pending(), Pages(4, 4));
  buffer.commit(3 * page, 4);
  EXPECT_EQ(pages_used_and_pending(), Pages(4, 3));
  gate.raise(1);
  queue.finish();
  EXPECT_EQ(std::ranges::count(result.host<uint32_t>(), 13), 1024);
  EXPECT_EQ(pages_used_and_pending(), Pages(1, 0));

  queue.fill(buffer.view(3 * page, 4), 8u);
  EXPECT_TRUE(holds(buffer.view(3 * page, 4), {8}));
  buffer.retain_until(gate, 2);
  buffer.decommit(0, buffer.size());
  EXPECT_EQ(pages_used_and_pending(), Pages(1, 1));
  gate.raise(2);
}

TEST_P(Growable, GraphKeepsPagesOnlyDuringAReplayAndWorksAgainWithNewOnes) {
  const Buffer buffer = reserve(2 * page);
  const Buffer part = buffer.view(page - 2048, 4096);
  const Buffer result = device.allocate(4096, KEEL_MEMORY_PINNED);
  const Kernel stirrer = kernel("stir");
  const Graph graph = queue.capture([&] {
    queue.fill(part, 4u);
    stir(queue, stirrer, part, 1);
    queue.copy(part, result, 4096);
  });
  const Signal gate = Signal::create();
  for (uint64_t round = 1; round <= 3; ++round) {
    EXPECT_REFUSED(queue.replay(graph), INVALID_ARGUMENT, "not committed");
    std::ranges::fill(result.host<uint32_t>(), 0);
    part.commit(0, 4096);
    queue.wait(gate, round);
    queue.replay(graph);
    part.decommit(0, 4096);
    EXPECT_EQ(pages_used_and_pending(), Pages(2, 2));
    gate.raise(round);
    queue.finish();
    EXPECT_EQ(std::ranges::count(result.host<uint32_t>(), 13), 1024);
    EXPECT_EQ(pages_used_and_pending(), Pages(0, 0));
  }
}

// On a device with one VkQueue, the pages are bound on the queue that this wait holds up.
TEST_P(Growable, GrowsAndShrinksWhileAQueueWaitsForAVulkanSemaphore) {
  REQUIRE_DRIVER("vulkan");
  const Foreigner foreigner(device);
  const uint64_t semaphore = foreigner.event();
  const Buffer buffer = reserve(4 * page);
  buffer.commit(0, page);
  const Queue waiting = device.create_queue();
  check(keel_queue_wait_native(waiting.get(), semaphore, 1, nullptr));
  bracket(waiting);
  // If a commit does wait, the test fails and does not hang.
  std::atomic<bool> has_grown = false;
  std::jthread signaller([&] {
    EXPECT_TRUE(eventually([&] { return has_grown.load(); }));
    foreigner.signal_semaphore(semaphore);
    // The validation layer learns of a signal from the host only when the semaphore is read.
    EXPECT_TRUE(foreigner.is_signalled(semaphore));
  });

  buffer.commit(page, page);
  buffer.decommit(0, page);
  EXPECT_TRUE(eventually([&] { return device.pool_statistics().used_bytes == page; }));
  buffer.commit(0, page);
  const Buffer across = buffer.view(page - 4096, 8192);
  queue.fill(across, 7u);
  has_grown = true;
  EXPECT_TRUE(holds(across, Words(2048, 7)));
  waiting.finish();
  signaller.join();

  // Layer 1.3.239 deadlocks in itself if Keel polls while the layer records the host's signal. It
  // goes on after ten seconds, with this message. Any other message still counts.
  const std::regex layers_own_fault("UNASSIGNED-VkSemaphore-state-timeout.*\n( +.*\n)*");
  EXPECT_EQ(std::regex_replace(take_validation_messages(), layers_own_fault, ""), "");
}

TEST_P(Growable, CommitPastThePoolsLimitChangesNothing) {
  const Buffer buffer = reserve(8 * page);
  buffer.commit(page, page);
  const uint64_t limit = device.pool_statistics().held_bytes + 2 * page;
  check(keel_pool_set_limit(device.get(), KEEL_MEMORY_DEVICE, limit));
  EXPECT_REFUSED(buffer.commit(0, 4 * page), OUT_OF_MEMORY, "the pool's limit");
  EXPECT_REFUSED(queue.fill(buffer.view(0, 4), 0u), INVALID_ARGUMENT, "not committed");
  // Each commit needs the pages that the last decommit is still giving back.
  for (const uint64_t first : {2, 4, 6}) {
    EXPECT_EQ(keel_buffer_commit(buffer.get(), first * page, 2 * page), KEEL_OK);
    queue.fill(buffer.view(first * page, 4), 1u);
    buffer.decommit(first * page, 2 * page);
  }
  check(keel_pool_set_limit(device.get(), KEEL_MEMORY_DEVICE, UINT64_MAX));
  queue.finish();
}

TEST_P(Growable, IsCopiedInBulkAndToEveryOtherDevice) {
  const Words words = random_words((2 * page + 4096) / 4);
  const Buffer part = reserve(4 * page).view(page - 2048, 4 * words.size());
  part.commit(0, part.size());
  queue.write(part, words);
  for (const Device& other : instance().devices()) {
    const Queue there = other.create_queue();
    const Buffer copy = other.allocate(part.size());
    there.copy(part, copy, part.size());
    EXPECT_TRUE(same(there.read<uint32_t>(copy), words)) << other.id();
  }
}

// Each thread has every second cell, so they share all pages.
TEST_P(Growable, TwoThreadsThatGrowAndShrinkAtRandomKeepTheirOwnValues) {
  constexpr uint64_t kCells = 24;
  const uint64_t stride = page / 3 / 256 * 256;
  const Buffer buffer = reserve(kCells * stride);
  const auto work = [&](uint32_t side) {
    const Queue own = device.create_queue();
    std::mt19937 choice(side);
    Words values(kCells);  // 0 where a cell is not committed.
    for (uint32_t step = 1; step <= 150; ++step) {
      const uint64_t index = choice() % (kCells / 2) * 2 + side;
      const Buffer cell = buffer.view(index * stride, stride);
      const Buffer end = cell.view(stride - 16, 16);
      if (values[index] != 0) {
        EXPECT_EQ(own.read<uint32_t>(end), Words(4, values[index])) << step;
        own.fill(end, 0u);
        cell.decommit(0, stride);
      } else {
        cell.commit(0, stride);
        own.fill(end, step);
      }
      values[index] = values[index] != 0 ? 0 : step;
    }
    own.finish();
  };
  const std::jthread second(work, 1);
  work(0);
}

}  // namespace
}  // namespace keel::conformance
