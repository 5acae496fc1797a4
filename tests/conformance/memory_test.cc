// The kinds of buffer, their lifetimes and their pools.
#include <sys/mman.h>
#include <sys/uio.h>

#include <array>
#include <atomic>
#include <bit>
#include <chrono>
#include <cstdlib>
#include <thread>

#include "tests/conformance/suite.h"

namespace keel::conformance {
namespace {

constexpr uint64_t kMebibyte = 1 << 20;

void count_call(void* counter) { ++*static_cast<std::atomic<int>*>(counter); }

Words on_host(const Buffer& buffer) {
  const auto words = buffer.host<uint32_t>();
  return {words.begin(), words.end()};
}

// Whole pages of their own, so that one test's registrations never meet another's.
class Pages {
 public:
  explicit Pages(size_t size)
      : size_(size),
        bytes(static_cast<uint8_t*>(
            mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0))) {}
  ~Pages() {
    EXPECT_TRUE(eventually([&] { return released == registered; }));
    munmap(bytes, size_);
  }

  Buffer register_on(const Device& device, size_t offset, size_t size) {
    Buffer buffer = device.register_memory(bytes + offset, size, count_call, &released);
    ++registered;
    return buffer;
  }

 private:
  size_t size_;

 public:
  uint8_t* const bytes;
  int registered = 0;
  std::atomic<int> released = 0;
};

class Limit {
 public:
  Limit(const Device& device, uint64_t more) : device_(device) {
    device.trim();
    check(keel_pool_set_limit(device.get(), KEEL_MEMORY_DEVICE,
                              device.pool_statistics().held_bytes + more));
  }
  ~Limit() { keel_pool_set_limit(device_.get(), KEEL_MEMORY_DEVICE, UINT64_MAX); }

