// KEEL_DEBUG's reports.
#include <array>

#include "tests/conformance/suite.h"
#include "tests/support/scoped_variable.h"

namespace keel::conformance {
namespace {

const Scenario kMisuse("misuse", [](const char* id) {
  const Device device = instance().device(id);
  const Queue queue = device.create_queue();
  keel_set_label(queue.get(), "main");
  const auto overrun = [&](const char* label) {
    const Buffer buffer = device.allocate(400);
    keel_set_label(buffer.get(), label);
    // A Vulkan binding ends with its range, so this goes by address.
    queue.launch(device.load(bundle_for(device, "services")).kernel("store_below"), 1, 101,
                 {buffer, 101u});
    queue.finish();
  };
  overrun("short");
  device.trim();

  const uint64_t blocks = device.pool_statistics().vendor_allocations;
  const std::array unpooled = {device.allocate(4, KEEL_MEMORY_DEVICE, KEEL_BUFFER_UNPOOLED),
                               device.allocate(4, KEEL_MEMORY_DEVICE, KEEL_BUFFER_UNPOOLED)};
  EXPECT_EQ(device.pool_statistics().vendor_allocations, blocks + unpooled.size());

  keel_buffer_t* stale = nullptr;
  {
    const Buffer buffer = device.allocate(4);
    keel_set_label(stale = buffer.get(), "old");
  }
  EXPECT_REFUSED(keel_queue_write(queue.get(), stale, 0, "", 0), INVALID_ARGUMENT, "was released");

  const auto bundle = code().find("services.bundle");
  const keel_code_object_desc_t desc{
      .struct_size = sizeof(desc), .bytes = bundle.data(), .size = bundle.size()};
  keel_code_object_t* object = nullptr;
  check(keel_code_object_open(&desc, &object));
  keel_set_label(object, "inspected");
  keel_code_object_release(object);
  EXPECT_EQ(keel_code_object_image_count(object), 0);

  const Queue other = device.create_queue();
  const Signal gate = Signal::create();
  keel_set_label(gate.get(), "gate");
  keel_signal_retain(gate.get());
  queue.wait(other.timeline(), other.wait(gate, 5));
  queue.wait(gate, 0);
  if (device.get() == instance().devices()[0].get()) {
    EXPECT_REFUSED(queue.finish(2500 * kMillisecond), TIMEOUT, "");
  }
  gate.raise(5);
  overrun("last");
});

TEST_P(Conformance, DebugModeReportsOverrunsStaleHandlesStallsAndLeaks) {
  REQUIRE("device_addresses");
  const ScopedVariable debug("KEEL_DEBUG", "1");
  testing::internal::CaptureStderr();
  const testing::AssertionResult passed = scenario_passes("misuse", device);
  const std::string report = testing::internal::GetCapturedStderr();
  EXPECT_TRUE(passed);
  std::vector<std::string> expected = {
      "\"short\" on " + std::string(device.id()) +
          " has 400 bytes, and something wrote to byte 400",
      "\"last\" on " + std::string(device.id()) + " has 400 bytes",
      "\"old\" is used after its last release", "\"inspected\" is used after its last release",
      "handles that were never released: 2\n  instance #1\n  signal #"};
  if (device.get() == instance().devices()[0].get()) {
    expected.insert(expected.end(), {"waiting for 3 on the timeline of ", "\"main\" on ",
                                     "waits for 1 on the timeline of queue #",
                                     "\"gate\", which is at 0 and which no queue"});
  }
  for (const std::string& part : expected)
    EXPECT_NE(report.find(part), std::string::npos) << part << "\nis not in\n" << report;
}

}  // namespace
}  // namespace keel::conformance
