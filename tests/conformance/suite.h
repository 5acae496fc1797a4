// The fixture of the conformance suite, whose tests run once on every device that is found.
#pragma once

#include <gtest/gtest.h>

#include <algorithm>
#include <cstring>
#include <functional>
#include <random>
#include <string>
#include <vector>

#include "base/embedded_files.h"
#include "keel/keel.hpp"

namespace keel::conformance {

using Words = std::vector<uint32_t>;
using Bytes = std::vector<uint8_t>;

constexpr uint32_t kPoison = 0xdeadbeef;
constexpr uint64_t kMillisecond = 1'000'000;
// Long enough for a loaded machine. Only a broken build waits this long.
constexpr uint64_t kPatience = 60'000 * kMillisecond;

base::EmbeddedFiles code();
const Instance& instance();

// The file STEM.bundle. Those have code for one AMD GPU, so for any other this compiles the source.
std::string_view bundle_for(const Device& device, const std::string& stem);
// The code that holds one of the kernels of kernels.cl, in this device's own format.
std::string_view code_for(const Device& device, const std::string& name);
Kernel load_kernel(const Device& device, const std::string& name);

// One launch of the kernel `stir` over a whole buffer, and what it does to a word.
uint64_t stir(const Queue& queue, const Kernel& kernel, const Buffer& words, uint32_t value);
Words stirred(Words words, std::initializer_list<uint32_t> values);
// Checks that the device works, on a new queue.
void run_a_kernel(const Device& device);

inline uint32_t groups(uint64_t count, uint32_t size = 64) { return (count + size - 1) / size; }

// Asks until it is true, or patience has run out.
bool eventually(const std::function<bool()>& condition);

// An empty bracket: the vendor then has all earlier work, and the point covers the stream's own.
inline uint64_t bracket(const Queue& queue) {
  result_of<keel_native_t>(keel_queue_begin_native, queue.get(), kPatience);
  return result_of<uint64_t>(keel_queue_end_native, queue.get());
}

// Whether a call that gives a status, or throws a keel::Error, fails so and names `cause`.
testing::AssertionResult refused(const std::function<keel_status_t()>& call, keel_status_t status,
                                 std::string_view cause);

keel_status_t status_of(auto&& call) {
  if constexpr (std::is_same_v<decltype(call()), keel_status_t>) {
    return call();
  } else {
    call();
    return KEEL_OK;
  }
}

#define EXPECT_REFUSED(call, status, cause) \
  EXPECT_TRUE(refused([&] { return status_of([&] { return call; }); }, KEEL_ERROR_##status, cause))

#define REQUIRE(capability) \
  if (!device.has(capability)) GTEST_SKIP() << device.id() << " lacks \"" << (capability) << '"'

#define REQUIRE_DRIVER(name)           \
  if (device.text("driver") != (name)) \
  GTEST_SKIP() << device.id() << " lacks the formats of " << (name)

// Names the first difference, where GoogleTest would print the first few elements.
testing::AssertionResult same_bytes(const void* actual, size_t actual_size, const void* expected,
                                    size_t expected_size);

template <typename T>
testing::AssertionResult same(const std::vector<T>& actual, const std::vector<T>& expected) {
  return same_bytes(actual.data(), actual.size() * sizeof(T), expected.data(),
                    expected.size() * sizeof(T));
}

// What the Vulkan validation layers have said since the last call.
std::string take_validation_messages();

class Conformance : public testing::TestWithParam<std::string> {
 protected:
  void TearDown() override;

  Kernel kernel(const std::string& name) const;
  Words random_words(size_t count);
  Bytes random_bytes(size_t count);
  Buffer poisoned(size_t words, keel_memory_kind_t kind = KEEL_MEMORY_DEVICE) const;

  template <typename T>
  Buffer upload(const std::vector<T>& items, keel_memory_kind_t kind = KEEL_MEMORY_DEVICE) const {
    Buffer buffer = device.allocate(items.size() * sizeof(T), kind);
    queue.write(buffer, items);
    return buffer;
  }

  testing::AssertionResult holds(const Buffer& buffer, const Words& expected) const {
    return same(queue.read<uint32_t>(buffer), expected);
  }

  // Checks that `queue` still runs a kernel.
  void expect_usable();

  const Device device = instance().device(GetParam().substr(0, GetParam().find('/')).c_str());
  const Queue queue = device.create_queue();
  std::mt19937 random{1};
};

// Runs once for each way in which OpenCL C reaches the device: from a "bundle" that was compiled
// ahead, from "source", and on CUDA through "nvrtc". The parameter is such as "cuda:0/bundle".
class Portable : public Conformance {
 protected:
  void SetUp() override;

  // `file` is the stem of a file in kernels/.
  Kernel kernel(const std::string& name, const std::string& file = "kernels") const;
  // Null if it is left out because a vendor's OpenCL lacks a feature.
  Kernel optional_kernel(const std::string& name, const std::string& file) const;
  // Runs one workgroup of a kernel that checks itself, and gives the line of its first failure, or
  // 0. The kernel takes a word for that line, a zero, and then `more`.
  uint32_t failed_line(const Kernel& checks, const std::vector<Argument>& more = {},
                       uint32_t size = 1) const;
  std::string route() const { return GetParam().substr(GetParam().find('/') + 1); }
};

// Likewise, for tests of the compiler alone, which need not be repeated for each mode of the
// runtime.
class Language : public Portable {};

// Likewise, and also with the kernels that were written or compiled for the device alone: "own".
class Reference : public Portable {};

// For devices that have growable buffers.
class Growable : public Conformance {
 protected:
  using Pages = std::pair<uint64_t, uint64_t>;

  void SetUp() override;
  void TearDown() override;

  Buffer reserve(uint64_t size) const {
    return device.allocate(size, KEEL_MEMORY_DEVICE, KEEL_BUFFER_GROWABLE);
  }
  // Once all that can be freed has been.
  Pages pages_used_and_pending() const {
    device.trim();
    const keel_pool_statistics_t now = device.pool_statistics();
    return {now.used_bytes / page, now.pending_bytes / page};
  }

  uint64_t page = 0;
};

inline Instance instance_for(const char* id) {
  const std::string text = id;
  return Instance::create(text.substr(0, text.find(':')).c_str());
}

// A test that needs a process of its own. `body` runs there, before Keel has started.
struct Scenario {
  Scenario(const char* name, void (*body)(const char* device_id));
};
testing::AssertionResult scenario_passes(const char* name, const Device& device);

}  // namespace keel::conformance