 private:
  const Device& device_;
};

TEST_P(Conformance, BuffersDescribeThemselves) {
  for (const keel_memory_kind_t kind : {KEEL_MEMORY_DEVICE, KEEL_MEMORY_PINNED}) {
    for (const uint32_t flags : {0u, uint32_t{KEEL_BUFFER_UNPOOLED}}) {
      const Buffer buffer = device.allocate(1001, kind, flags);
      const keel_buffer_info_t whole = buffer.info();
      const keel_buffer_info_t part = buffer.view(10, 500).view(3, 7).info();
      EXPECT_EQ(whole.kind, kind);
      EXPECT_EQ(whole.size, 1001);
      EXPECT_EQ(whole.device, device.get());
      EXPECT_EQ(whole.host_pointer == nullptr, kind == KEEL_MEMORY_DEVICE);
      EXPECT_EQ((whole.device_address | reinterpret_cast<uintptr_t>(whole.host_pointer)) % 256, 0);
      EXPECT_EQ(part.size, 7);
      EXPECT_EQ(part.device_address, whole.device_address ? whole.device_address + 13 : 0);
    }
  }
  EXPECT_EQ(device.allocate(4).info().device_address != 0, device.has("device_addresses"));
}

TEST_P(Conformance, PinnedMemoryAgreesAtASignal) {
  const Words words = random_words(5000);
  const Buffer up = device.allocate(20000, KEEL_MEMORY_PINNED);
  const Buffer down = poisoned(5000, KEEL_MEMORY_PINNED);
  const Buffer middle = device.allocate(20000);
  std::ranges::copy(words, up.host<uint32_t>().begin());
  queue.copy(up, middle, 20000);
  stir(queue, kernel("stir"), middle, 1);
  queue.timeline().wait(queue.copy(middle, down, 20000));
  EXPECT_TRUE(same(on_host(down), stirred(words, {1})));
}

TEST_P(Conformance, KernelsUseHostVisibleMemoryOrRefuseIt) {
  for (const auto& [kind, capability] : {std::pair(KEEL_MEMORY_PINNED, "pinned_in_kernels"),
                                         {KEEL_MEMORY_FINE_GRAINED, "fine_grained_memory"},
                                         {KEEL_MEMORY_MANAGED, "managed_memory"}}) {
    if (!device.has(capability)) {
      EXPECT_REFUSED(stir(queue, kernel("stir"), device.allocate(4, kind), 1), UNSUPPORTED,
                     capability);
      continue;
    }
    const Words words = random_words(3000);
    const Buffer buffer = device.allocate(12000, kind);
    std::ranges::copy(words, buffer.host<uint32_t>().begin());
    queue.timeline().wait(stir(queue, kernel("stir"), buffer, 1));
    EXPECT_TRUE(same(on_host(buffer), stirred(words, {1}))) << capability;
    EXPECT_TRUE(holds(buffer, stirred(words, {1}))) << capability;
  }
}

TEST_P(Conformance, FineGrainedMemoryAgreesWhileAKernelRuns) {
  REQUIRE("fine_grained_memory");
  const Buffer buffer = upload(Words(3), KEEL_MEMORY_FINE_GRAINED);
  const auto words = buffer.host<uint32_t>();
  const uint32_t patience = device.text("type") == "cpu" ? UINT32_MAX : 10'000'000;
  queue.launch(kernel("handshake"), 1, 1, {buffer, patience});
  EXPECT_TRUE(eventually([&] { return std::atomic_ref(words[0]) == 1; }));
  std::atomic_ref(words[1]).store(42);
  queue.finish();
  EXPECT_EQ(words[2], 42);
}

TEST_P(Conformance, RegisteredMemoryIsBorrowedUntilItsWorkIsDone) {
  Pages pages(1 << 16);
  const Words words = random_words(3000);
  std::memcpy(pages.bytes + 256, words.data(), 12000);
  Buffer registered = pages.register_on(device, 256, 12000);
  EXPECT_EQ(registered.info().host_pointer, pages.bytes + 256);
  const Buffer buffer = poisoned(3000);
  const Signal gate = Signal::create();
  queue.wait(gate, 1);
  if (device.has("registered_in_kernels")) {
    stir(queue, kernel("stir"), registered, 1);
  } else {
    EXPECT_REFUSED(stir(queue, kernel("stir"), registered, 1), UNSUPPORTED,
                   "registered_in_kernels");
  }
  queue.copy(registered, buffer, 12000);
  registered = {};
  std::this_thread::sleep_for(std::chrono::milliseconds(20));
  EXPECT_EQ(pages.released, 0);
  gate.raise(1);
  EXPECT_TRUE(holds(buffer, device.has("registered_in_kernels") ? stirred(words, {1}) : words));
}

TEST_P(Conformance, RegistrationsMayOverlapAndBeUnaligned) {
  Pages pages(1 << 17);
  Bytes expected = random_bytes(1 << 17);
  std::ranges::copy(expected, pages.bytes);
  const std::vector<std::pair<size_t, size_t>> ranges = {
      {8192, 16384}, {8192, 16384}, {12291, 999}, {4099, 70001}, {74100, 13}, {0, 1 << 17}};
  std::vector<Buffer> buffers;
  buffers.reserve(ranges.size());
  for (const auto& [offset, size] : ranges)
    buffers.push_back(pages.register_on(device, offset, size));
  for (size_t gone = 0; gone < ranges.size(); buffers[gone++] = {}) {
    for (size_t index = gone; index < ranges.size(); ++index) {
      const auto [offset, size] = ranges[index];
      const Bytes bytes = random_bytes(size);
      const Buffer back = device.allocate(size);
      queue.copy(upload(bytes), buffers[index], size);
      queue.copy(buffers[index], back, size);
      ASSERT_TRUE(same(queue.read<uint8_t>(back), bytes)) << index;
      std::ranges::copy(bytes, expected.begin() + offset);
      ASSERT_TRUE(same(Bytes(pages.bytes, pages.bytes + expected.size()), expected)) << index;
    }
    const std::array<uint64_t, 2> pattern = {random(), uint64_t{random()} << 30};
    queue.timeline().wait(queue.fill(buffers.back(), pattern));
    for (size_t at = 0; at < expected.size(); at += 16) std::memcpy(&expected[at], &pattern, 16);
    ASSERT_TRUE(same(Bytes(pages.bytes, pages.bytes + expected.size()), expected));
  }
}

TEST_P(Conformance, QueuedWorkHoldsItsBuffersAndKernels) {
  const Words words = random_words(4000);
  const Buffer out = poisoned(4000);
  const Signal gate = Signal::create();
  {
    const Buffer source = upload(words);
    queue.wait(gate, 1);
    stir(queue, load_kernel(device, "stir"), source, 1);
    queue.copy(source.view(0, 16000), out, 16000);
  }
  const Queue other = device.create_queue();
  std::vector<Buffer> others(4);
  for (Buffer& buffer : others) other.fill(buffer = device.allocate(16000), kPoison);
  other.finish();
  gate.raise(1);
  EXPECT_TRUE(holds(out, stirred(words, {1})));
}

TEST_P(Conformance, ReleaseReturnsWhileAQueueWaitsForTheHost) {
  Pages pages(1 << 16);
  const Signal gate = Signal::create();
  queue.wait(gate, 1);
  queue.fill(device.allocate(64), 0u);
  std::thread([&] {
    device.allocate(kMebibyte, KEEL_MEMORY_PINNED, KEEL_BUFFER_UNPOOLED);
    device.allocate(kMebibyte, KEEL_MEMORY_DEVICE, KEEL_BUFFER_UNPOOLED);
    pages.register_on(device, 0, 1 << 16);
    load_kernel(device, "stir");
  }).join();
  EXPECT_TRUE(eventually([&] { return pages.released == 1; }));
  gate.raise(1);
  queue.finish();
}

TEST_P(Conformance, MemoryThatCannotBePinnedSpoilsNoLaterAllocation) {
  constexpr size_t kBytes = 1 << 16;
  void* const read_only = mmap(nullptr, kBytes, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  Pages pages(kBytes);
  keel_buffer_t* taken = nullptr;  // By some devices.
  keel_buffer_register(device.get(), read_only, kBytes, nullptr, nullptr, &taken);
  keel_buffer_release(taken);
  for (const keel_memory_kind_t kind : {KEEL_MEMORY_DEVICE, KEEL_MEMORY_PINNED})
    EXPECT_NO_THROW(device.allocate(kMebibyte, kind, KEEL_BUFFER_UNPOOLED)) << kind;
  EXPECT_NO_THROW(pages.register_on(device, 0, kBytes));
  EXPECT_TRUE(eventually([&] { return pages.released == 1; }));
  expect_usable();
}

// Another thread takes a freed buffer's addresses as soon as it can, as malloc might.
TEST_P(Conformance, FreeLeavesAloneWhatAnotherThreadMapsMeanwhile) {
  constexpr size_t kPage = 4096;
  for (int round = 0; round < 9; ++round) {
    const keel_memory_kind_t kind =
        std::array{KEEL_MEMORY_DEVICE, KEEL_MEMORY_PINNED, KEEL_MEMORY_MANAGED}[round % 3];
    if (kind == KEEL_MEMORY_MANAGED && !device.has("managed_memory")) continue;
    Buffer buffer = device.allocate(64 * kMebibyte, kind, KEEL_BUFFER_UNPOOLED);
    const keel_buffer_info_t info = buffer.info();
    const uintptr_t start =
        info.host_pointer ? reinterpret_cast<uintptr_t>(info.host_pointer) : info.device_address;
    if (start == 0) continue;
    void* const wanted = reinterpret_cast<void*>(start / kPage * kPage + kMebibyte);
    std::atomic<bool> is_freed = false;
    void* page = MAP_FAILED;
    std::thread other([&] {
      while (!is_freed) {
        page = mmap(wanted, kPage, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        if (page == wanted) return;
        munmap(std::exchange(page, MAP_FAILED), kPage);
      }
    });
    buffer = {};
    device.trim(kind);
    is_freed = true;
    other.join();
    if (page == MAP_FAILED) continue;
    char byte = 0;
    const iovec to{&byte, 1}, from{page, 1};
    EXPECT_EQ(process_vm_readv(getpid(), &to, 1, &from, 1, 0), 1) << "in round " << round;
    munmap(page, kPage);
  }
}

TEST_P(Conformance, MemoryIsRetainedUntilAPoint) {
  device.trim();
  const uint64_t before = device.pool_statistics().used_bytes;
  const Signal signal = Signal::create();
  device.allocate(kMebibyte).retain_until(signal, 2);
  signal.raise(1);
  EXPECT_EQ(device.pool_statistics().used_bytes, before + kMebibyte);
  signal.raise(2);
  EXPECT_EQ(device.pool_statistics().used_bytes, before);
}

TEST_P(Conformance, PoolReusesMemoryAndTrimsIt) {
  if (std::getenv("KEEL_POOLING")) GTEST_SKIP() << "KEEL_POOLING is set";
  device.trim();
  const keel_pool_statistics_t before = device.pool_statistics();
  for (int round = 0; round < 100; ++round) device.allocate(3 * kMebibyte - round);
  const keel_pool_statistics_t after = device.pool_statistics();
  EXPECT_EQ(after.allocations, before.allocations + 100);
  EXPECT_EQ(after.vendor_allocations, before.vendor_allocations + 1);
  EXPECT_EQ(after.held_bytes, before.held_bytes + 3 * kMebibyte);
  device.trim();
  EXPECT_EQ(device.pool_statistics().held_bytes, before.held_bytes);
}

TEST_P(Conformance, OutOfMemoryHasNoSideEffectAndCachedMemoryIsReclaimed) {
  const Limit limit(device, 8 * kMebibyte);
  std::vector<Buffer> buffers(4);
  for (Buffer& buffer : buffers) buffer = device.allocate(2 * kMebibyte);
  const keel_pool_statistics_t full = device.pool_statistics();
  EXPECT_REFUSED(device.allocate(2 * kMebibyte), OUT_OF_MEMORY, "limit");
  EXPECT_EQ(device.pool_statistics().held_bytes, full.held_bytes);
  for (const Buffer& buffer : buffers) queue.fill(buffer, 0u);
  buffers.clear();
  EXPECT_EQ(device.allocate(7 * kMebibyte).size(), 7 * kMebibyte);
  EXPECT_REFUSED(device.allocate(device.number("total_memory") + 1), OUT_OF_MEMORY, "largest");
  EXPECT_REFUSED(device.allocate(UINT64_MAX), OUT_OF_MEMORY, "largest");
}

// The vendor would say yes, and fail or hang at the first use. So no byte is touched here.
TEST_P(Conformance, LazyOpenclMemoryRunsOutAtAllocation) {
  REQUIRE_DRIVER("opencl");
  if (device.text("type") != "cpu" && device.has("device_addresses"))
    GTEST_SKIP() << "more SVM than is free can hang a GPU: set KEEL_OPENCL_SVM=0";
  const uint64_t size = std::bit_floor(device.number("max_allocation"));
  std::vector<Buffer> buffers;
  const auto exceed_the_total = [&] {
    while (buffers.size() * size <= device.number("total_memory"))
      buffers.push_back(device.allocate(size, KEEL_MEMORY_DEVICE, KEEL_BUFFER_UNPOOLED));
  };
  EXPECT_REFUSED(exceed_the_total(), OUT_OF_MEMORY, device.id());
  buffers.clear();
  device.trim();
  expect_usable();
}

TEST_P(Conformance, OnlyQueueOrderedAllocationReusesMemoryThatIsStillInWork) {
  if (std::getenv("KEEL_POOLING")) GTEST_SKIP() << "KEEL_POOLING is set";
  device.trim();
  const Signal gate = Signal::create();
  const Buffer out = poisoned(50);
  const uint64_t before = device.pool_statistics().vendor_allocations;
  queue.wait(gate, 1);
  Words expected;
  for (uint32_t round = 0; round < 50; ++round) {
    const Buffer scratch = queue.allocate(5 * kMebibyte);
    queue.fill(scratch.view(0, 4), round);
    queue.copy(scratch, out.view(4 * round, 4), 4);
    expected.push_back(round);
  }
  EXPECT_EQ(device.pool_statistics().vendor_allocations, before + 1);
  const Buffer plain = device.allocate(5 * kMebibyte);
  const Buffer elsewhere = device.create_queue().allocate(5 * kMebibyte);
  EXPECT_EQ(device.pool_statistics().vendor_allocations, before + 3);
  gate.raise(1);
  EXPECT_TRUE(holds(out, expected));
}

TEST_P(Conformance, InstancesExchangeBuffers) {
  const Words words = random_words(100);
  const Buffer foreign = Instance::create(std::string(device.text("driver")).c_str())
                             .device(device.id())
                             .allocate(400);
  queue.write(foreign, words);
  stir(queue, kernel("stir"), foreign, 1);
  EXPECT_TRUE(holds(foreign, stirred(words, {1})));
}

}  // namespace
}  // namespace keel::conformance
