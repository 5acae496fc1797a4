// The services of AMD's kernels, with kernels that ask for them by hand, so that they run on every
// ROCr and can ask wrongly. hip_test.cc has kernels that use ROCm's device library.
#include <algorithm>
#include <numeric>

#include "tests/conformance/hsa/gpu.h"

namespace keel::hsa {
namespace {

enum : uint64_t { kCallFunction = 1, kPrintf = 2, kDeviceMemory = 3 };

// `words` are the service and its request. Gives the first word of the answer.
uint64_t call_host(const Device& device, std::vector<uint64_t> words, const char* build = "v5") {
  const Queue queue = device.create_queue();
  words.resize(9);
  const Buffer buffer = device.allocate(72);
  queue.write(buffer, words);
  queue.launch(kernel(device, "call_host", build), 1, 1, {buffer});
  return queue.read<uint64_t>(buffer)[0];
}

TEST(Services, AnswerKernelsOfEveryBuild) {
  in_own_process({}, [] {
    const Device device = gpu();
    constexpr uint64_t kWholeMessageOfThreeWords = 3 | 3 << 5;
    testing::internal::CaptureStdout();
    for (const char* build : {"v4", "v5", "unoptimised"}) {
      const uint64_t format = '%' | 'd' << 8 | ' ' << 16;
      EXPECT_EQ(call_host(device, {kPrintf, kWholeMessageOfThreeWords, 0, format, 42}, build), 3u);
    }
    EXPECT_EQ(testing::internal::GetCapturedStdout(), "42 42 42 ");
    const auto add =
        +[](uint64_t* answer, const uint64_t* words) { *answer = words[0] + words[6]; };
    EXPECT_EQ(
        call_host(device, {kCallFunction, reinterpret_cast<uint64_t>(add), 3, 0, 0, 0, 0, 0, 4}),
        7u);
  });
}

TEST(Services, GiveAlignedSlabsAndNullWhenMemoryRunsOut) {
  in_own_process({{"KEEL_SIMULATOR", "memory_mib=64"}}, [] {
    const Device device = gpu();
    const uint64_t slab = call_host(device, {kDeviceMemory, 0, 2 << 20});
    EXPECT_TRUE(slab != 0 && slab % (2 << 20) == 0) << slab;
    const uint64_t most = call_host(device, {kDeviceMemory, 0, 40 << 20});
    EXPECT_EQ(call_host(device, {kDeviceMemory, 0, 40 << 20}), 0u);
    EXPECT_EQ(call_host(device, {kDeviceMemory, 0, UINT64_MAX}), 0u);
    call_host(device, {kDeviceMemory, most});
    EXPECT_NE(call_host(device, {kDeviceMemory, 0, 40 << 20}), 0u);
  });
}

TEST(Services, LoseTheDeviceOverACallThatCannotBeAnswered) {
  const std::pair<std::vector<uint64_t>, const char*> kCalls[] = {
      {{4}, "service 4"},
      {{kDeviceMemory, 0x5000}, "freed 0x5000"},
      {{kPrintf, 77 << 8}, "not begun"}};
  for (const auto& call : kCalls) {
    in_own_process({}, [&] {
      EXPECT_THAT([&] { call_host(gpu(), call.first); },
                  FailsWith(KEEL_ERROR_DEVICE_LOST, call.second));
    });
  }
}

TEST(Services, ThatAreMissingAreNamed) {
  in_own_process({{"KEEL_SIMULATOR", "atomics=0"}}, [] {
    const Device device = gpu();
    EXPECT_THAT([&] { kernel(device, "call_host"); },
                FailsWith(KEEL_ERROR_UNSUPPORTED, "hidden_hostcall_buffer", "PCIe atomics"));
    EXPECT_THAT([&] { call_host(device, {kDeviceMemory, 0, 1}, "unoptimised"); },
                FailsWith(KEEL_ERROR_DEVICE_LOST, "PCIe atomics"));
  });
  in_own_process({}, [] {
    const Device device = gpu();
    const Queue queue = device.create_queue();
    queue.launch(kernel(device, "launch_another", "unoptimised"), 1, 1, {device.allocate(8)});
    EXPECT_THAT([&] { queue.finish(); },
                FailsWith(KEEL_ERROR_DEVICE_LOST, "launching kernels from the device"));
  });
}

TEST(Cooperative, GridsOfSeveralQueuesEachFillTheGpuBetweenOtherWork) {
  in_own_process({}, [] {
    const Device device = gpu();
    const Kernel rotate = kernel(device, "rotate_across_grid");
    const Kernel mix = kernel(device, "mix");
    const uint32_t most = rotate.occupancy(1) * device.number("compute_units");
    std::vector<uint32_t> words(most);
    std::iota(words.begin(), words.end(), 0);
    const std::array queues = {device.create_queue(), device.create_queue()};
    const std::array buffers = {device.allocate(4 * most), device.allocate(4 * most)};
    for (const int side : {0, 1}) queues[side].write(buffers[side], words);
    for (uint32_t round = 0; round < 3; ++round) {
      for (const int side : {0, 1}) {
        launch_cooperatively(queues[side], launch(rotate, most, 1, {buffers[side], most}));
        if (round != 1) queues[side].launch(mix, 1, most, {buffers[side], round});
      }
      std::ranges::rotate(words, words.begin() + 1);
      for (uint32_t& word : words) word = round == 1 ? word : word * 3 + round;
    }
    for (const int side : {0, 1}) EXPECT_EQ(queues[side].read<uint32_t>(buffers[side]), words);

    EXPECT_THAT(
        [&] { launch_cooperatively(queues[0], launch(rotate, most + 1, 1, {buffers[0], most})); },
        FailsWith(KEEL_ERROR_INVALID_ARGUMENT, "cooperative launch of"));
    EXPECT_THAT(
        [&] { queues[0].launch(rotate, 2, 1, {buffers[0], 2u}); },
        FailsWith(KEEL_ERROR_INVALID_ARGUMENT, "rotate_across_grid", "KEEL_LAUNCH_COOPERATIVE"));
    EXPECT_EQ(queues[0].read<uint32_t>(buffers[0]), words);
  });
}

TEST(Cooperative, IsRequiredOfAKernelThatCallsTheHardwaresBarrier) {
  if (chip_name() != "gfx90a") GTEST_SKIP() << "this chip's grids meet in memory";
  in_own_process({}, [] {
    const Device device = gpu();
    const Queue queue = device.create_queue();
    const Kernel rotate = kernel(device, "rotate_across_grid", "unoptimised");
    const Buffer words = device.allocate(8);
    EXPECT_THAT([&] { queue.launch(rotate, 2, 1, {words, 2u}); },
                FailsWith(KEEL_ERROR_INVALID_ARGUMENT, "KEEL_LAUNCH_COOPERATIVE"));
    queue.write(words, std::vector<uint32_t>{5, 6});
    launch_cooperatively(queue, launch(rotate, 2, 1, {words, 2u}));
    EXPECT_THAT(queue.read<uint32_t>(words), testing::ElementsAre(6, 5));
  });
}

TEST(Cooperative, NeedsRocrsQueue) {
  in_own_process({{"KEEL_SIMULATOR", "cooperative=0"}},
                 [] { EXPECT_FALSE(gpu().has("cooperative_launch")); });
}

TEST(Cooperative, DoesNotRunAfterWorkThatFailed) {
  in_own_process({{"KEEL_SIMULATOR", "scratch_mib=0"}}, [] {
    const Device device = gpu();
    const Queue queue = device.create_queue();
    const Kernel set = kernel(device, "set");
    const Kernel hungry = kernel(device, "use_scratch");
    const Buffer words = device.allocate(256, KEEL_MEMORY_PINNED);
    const Signal gate = Signal::create();
    std::ranges::fill(words.host<uint32_t>(), 1);
    queue.wait(gate, 1);
    queue.launch(hungry, 1, 64, {device.allocate(256), 0u});
    launch_cooperatively(queue, launch(set, 1, 64, {words, 2u}));
    gate.raise(1);
    EXPECT_THAT([&] { queue.finish(); }, FailsWith(KEEL_ERROR_OUT_OF_MEMORY, "scratch"));
    EXPECT_THAT(words.host<uint32_t>(), Each(1));
    const Queue other = device.create_queue();
    other.launch(set, 1, 64, {words, 3u});
    EXPECT_THAT(other.read<uint32_t>(words), Each(3));
  });
}

// The first is OpenCL C, and the second LLVM IR.
constexpr const char* kRecursions[] = {
    R"(uint descend(uint depth) {
         volatile uint frame[16];
         frame[depth % 16] = depth;
         return depth == 0 ? 0 : descend(depth - 1) + frame[depth % 16];
       }
       kernel void recurse(global uint* to, uint depth) { *to = descend(depth); })",
    R"(target triple = "amdgcn-amd-amdhsa"
       define internal i32 @descend(i32 %depth) {
         %frame = alloca i32, addrspace(5)
         store volatile i32 %depth, ptr addrspace(5) %frame
         %is_last = icmp eq i32 %depth, 0
         br i1 %is_last, label %last, label %deeper
       last:
         ret i32 0
       deeper:
         %less = sub i32 %depth, 1
         %below = call i32 @descend(i32 %less)
         %own = load volatile i32, ptr addrspace(5) %frame
         %sum = add i32 %below, %own
         ret i32 %sum
       }
       define amdgpu_kernel void @recurse(ptr addrspace(1) %to, i32 %depth) {
         %sum = call i32 @descend(i32 %depth)
         store i32 %sum, ptr addrspace(1) %to
         ret void
       })"};

