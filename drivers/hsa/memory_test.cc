#include <gmock/gmock.h>

#include <algorithm>
#include <numeric>
#include <random>

#include "drivers/hsa/test_gpu.h"
#include "tests/support/amd_gpu/own_process.h"
#include "tests/support/amd_gpu/statistics.h"

namespace keel::hsa {
namespace {

using amd_gpu::in_own_process;
using amd_gpu::read_statistics;
using testing::ElementsAre;
using testing::HasSubstr;

// Random boxes and fills in device memory, against the same on the host.
void expect_exact_transfers() {
  constexpr uint64_t kSize = 96 << 10;
  TestGpu gpu;
  TestQueue& queue = gpu.new_queue();
  const TestMemory source = gpu.allocate(KEEL_MEMORY_PINNED, kSize);
  const TestMemory result = gpu.allocate(KEEL_MEMORY_PINNED, kSize);
  const TestMemory device = gpu.allocate(KEEL_MEMORY_DEVICE, kSize);
  std::mt19937 random(1);
  std::ranges::generate(source.host(), std::ref(random));
  std::vector<uint8_t> expected(kSize, 'x');
  queue.submit({fill(device, 0, kSize, "x")});
  for (int round = 0; round < 60; ++round) {
    const uint64_t width = 1 + random() % (round % 2 ? 40 : 5000);
    const uint64_t rows = 1 + random() % (round % 2 ? 40 : 4);
    const uint64_t slices = 1 + random() % 3;
    const auto region = [&](const TestMemory& memory) {
      const uint64_t pitch = width + random() % 20;
      return keel_driver_region_t{
          memory.handle, random() % 30000, {pitch, pitch * rows + random() % 20}};
    };
    const keel_driver_region_t from = region(source);
    const keel_driver_region_t to = region(device);
    for (uint64_t z = 0; z < slices; ++z) {
      for (uint64_t y = 0; y < rows; ++y) {
        std::copy_n(&source.host<uint8_t>()[from.offset + z * from.pitch[1] + y * from.pitch[0]],
                    width, &expected[to.offset + z * to.pitch[1] + y * to.pitch[0]]);
      }
    }
    const std::string pattern = std::string("abcdefghijklmnop").substr(0, 1 << round % 5);
    const uint64_t offset = random() % 4000 * pattern.size();
    const uint64_t size = (1 + random() % 1000) * pattern.size();
    for (uint64_t at = 0; at < size; ++at) expected[offset + at] = pattern[at % pattern.size()];
    queue.run({{.type = KEEL_DRIVER_COPY, .copy = {from, to, {width, rows, slices}}},
               fill(device, offset, size, pattern),
               copy(result, device, kSize)});
    ASSERT_TRUE(std::ranges::equal(result.host<uint8_t>(), expected)) << "round " << round;
  }
}

TEST(Transfer, KernelsCopyAndFillAtAnyAlignment) { expect_exact_transfers(); }

TEST(Transfer, DmaDoesTheSameWhereThereAreNoKernels) {
  in_own_process({{"KEEL_HSA_TRANSFER_KERNELS", "0"}}, [] {
    expect_exact_transfers();
    EXPECT_EQ(read_statistics().dispatches, 0u);
  });
}

TEST(Transfer, KernelsStrideOverMoreThanTheirGrid) {
  constexpr uint64_t kSize = 17 << 20;
  TestGpu gpu;
  TestQueue& queue = gpu.new_queue();
  const TestMemory large = gpu.allocate(KEEL_MEMORY_PINNED, kSize);
  queue.run({fill(large, 0, kSize, "a")});
  EXPECT_EQ(std::ranges::count(large.host<uint64_t>(), 0x6161616161616161u), kSize / 8);

  const TestMemory source = gpu.allocate(KEEL_MEMORY_PINNED, 8192);
  std::iota(source.host<uint8_t>().begin(), source.host<uint8_t>().end(), 0);
  // Each slice is one byte. Then each row is, and comes from the same place.
  queue.run({{.type = KEEL_DRIVER_COPY,
              .copy = {{source.handle, 0, {1, 1}}, {large.handle, 0, {2, 2}}, {1, 1, 5000}}},
             {.type = KEEL_DRIVER_COPY,
              .copy = {{source.handle, 7, {0, 0}}, {large.handle, 1, {2, 0}}, {1, 1100000, 1}}}});
  for (uint32_t index = 0; index <= 1100000; ++index) {
    const int expected = (index < 5000 ? index % 256 : 'a') | (index < 1100000 ? 7 : 'a') << 8;
    if (large.host<uint16_t>()[index] != expected) FAIL() << index;
  }
}

constexpr uint64_t kGrowablePage = 2 << 20;

void expect_transfers_across_pages() {
  TestGpu gpu;
  if (!(gpu.info->features & KEEL_DRIVER_GROWABLE_MEMORY)) GTEST_SKIP() << "ROCr is too old";
  constexpr uint64_t kSize = 128 << 10;  // Enough for a DMA engine.
  constexpr uint64_t kStart = 2 * kGrowablePage - kSize / 2 - 4;
  TestQueue& queue = gpu.new_queue();
  const TestMemory source = gpu.allocate(KEEL_MEMORY_PINNED, kSize);
  const TestMemory result = gpu.allocate(KEEL_MEMORY_PINNED, kSize);
  const TestMemory growable = gpu.reserve(uint64_t{1} << 36);
  std::iota(source.host().begin(), source.host().end(), 0);
  require(table().memory_commit(growable.handle, 0, 2 * kGrowablePage));
  require(table().memory_commit(growable.handle, 2 * kGrowablePage, kGrowablePage));
  Command upload = copy(growable, source, kSize);
  Command download = copy(result, growable, kSize);
  upload.copy.target.offset = download.copy.source.offset = kStart;
  queue.run({upload, fill(growable, 2 * kGrowablePage - 20, 40, "a")});
  table().memory_decommit(growable.handle, 0, kGrowablePage);
  queue.run({download});
  std::fill_n(&source.host<char>()[kSize / 2 - 16], 40, 'a');
  EXPECT_TRUE(std::ranges::equal(result.host(), source.host()));
  EXPECT_GE(read_statistics().dma_bytes, 2 * kSize);
}

TEST(GrowableMemory, CopiesAndFillsCrossItsPages) { expect_transfers_across_pages(); }

TEST(GrowableMemory, DmaDoesTheSameWhereThereAreNoKernels) {
  in_own_process({{"KEEL_HSA_TRANSFER_KERNELS", "0"}}, expect_transfers_across_pages);
}

TEST(GrowableMemory, IsFilledFromAPeerByItsOwnGpu) {
  in_own_process({{"KEEL_SIMULATOR", "gpus=2"}}, [] {
    constexpr uint64_t kSize = 64 << 10;  // Enough for the peer's DMA engine to be chosen.
    TestGpu peer(1);
    TestGpu gpu;
    if (!(gpu.info->features & KEEL_DRIVER_GROWABLE_MEMORY)) return;
    const TestMemory source = peer.allocate(KEEL_MEMORY_DEVICE, kSize);
    const TestMemory growable = gpu.reserve(kGrowablePage);
    const TestMemory result = gpu.allocate(KEEL_MEMORY_PINNED, kSize);
    require(table().memory_commit(growable.handle, 0, kGrowablePage));
    peer.new_queue().run({fill(source, 0, kSize, "p")});
    gpu.new_queue().run({copy(growable, source, kSize), copy(result, growable, kSize)});
    EXPECT_EQ(std::ranges::count(result.host<char>(), 'p'), kSize);
  });
}

TEST(GrowableMemory, HoldsOnlyThePagesThatAreCommitted) {
  TestGpu gpu;
  if (!(gpu.info->features & KEEL_DRIVER_GROWABLE_MEMORY)) GTEST_SKIP() << "ROCr is too old";
  const auto free_bytes = [&] {
    uint64_t bytes = 0;
    require(table().device_free_memory(gpu.device, &bytes));
    return bytes;
  };
  const uint64_t too_much = 2 * gpu.info->total_memory;
  keel_driver_memory_t* memory = nullptr;
  keel_driver_memory_info_t info{};
  require(table().memory_reserve(gpu.device, too_much, &memory, &info));
  // ROCr first gives up the memory that it has kept for reuse, so the count starts after this.
  EXPECT_EQ(table().memory_commit(memory, 0, too_much), KEEL_ERROR_OUT_OF_MEMORY);
  const uint64_t before = free_bytes();
  require(table().memory_commit(memory, 0, 3 * kGrowablePage));
  EXPECT_EQ(before - free_bytes(), 3 * kGrowablePage);
  table().memory_decommit(memory, kGrowablePage, kGrowablePage);
  EXPECT_EQ(before - free_bytes(), 2 * kGrowablePage);
  table().memory_destroy(memory);
  EXPECT_EQ(free_bytes(), before);
}

struct Registration {
  Registration(const TestGpu& gpu, void* pointer, uint64_t size)
      : status(table().memory_register(
            gpu.device, pointer, size,
            [](void* self) { ++static_cast<Registration*>(self)->releases; }, this, &memory.handle,
            &memory.info)) {}

