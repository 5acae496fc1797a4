// Large sizes, exhaustion and faults.
#include <unistd.h>

#include <array>
#include <thread>

#include "tests/conformance/suite.h"

namespace keel::conformance {
namespace {

constexpr uint64_t kGibibyte = uint64_t{1} << 30;

bool is_large_gpu(const Device& device) {
  const bool simulated = device.text("driver") == "hsa" && access("/dev/kfd", F_OK) != 0;
  return device.text("type") == "discrete" && !simulated &&
         device.number("total_memory") >= 16 * kGibibyte;
}

#define REQUIRE_LARGE_GPU \
  if (!is_large_gpu(device)) GTEST_SKIP() << device.id() << " is not a GPU with 16 GiB"

TEST_P(Conformance, CopiesAndFillsCrossTheOffsetsOfTwoAndFourGibibytes) {
  REQUIRE_LARGE_GPU;
  const uint64_t size =
      std::min(4 * kGibibyte + (1 << 20), device.number("max_allocation")) / 16 * 16;
  const Buffer first = device.allocate(size, KEEL_MEMORY_DEVICE, KEEL_BUFFER_UNPOOLED);
  const Buffer second = device.allocate(size, KEEL_MEMORY_DEVICE, KEEL_BUFFER_UNPOOLED);
  const std::vector<uint64_t> places = {0, 2 * kGibibyte - 64,
                                        std::min(4 * kGibibyte - 64, size - 256), size - 128};
  const auto expect_everywhere = [&](const Buffer& buffer, const auto& word_at) {
    for (const uint64_t place : places) {
      Words expected(32);
      for (size_t index = 0; index < 32; ++index) expected[index] = word_at(place / 4 + index);
      EXPECT_TRUE(holds(buffer.view(place, 128), expected)) << "at " << place;
    }
  };
  queue.fill(first, uint8_t{7});
  expect_everywhere(first, [](uint64_t) { return 0x07070707; });
  queue.fill(first, std::array<uint32_t, 4>{1, 2, 3, 4});
  expect_everywhere(first, [](uint64_t word) { return word % 4 + 1; });
  queue.fill(second, kPoison);
  expect_everywhere(second, [](uint64_t) { return kPoison; });
  for (const uint64_t place : places) {
    Words words(32);
    for (size_t index = 0; index < 32; ++index) words[index] = place / 4 + index;
    queue.write(first, words, place);
  }
  queue.copy(first, second, size);
  expect_everywhere(second, [](uint64_t word) { return word; });
}

// Only where that is plain device memory: SVM would spill over, or hang.
TEST_P(Conformance, ExhaustedDeviceMemoryComesBack) {
  REQUIRE_LARGE_GPU;
  if (device.text("driver") == "opencl")
    GTEST_SKIP() << "OpenCL cannot tell how much memory is free";
  std::vector<Buffer> buffers;
  const auto exhaust = [&] {
    while (buffers.size() * 3 * kGibibyte <= device.number("total_memory"))
      buffers.push_back(device.allocate(3 * kGibibyte));
  };
  EXPECT_REFUSED(exhaust(), OUT_OF_MEMORY, "in use");
  expect_usable();
  buffers.clear();
  device.allocate(7 * kGibibyte / 2);
  device.trim();
}

const Scenario kFault("fault", [](const char* id) {
  const Device device = instance().device(id);
  const Queue queue = device.create_queue();
  const Queue dependent = device.create_queue();
  const Signal gate = Signal::create();
  const Signal promised = Signal::create();
  const Buffer table = device.allocate(8);
  const Buffer out = device.allocate(256);
  queue.write(table, std::array{uint64_t{0x100}});
  queue.wait(gate, 1);
  const uint64_t point = queue.launch(load_kernel(device, "follow"), 1, 64, {out, table, 64u});
  dependent.wait(queue.timeline(), point);
  dependent.signal(promised, 1);
  {
    const std::jthread first(
        [&] { EXPECT_REFUSED(queue.timeline().wait(point), DEVICE_LOST, id); });
    const std::jthread second([&] { EXPECT_REFUSED(promised.wait(1), DEVICE_LOST, id); });
    gate.raise(1);
  }
  EXPECT_REFUSED(device.create_queue(), DEVICE_LOST, id);
});

TEST_P(Conformance, KernelFaultWakesEveryWaiterWithDeviceLost) {
  REQUIRE("fault_containment");
  REQUIRE("device_addresses");
  EXPECT_TRUE(scenario_passes("fault", device));
}

}  // namespace
}  // namespace keel::conformance
