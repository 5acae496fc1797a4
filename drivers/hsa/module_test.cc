#include <elf.h>
#include <gmock/gmock.h>

#include <algorithm>
#include <array>

#include "base/failure.h"
#include "drivers/hsa/test_gpu.h"
#include "tests/support/amd_gpu/chip.h"
#include "tests/support/amd_gpu/own_process.h"
#include "tests/support/amd_gpu/statistics.h"

namespace keel::hsa {
namespace {

using testing::AllOf;
using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Property;

auto FailsWith(keel_status_t status, const std::string& text) {
  return testing::Throws<base::Failure>(AllOf(Property(&base::Failure::status, status),
                                              Property(&base::Failure::what, HasSubstr(text))));
}

std::vector<uint32_t> words(const TestMemory& memory, size_t count) {
  return {memory.host().begin(), memory.host().begin() + count};
}

// An older ROCr refuses v6 by its number alone.
void load_version(TestGpu& gpu, const std::string& version) {
  std::string code(test_file(version));
  if (version == "v6" && gpu.info->newest_code_version[0] < 6) --code[EI_ABIVERSION];
  gpu.load_bytes(code);
}

class Versions : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override { load_version(gpu, GetParam()); }

  TestGpu gpu;
  TestQueue& queue = gpu.new_queue();
  const TestMemory out = gpu.allocate(KEEL_MEMORY_PINNED, 1024);
};

TEST_P(Versions, GiveKernelsTheirWorkgroupSize) {
  std::ranges::fill(out.host(), 0);
  Command launch = gpu.launch("mix", {out.address(), 1});
  launch.launch.grid[0] = 5;
  launch.launch.workgroup_size[0] = 24;
  queue.run({launch});
  EXPECT_THAT(words(out, 120), Each(1));
  EXPECT_EQ(out.host()[120], 0u);
}

TEST_P(Versions, PlaceLocalArgumentsAfterStaticAndDynamicLocalMemory) {
  const std::array<keel_driver_argument_t, 3> arguments = {
      {{KEEL_ARGUMENT_BUFFER},
       {.kind = KEEL_ARGUMENT_LOCAL, .size = 3},
       {.kind = KEEL_ARGUMENT_LOCAL, .size = 32}}};
  Command launch = gpu.launch("locals", {out.address(), 0});
  launch.launch.workgroup_size[0] = 1;
  launch.launch.arguments = arguments.data();
  launch.launch.argument_count = arguments.size();
  launch.launch.local_bytes = 101;
  out.host()[0] = 4;
  queue.run({launch});
  EXPECT_THAT(words(out, 3), ElementsAre(20 + 101, 128, 7));
}

TEST_P(Versions, HaveGlobalVariables) {
  const TestMemory table = gpu.variable("table");
  EXPECT_EQ(table.info.size, 16u);
  queue.run({fill(table, 8, 4, std::string_view("\x09\0\0\0", 4)),
             gpu.launch("read_table", {out.address()})});
  EXPECT_THAT(words(out, 4), ElementsAre(3, 1, 9, 1));
  EXPECT_THAT([&] { gpu.variable("set.kd"); }, FailsWith(KEEL_ERROR_NOT_FOUND, "set.kd"));
}

TEST_P(Versions, GetScratchMemoryAndAStack) {
  queue.run({gpu.launch("use_scratch", {out.address(), 4000})});
  EXPECT_EQ(out.host()[63], 68u);
  queue.run({gpu.launch("recurse", {out.address(), 8})});
  EXPECT_THAT(words(out, 64), Each(8 * 9 / 2));
}

TEST_P(Versions, RefuseAServiceThatAKernelNeedsByName) {
  EXPECT_THAT([&] { gpu.kernel("launch_another"); },
              FailsWith(KEEL_ERROR_UNSUPPORTED, "hidden_default_queue"));
}

INSTANTIATE_TEST_SUITE_P(, Versions, testing::Values("v4", "v5", "v6"),
                         [](const auto& test) { return test.param; });

// The layout is that of "Code Object V5 Implicit Arguments" in LLVM's guide.
TEST(Module, FillsTheHiddenArguments) {
  TestGpu gpu;
  const TestMemory out = gpu.allocate(KEEL_MEMORY_PINNED);
  for (const char* version : {"v5", "v6"}) {
    load_version(gpu, version);
    Command launch = gpu.launch("hidden", {out.address()});
    launch.launch.dimensions = 3;
    std::ranges::copy(std::array{2, 3, 4}, launch.launch.grid);
    std::ranges::copy(std::array{5, 6, 7}, launch.launch.workgroup_size);
    gpu.new_queue().run({launch});
    EXPECT_THAT(words(out, 17),
                ElementsAre(2, 3, 4, 5 | 6 << 16, 7, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 3));
  }
}

TEST(Module, RunsCodeWhoseArgumentsArePreloaded) {
  TestGpu gpu;
  const TestMemory out = gpu.allocate(KEEL_MEMORY_PINNED);
  load_version(gpu, "v6");
  const uint64_t before = amd_gpu::read_statistics().preloaded_words;
  gpu.new_queue().run({gpu.launch("set", {out.address(), 6})});
  EXPECT_THAT(words(out, 64), Each(6));
  EXPECT_GE(amd_gpu::read_statistics().preloaded_words - before, 3u);
}

// The simulator checks that they are executable, and flushed.
TEST(Module, KeepsArgumentsInDeviceMemoryOnAnMi300ThatTheHostCanReach) {
  const auto expect = [](bool on_device) {
    TestGpu gpu;
    gpu.new_queue().run({gpu.launch("set", {gpu.allocate(KEEL_MEMORY_DEVICE).address(), 6})});
    EXPECT_EQ(amd_gpu::take_dispatches().at(0).arguments_on_device, on_device);
  };
  amd_gpu::in_own_process({{"KEEL_SIMULATOR", "record=1,large_bar=1"}},
                          [&] { expect(amd_gpu::chip_name() == "gfx942"); });
  amd_gpu::in_own_process({{"KEEL_SIMULATOR", "record=1,large_bar=0"}}, [&] { expect(false); });
  amd_gpu::in_own_process({{"KEEL_SIMULATOR", "record=1"}, {"KEEL_HSA_DEVICE_ARGUMENTS", "0"}},
                          [&] { expect(false); });
}

TEST(Module, RunsUnoptimisedCodeThatListsEveryService) {
  TestGpu gpu;
  const TestMemory out = gpu.allocate(KEEL_MEMORY_PINNED);
  gpu.load("unoptimised");
  gpu.new_queue().run({gpu.launch("set", {out.address(), 6})});
  EXPECT_THAT(words(out, 64), Each(6));
}

TEST(Module, TakesTheStackSizeFromTheEnvironment) {
  amd_gpu::in_own_process({{"KEEL_HSA_STACK_BYTES", "65536"}}, [] {
    TestGpu gpu;
    const TestMemory out = gpu.allocate(KEEL_MEMORY_PINNED);
    gpu.new_queue().run({gpu.launch("recurse", {out.address(), 500})});
    EXPECT_THAT(words(out, 64), Each(500 * 501 / 2));
  });
}

TEST(Module, RefusesDamagedCodeBeforeRocrSeesIt) {
  TestGpu gpu;
  EXPECT_THAT([&] { gpu.load_bytes(std::string(test_file("v5").substr(0, 3000))); },
              FailsWith(KEEL_ERROR_BAD_CODE_OBJECT, ""));
}

TEST(Module, CountsTheWorkgroupsThatFitOnAComputeUnit) {
  TestGpu gpu;
  const auto occupancy = [&](const char* kernel, uint32_t size, uint64_t local_bytes) {
    uint32_t groups = 0;
    require(table().kernel_occupancy(gpu.kernel(kernel), size, local_bytes, &groups));
    return groups;
  };
  // Both chips have 4 SIMDs of 8 waves and 512 registers, 16 barriers and 64 KiB of local memory.
  EXPECT_EQ(occupancy("set", 64, 0), 32u);
  EXPECT_EQ(occupancy("set", 256, 0), 8u);
  EXPECT_EQ(occupancy("set", 64, 20000), 3u);
  EXPECT_EQ(occupancy("many_registers", 256, 0), 3u);
}

}  // namespace
}  // namespace keel::hsa