// Else the simulator would end the process, where hardware overwrites another wave's stack.
TEST(Stack, OfCodeThatKeelCompilesTrapsBeforeItOverflows) {
  for (const char* source : kRecursions) {
    in_own_process({}, [&] {
      const Device device = gpu();
      const Queue queue = device.create_queue();
      const Kernel recurse = device.load(source).kernel("recurse");
      const Buffer sum = device.allocate(4);
      queue.launch(recurse, 1, 1, {sum, 8u});
      EXPECT_EQ(queue.read<uint32_t>(sum)[0], 36u);
      queue.launch(recurse, 1, 1, {sum, 100000u});
      EXPECT_THAT([&] { queue.finish(); },
                  FailsWith(KEEL_ERROR_DEVICE_LOST, "KEEL_HSA_STACK_BYTES"));
    });
  }
}

TEST(Halves, KeepTheSignOfAProductThatIsZero) {
  in_own_process({}, [] {
    const Device device = gpu();
    const Queue queue = device.create_queue();
    const Buffer halves = device.allocate(6);
    queue.write(halves, std::vector<uint16_t>{0xc200, 0xc200, 0xc200});  // -3.
    queue.launch(device
                     .load(R"(#pragma OPENCL EXTENSION cl_khr_fp16 : enable
                   kernel void scale(global half* halves, float factor) {
                     halves[0] = (half)(halves[0] * factor);
                     vstore2(convert_half2(convert_float2(vload2(0, halves + 1)) * factor), 0, halves + 1);
                   })")
                     .kernel("scale"),
                 1, 1, {halves, 0.0f});
    EXPECT_THAT(queue.read<uint16_t>(halves), Each(0x8000));
  });
}

}  // namespace
}  // namespace keel::hsa