  TestMemory memory;
  int releases = 0;
  keel_status_t status;
};

TEST(Memory, RegistersRangesThatOverlapAndUnlocksEach) {
  TestGpu gpu;
  TestQueue& queue = gpu.new_queue();
  alignas(4096) static std::array<char, 5 * 4096> bytes;
  const std::vector<std::pair<uint64_t, uint64_t>> ranges = {
      {0, 4096}, {0, 4096}, {0, 8192}, {0, 20480}, {3, 100}, {4095, 8}, {8191, 9000}};
  const uint64_t before = read_statistics().locked_ranges;
  std::deque<Registration> live;
  for (const auto& [offset, size] : ranges) {
    require(live.emplace_back(gpu, &bytes[offset], size).status);
  }
  for (size_t gone = 0; gone < ranges.size(); ++gone) {
    for (size_t index = gone; index < ranges.size(); ++index) {
      const auto [offset, size] = ranges[index];
      bytes.fill(0);
      queue.run({fill(live[index].memory, 0, size, "keel")});
      EXPECT_EQ(std::string_view(&bytes[offset + size - 8], 8), "keelkeel");
      EXPECT_EQ(std::ranges::count(bytes, 0), bytes.size() - size);
    }
    EXPECT_EQ(live[gone].releases, 0);
    table().memory_destroy(live[gone].memory.handle);
    EXPECT_EQ(live[gone].releases, 1);
  }
  EXPECT_EQ(read_statistics().locked_ranges, before);
}

TEST(Memory, RefusesToRegisterPagesThatAreNotMapped) {
  const TestGpu gpu;
  const Registration wild(gpu, reinterpret_cast<void*>(0x10000), 4096);
  EXPECT_EQ(wild.status, KEEL_ERROR_INVALID_ARGUMENT);
  EXPECT_THAT(table().error_message(), HasSubstr("must be mapped"));
  EXPECT_EQ(wild.releases, 1);
}

struct Import {
  Import(const TestGpu& gpu, uint64_t address, uint64_t offset, uint64_t size) {
    const keel_native_t native{.handles = {address}, .offset = offset};
    status = table().memory_import(gpu.device, &native, size, &memory.handle, &memory.info);
  }
  Import(const Import&) = delete;
  ~Import() {
    if (status == KEEL_OK) table().memory_destroy(memory.handle);
  }

