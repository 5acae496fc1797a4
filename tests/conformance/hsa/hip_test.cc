// Checks the driver against AMD's HIP runtime, which shares the simulated GPU with it.
#include "tests/conformance/hsa/hip.h"

#include <algorithm>
#include <cstring>
#include <numeric>
#include <set>
#include <thread>

#include "codeobj/codeobj.h"
#include "tests/conformance/hsa/gpu.h"

namespace keel::hsa {
namespace {

using amd_gpu::DispatchRecord;
using bench::Hip;
using Floats = std::vector<float>;
using testing::ElementsAre;

struct Mixed {
  char tag;
  double weight;
  short counts[3];
};

// HIP takes seconds to start, so the tests share it.
const BothRuntimes& both() {
  static const auto* const kBoth = new BothRuntimes;
  return *kBoth;
}

Floats counting(size_t count) {
  Floats values(count);
  std::iota(values.begin(), values.end(), 0.0F);
  return values;
}

Buffer upload(const Floats& values) {
  Buffer buffer = both().device.allocate(4 * values.size());
  both().queue.write(buffer, values);
  both().queue.finish();
  return buffer;
}

codeobj::Kernel describe(std::string_view name) {
  const auto contents = codeobj::read_contents(
      {reinterpret_cast<const uint8_t*>(hip_code().data()), hip_code().size()});
  return *std::ranges::find(contents.kernels, name, &codeobj::Kernel::name);
}

void expect_same_arguments(const codeobj::Kernel& kernel, const DispatchRecord& keel,
                           const DispatchRecord& hip) {
  // Each runtime has its own of these. Without a cooperative launch, no kernel here has the last.
  const std::set<std::string> kOwnAddresses = {"hidden_hostcall_buffer", "hidden_heap_v1",
                                               "hidden_queue_ptr", "hidden_multigrid_sync_arg"};
  std::vector parameters = kernel.parameters;
  parameters.insert(parameters.end(), kernel.hidden_parameters.begin(),
                    kernel.hidden_parameters.end());
  ASSERT_EQ(keel.arguments.size(), hip.arguments.size());
  for (const codeobj::Parameter& parameter : parameters) {
    SCOPED_TRACE(parameter.detail + " at " + std::to_string(*parameter.offset));
    const auto bytes = [&](const DispatchRecord& record) {
      return std::string(reinterpret_cast<const char*>(&record.arguments.at(*parameter.offset)),
                         *parameter.size);
    };
    if (kOwnAddresses.contains(parameter.detail)) {
      EXPECT_NE(bytes(keel), std::string(8, '\0'));
      EXPECT_NE(bytes(hip), std::string(8, '\0'));
    } else if (parameter.detail == "hidden_grid_dims") {
      EXPECT_EQ(bytes(keel)[0], keel.packet.setup);
      EXPECT_EQ(bytes(hip)[0], hip.packet.setup);
    } else {
      EXPECT_EQ(bytes(keel), bytes(hip));
    }
  }
}

// The addresses of the code and the arguments, and the signal, are each runtime's own. The next
// test has the headers.
void expect_same_packet(const Call& call, const DispatchRecord& keel, const DispatchRecord& hip) {
  const auto sizes = [](const hsa_kernel_dispatch_packet_t& it) {
    return std::array<uint32_t, 7>{it.workgroup_size_x,  it.workgroup_size_y, it.workgroup_size_z,
                                   it.grid_size_x,       it.grid_size_y,      it.grid_size_z,
                                   it.group_segment_size};
  };
  const codeobj::Kernel kernel = describe(call.kernel);
  EXPECT_EQ(sizes(keel.packet), sizes(hip.packet));
  EXPECT_EQ(keel.arguments_on_device, hip.arguments_on_device);
  EXPECT_EQ(keel.on_cooperative_queue, hip.on_cooperative_queue);
  // HIP's grids always have three dimensions. OpenCL C can ask, so Keel passes the caller's on.
  EXPECT_EQ(hip.packet.setup, 3);
  EXPECT_EQ(keel.packet.setup, call.dimensions());
  // HIP's 1 KiB for a stack without a bound includes what the kernel is known to need. Keel adds
  // it.
  EXPECT_EQ(keel.packet.private_segment_size,
            hip.packet.private_segment_size + (kernel.dynamic_stack ? *kernel.scratch_bytes : 0));
  expect_same_arguments(kernel, keel, hip);
}

// Runs the call through each runtime, on the same buffer with the same contents, and gives the
// result.
Floats compare(const Call& call, const Buffer& buffer) {
  SCOPED_TRACE(call.kernel);
  const Queue& queue = both().queue;
  const Floats before = queue.read<float>(buffer);
  both().through_hip(call);
  both().finish_hip();
  const DispatchRecord hip = take_dispatches().back();
  const Floats from_hip = queue.read<float>(buffer);
  queue.write(buffer, before);
  both().through_keel(call);
  queue.finish();
  expect_same_packet(call, take_dispatches().back(), hip);
  EXPECT_EQ(queue.read<float>(buffer), from_hip);
  return from_hip;
}

TEST(Hip, SendsTheSamePacketsAndArguments) {
  const Buffer x = upload(counting(360));
  const Buffer y = upload(counting(360));
  EXPECT_EQ(compare({"saxpy", {3, 1, 1}, {128, 1, 1}, {y, x, 2.0F, 360u}}, y)[359], 3 * 359);
  const Mixed mixed{'k', 0.5, {1, 2, 1000}};
  const char offset = 7;
  EXPECT_EQ(compare({"mirror", {1, 2, 2}, {5, 6, 3}, {y, offset, mixed}, 360}, y)[359],
            7 + 2 + 1000);
  EXPECT_EQ(compare({"recurse", {1, 1, 1}, {2, 1, 1}, {y, 10u}}, y)[1], 55);
}

TEST(Hip, HasTheSameHeadersButAtTheEndsOfABatch) {
  const Buffer y = upload(counting(64));
  const float factor = 1;
  const uint32_t count = 64;
  const Call call{"saxpy", {1, 1, 1}, {64, 1, 1}, {y, y, factor, count}};
  const Signal gate = Signal::create();
  take_dispatches();
  both().queue.wait(gate, 1);
  for (int round = 0; round < 3; ++round) both().through_keel(call);
  gate.raise(1);
  both().queue.finish();
  const std::vector keel = take_dispatches();
  for (int round = 0; round < 3; ++round) both().through_hip(call);
  both().finish_hip();
  const uint16_t header = take_dispatches().at(1).packet.header;
  // HIP has these two fences in a barrier packet, which it adds when it is asked to wait.
  const auto at_system_scope = [&](int fence) -> uint16_t {
    return (header & ~(3 << fence)) | HSA_FENCE_SCOPE_SYSTEM << fence;
  };
  EXPECT_EQ(keel.at(0).packet.header, at_system_scope(HSA_PACKET_HEADER_SCACQUIRE_FENCE_SCOPE));
  EXPECT_EQ(keel.at(1).packet.header, header);
  EXPECT_EQ(keel.at(2).packet.header, at_system_scope(HSA_PACKET_HEADER_SCRELEASE_FENCE_SCOPE));
  EXPECT_EQ(both().queue.read<float>(y)[1], 64);
}

TEST(Hip, PrintsTheSameText) {
  const Buffer lengths = upload(Floats(3));
  testing::internal::CaptureStdout();
  const Floats printed = compare({"report", {2, 1, 1}, {70, 1, 1}, {lengths, 140u}}, lengths);
  std::vector<std::string> lines = base::split(testing::internal::GetCapturedStdout(), '\n');
  std::erase(lines, "");
  std::ranges::sort(lines);
  const std::string end = ", -1099511627776, and a format that is too long for one call";
  const std::array<std::string, 3> each = {"  0: first, 0.00" + end, " 50: later, 12.50" + end,
                                           "100: later, 25.00" + end};
  EXPECT_THAT(lines, ElementsAre(each[0], each[0], each[1], each[1], each[2], each[2]));
  EXPECT_EQ(printed[2], each[2].size() + 1);
}

TEST(Hip, KernelsKeepWhatTheyAllocateUntilALaterOneFreesIt) {
  const Queue& queue = both().queue;
  const Buffer blocks = both().device.allocate(8 * 64);
  const Buffer out = upload(Floats(64));
  for (int round = 0; round < 2; ++round) {
    queue.launch(both().device.load(hip_code()).kernel("allocate"), 1, 64, {blocks});
    const std::vector addresses = queue.read<uint64_t>(blocks);
    EXPECT_EQ(std::set(addresses.begin(), addresses.end()).size(), 64u);
    both().through_keel({"release", {1, 1, 1}, {64, 1, 1}, {blocks, out}});
    EXPECT_EQ(queue.read<float>(out), counting(64));
  }
}

TEST(Hip, GridsSynchroniseOnTheQueueThatBothShare) {
  const uint32_t groups =
      both().module.kernel("rotate").occupancy(128) * both().device.number("compute_units");
  Floats expected = counting(128 * groups);
  const Buffer words = upload(expected);
  const uint32_t times = 3;
  Call call{"rotate", {groups, 1, 1}, {128, 1, 1}, {words, times}, 0, true};
  std::ranges::rotate(expected, expected.begin() + 3 * 128);
  EXPECT_EQ(compare(call, words), expected);
  ++call.grid[0];
  EXPECT_THROW(both().through_hip(call), std::runtime_error);
  EXPECT_THAT([&] { both().through_keel(call); },
              FailsWith(KEEL_ERROR_INVALID_ARGUMENT, "cooperative launch of"));
  call = {"rotate", {2, 1, 1}, {128, 1, 1}, {words, times}};
  EXPECT_THAT([&] { both().through_keel(call); },
              FailsWith(KEEL_ERROR_INVALID_ARGUMENT, "KEEL_LAUNCH_COOPERATIVE"));
}

// In the other tests HIP's kernels work on Keel's memory.
TEST(Hip, KeelWorksOnItsMemoryAndItCopiesKeels) {
  const Hip& hip = both().hip;
  const Floats values = counting(32 << 10);
  const size_t size = 4 * values.size();
  const auto copy = [&](void* target, const void* source) {
    hip.check(hip.MemcpyAsync(target, source, size, Hip::kEitherWay, both().stream));
    both().finish_hip();
  };
  std::vector<void*> allocations(2);
  hip.check(hip.Malloc(&allocations[0], size));
  hip.check(hip.HostMalloc(&allocations[1], size, 0));
  int (*allocate_managed)(void**, size_t, unsigned) = nullptr;
  hip.library.bind(allocate_managed, "hipMallocManaged");
  hip.check(allocate_managed(&allocations.emplace_back(), size, 1));
  for (void* memory : allocations) {
    copy(memory, values.data());
    const keel_native_t native{sizeof native, 0, {reinterpret_cast<uint64_t>(memory)}};
    const auto imported =
        result_of<Buffer>(keel_buffer_import, both().device.get(), &native, size, nullptr, nullptr);
    both().through_keel({"saxpy", {128, 1, 1}, {256, 1, 1}, {imported, imported, 1.0F, 32u << 10}});
    EXPECT_EQ(both().queue.read<float>(imported).back(), 2 * values.back());
    Floats result(values.size());
    copy(result.data(), memory);
    EXPECT_EQ(result.back(), 2 * values.back());
  }
  // The gfx90a has no large BAR, so there HIP must not do these two copies with the CPU.
  const Buffer keels = upload(Floats(values.size()));
  hip.check(hip.MemcpyAsync(reinterpret_cast<void*>(address_of(keels.get())), values.data(), size,
                            Hip::kToDevice, both().stream));
  both().finish_hip();
  EXPECT_EQ(both().queue.read<float>(keels), values);
  both().queue.fill(keels, 2.0F);
  both().queue.finish();
  Floats result(values.size());
  copy(result.data(), reinterpret_cast<void*>(address_of(keels.get())));
  EXPECT_THAT(result, Each(2));
}

TEST(Hip, MemoryThatItCannotCopyIsNotLentOnceItIsLoaded) {
  in_own_process({}, [] {
    const auto lend = [](const Buffer& buffer) {
      return [=] { result_of<keel_native_t>(keel_buffer_native, buffer.get()); };
    };
    const Device device = gpu();
    const bool is_gfx90a = chip_name() == "gfx90a";  // It has no large BAR and no growable memory.
    const Buffer early =
        device.allocate(4096, KEEL_MEMORY_DEVICE, is_gfx90a ? 0 : KEEL_BUFFER_GROWABLE);
    const Buffer pinned = device.allocate(4096, KEEL_MEMORY_PINNED);
    EXPECT_NO_THROW(lend(early)());
    ASSERT_TRUE(Hip::find());
    EXPECT_THAT(lend(early), FailsWith(KEEL_ERROR_UNSUPPORTED, "HIP is loaded",
                                       is_gfx90a ? "Load HIP before" : "growable memory"));
    EXPECT_NO_THROW(lend(pinned)());
    EXPECT_NO_THROW(lend(device.allocate(4096, KEEL_MEMORY_DEVICE, KEEL_BUFFER_UNPOOLED))());
  });
}

TEST(Hip, AFailedAssertLosesKeelsDeviceWithItsTextAndHipGoesOn) {
  in_own_process({}, [] {
    const Buffer out = upload(Floats(64));
    both().through_keel({"report", {1, 1, 1}, {2, 1, 1}, {out, 1u}});
    EXPECT_THAT([&] { both().queue.finish(); },
                FailsWith(KEEL_ERROR_DEVICE_LOST, "kernels.hip:", "`index < limit' failed"));
    both().through_hip({"recurse", {1, 1, 1}, {1, 1, 1}, {out, 3u}});
    both().finish_hip();
  });
}

// Else HIP would wait for ever.
TEST(Hip, AMemoryFaultInEitherIsReportedAsHipAloneReportsIt) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const uint64_t address = 0x123000;
  const Call wild{"store_at", {1, 1, 1}, {1, 1, 1}, {address}};
  const auto in_hip = [&] {
    upload(Floats(1));
    both().through_hip(wild);
    both().finish_hip();
  };
  const auto in_keel = [&] {
    both().through_keel(wild);
    std::this_thread::sleep_for(std::chrono::seconds(30));
  };
  EXPECT_DEATH(in_hip(), "Memory access fault by GPU .* 0x123000");
  EXPECT_DEATH(in_keel(), "Memory access fault by GPU .* 0x123000");
}

}  // namespace
}  // namespace keel::hsa
