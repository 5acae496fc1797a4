// Discovery, the choice of code and the packets, on chips whose code the simulator cannot run.
#include <cstring>

#include "tests/conformance/hsa/gpu.h"

namespace keel::hsa {

base::EmbeddedFiles other_code();

namespace {

using testing::ElementsAre;

constexpr const char* kSource = "kernel void set(global uint* to, uint value) { *to = value; }";

// Sends three launches as one batch, and checks what the GPU finds but for the headers.
std::vector<amd_gpu::DispatchRecord> expect_packets(const Device& device, const Kernel& set) {
  const Queue queue = device.create_queue();
  const Buffer words = device.allocate(4096);
  const Signal gate = Signal::create();
  take_dispatches();
  queue.wait(gate, 1);
  for (int count = 0; count < 3; ++count) queue.launch(set, {2, 3}, {32, 2}, {words, 7u});
  gate.raise(1);
  queue.finish();
  std::vector records = take_dispatches();
  EXPECT_EQ(records.size(), 3u);
  for (const auto& [packet, arguments, on_device, cooperative] : records) {
    EXPECT_THAT(
        (std::array<uint32_t, 7>{packet.setup, packet.workgroup_size_x, packet.workgroup_size_y,
                                 packet.workgroup_size_z, packet.grid_size_x, packet.grid_size_y,
                                 packet.grid_size_z}),
        ElementsAre(2, 32, 2, 1, 64, 6, 1));
    const std::array<uint64_t, 2> expected = {address_of(words.get()), 7};
    EXPECT_TRUE(arguments.size() >= 12 && std::memcmp(arguments.data(), &expected, 12) == 0);
  }
  return records;
}

class Radeon : public testing::TestWithParam<const char*> {
 protected:
  void SetUp() override {
    if (!is_rocr_6_3()) GTEST_SKIP() << "this needs ROCr 6.3";
  }
};

TEST_P(Radeon, IsFoundGetsItsCodeAndIsSentTheRightPackets) {
  in_own_process({{"KEEL_SIMULATOR_CHIP", GetParam()}, {"KEEL_SIMULATOR", "record=1"}}, [] {
    const Device device = gpu();
    const bool gfx12 = chip_name() == "gfx1201";
    EXPECT_EQ(device.text("target"), chip_name());
    EXPECT_EQ(device.number("subgroup_size"), 32u);
    EXPECT_EQ(device.number("max_grid_y"), gfx12 ? UINT16_MAX : UINT32_MAX);
    EXPECT_TRUE(device.has("cooperative_launch"));

    const Kernel set = device.load(other_code().find("usual.bundle")).kernel("set");
    EXPECT_EQ(set.info().subgroup_size, 32u);
    EXPECT_EQ(set.occupancy(64), 16u);
    std::vector<uint32_t> acquires;
    for (const auto& record : expect_packets(device, set)) {
      acquires.push_back(acquire_scope(record));
      EXPECT_FALSE(record.arguments_on_device);
    }
    const uint32_t later = gfx12 ? HSA_FENCE_SCOPE_SYSTEM : HSA_FENCE_SCOPE_AGENT;
    EXPECT_THAT(acquires, ElementsAre(HSA_FENCE_SCOPE_SYSTEM, later, later));

    // 151 registers leave room for 9 waves of 32 on each of two SIMDs, or for 4 of 64.
    const Module narrow = device.load(other_code().find(code_file("other")));
    const Module wide = device.load(other_code().find(code_file("wave64")));
    EXPECT_EQ(narrow.kernel("many_registers").occupancy(64), 9u);
    EXPECT_EQ(wide.kernel("many_registers").occupancy(64), 8u);
    EXPECT_EQ(wide.kernel("set").info().subgroup_size, 64u);
    expect_packets(device, wide.kernel("set"));

    const Queue queue = device.create_queue();
    const Buffer words = device.allocate(256);
    queue.fill(words, 1u);
    launch_cooperatively(queue, launch(set, 2, 32, {words, 2u}));
    queue.finish();
    const std::vector records = take_dispatches();
    ASSERT_EQ(records.size(), 2u) << "a kernel for the fill, and none to set up a barrier";
    EXPECT_TRUE(records[1].on_cooperative_queue);
    if (gfx12) {
      EXPECT_THAT([&] { queue.launch(set, {1, 65536}, 32, {words, 2u}); },
                  FailsWith(KEEL_ERROR_INVALID_ARGUMENT, "at most 65535"));
    }
    if (chip_name() == "gfx1151") {
      expect_packets(device,
                     device.load(compile(kSource, {"gfx11-generic"}).bytes()).kernel("set"));
    }
  });
}

INSTANTIATE_TEST_SUITE_P(, Radeon, testing::Values("gfx1100", "gfx1151", "gfx1201"),
                         [](const auto& test) { return test.param; });

TEST(Mi350, IsFoundGetsItsCodeAndIsSentTheRightPackets) {
  if (!is_rocr_6_3()) GTEST_SKIP() << "this needs ROCr 6.3";
  in_own_process({{"KEEL_SIMULATOR_CHIP", "gfx942"},
                  {"KEEL_SIMULATOR", "record=1"},
                  {"KEEL_HSA_LIBRARY", "tests/conformance/hsa/librocr_7_stand_in.so"},
                  {"KEEL_CLANG", "clang-19"}},
                 [] {
                   const Device device = gpu();
                   EXPECT_EQ(device.text("target"), "gfx950:sramecc+:xnack-");
                   EXPECT_EQ(device.number("max_grid_z"), 65535u);
                   EXPECT_THAT([&] { kernel(device, "set"); },
                               FailsWith(KEEL_ERROR_WRONG_TARGET, "gfx942", "another processor"));
                   EXPECT_THAT([&] { device.load(kSource); },
                               FailsWith(KEEL_ERROR_COMPILE_FAILED, "gfx950 needs clang 20"));

                   const Kernel set =
                       device.load(other_code().find("other.gfx950.hsaco")).kernel("set");
                   for (const auto& record : expect_packets(device, set))
                     EXPECT_TRUE(record.arguments_on_device);
                   // Local memory comes in pieces of 1,280 bytes.
                   EXPECT_EQ(set.occupancy(64, 2561), 17u);

                   const Queue queue = device.create_queue();
                   const Buffer words = device.allocate(1 << 20);
                   queue.timeline().wait(queue.fill(words, 5u));
                   EXPECT_EQ(take_dispatches().size(), 1u) << "a fill is one kernel";
                   EXPECT_THAT(queue.read<uint32_t>(words), Each(5));
                 });
}

}  // namespace
}  // namespace keel::hsa
