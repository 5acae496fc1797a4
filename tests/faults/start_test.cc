// Faults while a driver starts and its device opens. That happens once in a process, so each fault
// gets a child. GoogleTest runs "death tests" first, while this process has no threads to lose.
#include <gtest/gtest.h>
#include <sys/wait.h>
#include <unistd.h>

#include <sstream>

#include "base/text.h"
#include "tests/faults/fault.h"
#include "tests/faults/scenario.h"

namespace keel::faults {
namespace {

// Gives what `body` gives, in a child whose failures are this test's.
std::string in_child(const std::function<std::string()>& body) {
  std::array<int, 2> ends{};
  EXPECT_EQ(pipe(ends.data()), 0);
  std::cout.flush();
  const pid_t child = fork();
  if (child == 0) {
    alarm(2 * kPatience / 1'000'000'000);
    EXPECT_NO_THROW(dprintf(ends[1], "%s", body().c_str()));
    std::cout.flush();
    _exit(testing::Test::HasFailure());
  }
  close(ends[1]);
  std::string text;
  std::array<char, 4096> piece{};
  for (ssize_t size = 0; (size = read(ends[0], piece.data(), piece.size())) > 0;)
    text.append(piece.data(), size);
  close(ends[0]);
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
  return text;
}

struct Opened {
  explicit Opened(const Device& device)
      : device(device),
        queue(device.create_queue()),
        urgent(device.create_queue(0, device.has("queue_priority"))) {}

  const Device device;
  const Queue queue;
  const Queue urgent;
};

// A failed query must not pass for an answer.
std::string describe(const Device& device) {
  std::string text;
  for (uint32_t index = 0; index < keel_device_property_count(device.get()); ++index) {
    const auto property = result_of<keel_property_t>(keel_device_property_at, device.get(), index);
    // PoCL takes the sizes from the memory that is free, and the clock from the processor's state.
    const std::string_view key = property.key;
    const bool varies = key == "free_memory" || key == "total_memory" || key == "max_allocation" ||
                        key == "opencl.clock_mhz";
    text += base::concat(key, '=', property.text, ' ',
                         varies ? uint64_t{property.number != 0} : property.number, '\n');
  }
  return text;
}

// Opens the first device. Gives its properties, or "" if the driver says why one is left out.
std::string open(const Fault& fault, bool& happened) {
  fault.arm();
  try {
    const Opened first(Instance::create().device());
  } catch (const Error& error) {
    if (error.status() != KEEL_ERROR_NOT_FOUND) {
      EXPECT_EQ(error.status(), KEEL_ERROR_OUT_OF_MEMORY) << error.what();
    }
  }
  happened = fault.disarm();
  const Instance instance = Instance::create();
  const keel_driver_info_t driver = instance.drivers().at(0);
  if (happened && *driver.reason) return "";
  EXPECT_EQ(driver.status, KEEL_OK) << driver.reason;
  const Opened opened(instance.device());
  const Buffer word = opened.device.allocate(4, KEEL_MEMORY_PINNED, KEEL_BUFFER_UNPOOLED);
  opened.queue.fill(word, 7u);
  opened.queue.finish(kPatience);
  EXPECT_EQ(word.host<uint32_t>()[0], 7u);
  return describe(opened.device);
}

TEST(StartDeathTest, EachVendorCallAndEachAllocationCanFail) {
  bool happened = false;
  interposer::Counts functions;
  std::istringstream names(in_child([&] {
    open({}, happened);
    return base::join(interposer::take_calls(), " ", [](const auto& entry) { return entry.first; });
  }));
  for (std::string name; names >> name;) functions[name] = 1;
  const std::string expected = in_child([&] { return open({}, happened); });
  ASSERT_NE(expected, "");
  sweep(functions, /*lasting=*/false, [&](const Fault& fault) {
    return in_child([&]() -> std::string {
             if (const std::string found = open(fault, happened); !found.empty()) {
               EXPECT_EQ(found, expected);
             }
             return happened ? "happened" : "";
           }) == "happened";
  });
}

}  // namespace
}  // namespace keel::faults