  TestMemory memory;
  keel_status_t status;
};

void expect_import_by_gpu_address_alone() {
  TestGpu gpu;
  // On the stack, it lies above its mapping for the GPU.
  alignas(4096) std::array<char, 8192> bytes{};
  const Registration locked(gpu, bytes.data(), bytes.size());
  require(locked.status);
  {
    const uint64_t address = locked.memory.address();
    EXPECT_EQ(Import(gpu, reinterpret_cast<uint64_t>(bytes.data()), 4096, 8).status,
              KEEL_ERROR_INVALID_ARGUMENT);
    EXPECT_EQ(Import(gpu, address, 4096, 4097).status, KEEL_ERROR_INVALID_ARGUMENT);
    EXPECT_EQ(Import(gpu, address + 4096, -uint64_t{8}, 8).status, KEEL_ERROR_INVALID_ARGUMENT);
    const Import half(gpu, address, 4096, 4096);
    require(half.status);
    EXPECT_EQ(half.memory.info.offset % 256, 0u);
    gpu.new_queue().run({fill(half.memory, half.memory.info.offset, 4, "keel")});
    EXPECT_STREQ(&bytes[4096], "keel");
  }
  table().memory_destroy(locked.memory.handle);
}

TEST(Memory, ImportsLockedMemoryByItsGpuAddressAlone) {
  in_own_process({{"KEEL_SIMULATOR", "svm=0"}}, expect_import_by_gpu_address_alone);
}

TEST(Memory, ImportsLockedMemoryThatOnlyTheKernelDriverKnows) {
  in_own_process({{"KEEL_SIMULATOR", "svm=1"}}, [] {
    TestGpu gpu;
    alignas(4096) static std::array<char, 3 * 4096> bytes;
    const auto address = reinterpret_cast<uint64_t>(&bytes[4096]);
    EXPECT_EQ(Import(gpu, address, 0, 8).status, KEEL_ERROR_INVALID_ARGUMENT);
    const Registration locked(gpu, &bytes[4096], 4096);
    require(locked.status);
    EXPECT_EQ(Import(gpu, address, 8, 4089).status, KEEL_ERROR_INVALID_ARGUMENT);
    EXPECT_EQ(Import(gpu, address - 8, 0, 16).status, KEEL_ERROR_INVALID_ARGUMENT);
    const Import part(gpu, address, 300, 4);
    require(part.status);
    gpu.new_queue().run({fill(part.memory, part.memory.info.offset, 4, "keel")});
    EXPECT_STREQ(&bytes[4096 + 300], "keel");
    table().memory_destroy(locked.memory.handle);
  });
}

TEST(Memory, IsManagedWhereTheKernelDriverCan) {
  in_own_process({{"KEEL_SIMULATOR", "svm=0"}},
                 [] { EXPECT_FALSE(TestGpu().info->features & KEEL_DRIVER_MANAGED_MEMORY); });
  in_own_process({{"KEEL_SIMULATOR", "svm=1,gpus=2"}}, [] {
    std::array gpus = {TestGpu(0), TestGpu(1)};
    const TestMemory managed = gpus[0].allocate(KEEL_MEMORY_MANAGED);
    const TestMemory out = gpus[1].allocate(KEEL_MEMORY_PINNED);
    std::ranges::fill(managed.host(), 2);
    gpus[0].new_queue().run({gpus[0].launch("mix", {managed.address(), 1})});
    gpus[1].new_queue().run({copy(out, managed, 256)});
    EXPECT_EQ(managed.host()[63], 7u);
    EXPECT_EQ(out.host()[63], 7u);
  });
}

TEST(Memory, RunsOutAndRecovers) {
  TestGpu gpu;
  const uint64_t size = gpu.info->total_memory / 4 * 3;
  TestMemory first;
  TestMemory second;
  require(
      table().memory_allocate(gpu.device, KEEL_MEMORY_DEVICE, size, &first.handle, &first.info));
  EXPECT_EQ(
      table().memory_allocate(gpu.device, KEEL_MEMORY_DEVICE, size, &second.handle, &second.info),
      KEEL_ERROR_OUT_OF_MEMORY);
  table().memory_destroy(first.handle);
  EXPECT_NE(gpu.allocate(KEEL_MEMORY_DEVICE, size).address(), 0u);
}

uint32_t reaches(const TestGpu& gpu, const TestGpu& peer) {
  uint32_t answer = 2;
  require(table().device_reaches(gpu.device, peer.device, &answer));
  return answer;
}

TEST(Peers, CopyEveryKindOfEachOthersMemory) {
  in_own_process({{"KEEL_SIMULATOR", "gpus=3"}}, [] {
    std::array gpus = {TestGpu(0), TestGpu(1), TestGpu(2)};
    EXPECT_STRNE(gpus[0].info->physical_id, gpus[1].info->physical_id);
    EXPECT_EQ(reaches(gpus[0], gpus[1]), 1u);
    const std::array queues = {&gpus[0].new_queue(), &gpus[1].new_queue(), &gpus[2].new_queue()};
    uint32_t value = 0;
    for (const uint64_t size : {256, 128 << 10}) {
      for (const auto kind : {KEEL_MEMORY_DEVICE, KEEL_MEMORY_PINNED, KEEL_MEMORY_FINE_GRAINED}) {
        const TestMemory shared = gpus[0].allocate(kind, size);
        // The third visit shows that the second has not taken the first one's access away.
        for (const size_t visitor : {1, 2, 1}) {
          const TestMemory own = gpus[visitor].allocate(KEEL_MEMORY_DEVICE, size);
          const TestMemory out = gpus[visitor].allocate(KEEL_MEMORY_PINNED, size);
          queues[0]->run({gpus[0].launch("set", {shared.address(), ++value})});
          queues[visitor]->run({copy(own, shared, size),
                                gpus[visitor].launch("mix", {own.address(), 1}),
                                copy(shared, own, size), copy(out, shared, size)});
          EXPECT_EQ(out.host()[63], value * 3 + 1);
        }
      }
    }
    const TestMemory out = gpus[1].allocate(KEEL_MEMORY_PINNED);
    queues[1]->run({copy(out, gpus[0].variable("table"), 16)});
    EXPECT_THAT(std::vector(&out.host()[0], &out.host()[4]), ElementsAre(3, 1, 4, 1));
  });
}

TEST(Peers, KeepTheirAccessWhenAnImportIsMappedForAnother) {
  in_own_process({{"KEEL_SIMULATOR", "gpus=3"}}, [] {
    std::array gpus = {TestGpu(0), TestGpu(1), TestGpu(2)};
    const TestMemory whole = gpus[0].allocate(KEEL_MEMORY_DEVICE, 4 << 20);
    const Import part(gpus[0], whole.address(), 0, 256);
    require(part.status);
    gpus[0].new_queue().run({fill(whole, 0, 256, "\1")});
    for (const size_t visitor : {1, 2, 1}) {
      const TestMemory out = gpus[visitor].allocate(KEEL_MEMORY_PINNED);
      gpus[visitor].new_queue().run({copy(out, visitor == 1 ? whole : part.memory, 256)});
      EXPECT_EQ(out.host()[63], 0x01010101u);
    }
  });
}

TEST(Peers, ImportEachOthersMemory) {
  in_own_process({{"KEEL_SIMULATOR", "gpus=2"}}, [] {
    std::array gpus = {TestGpu(0), TestGpu(1)};
    const TestMemory words = gpus[0].allocate(KEEL_MEMORY_DEVICE);
    const TestMemory out = gpus[0].allocate(KEEL_MEMORY_PINNED);
    require(Import(gpus[1], words.address(), 0, 256).status);
    gpus[1].new_queue().run({gpus[1].launch("set", {words.address(), 4})});
    gpus[0].new_queue().run({copy(out, words, 256)});
    EXPECT_EQ(out.host()[63], 4u);
  });
}

TEST(Peers, DoNotReachEachOtherWithoutALink) {
  in_own_process({{"KEEL_SIMULATOR", "gpus=2,peers=0"}},
                 [] { EXPECT_EQ(reaches(TestGpu(0), TestGpu(1)), 0u); });
}

}  // namespace
}  // namespace keel::hsa
