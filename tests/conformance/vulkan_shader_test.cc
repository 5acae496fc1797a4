// What the Vulkan driver enables for shaders, and how it changes them.
#include <bit>
#include <cmath>
#include <limits>

#include "tests/conformance/suite.h"

namespace keel::conformance {
namespace {

// Whether a property that is a list of words has this one.
bool lists(const Device& device, const char* key, const std::string& word) {
  return (' ' + std::string(device.text(key)) + ' ').find(' ' + word + ' ') != std::string::npos;
}

Kernel from_opencl(const Device& device, const char* name) {
  return device.load(code().find("vulkan_edits.bundle")).kernel(name);
}

constexpr uint32_t kLargeWords = 1020;
using Large = std::array<uint32_t, kLargeWords>;

Large large_from(uint32_t seed) {
  Large large{};
  for (uint32_t index = 0; index < kLargeWords; ++index) large[index] = seed * 7919 + index * index;
  return large;
}

// What the kernel `most_arguments` does, given large_from(seed) and `seed` as its last argument.
void apply_large(Words& words, uint32_t seed) {
  const Large large = large_from(seed);
  words = {words[0] * 3 + large[0] + 200, words[1] * 3 + large[500] + 60'000,
           words[2] * 3 + large[1019] + seed};
}

// A macro, since a launch points to the temporaries that hold its arguments.
#define LARGE_LAUNCH(seed) \
  launch(most, 1, 1, {out, uint8_t{200}, uint16_t{60'000}, large_from(seed), seed})

TEST_P(Conformance, OnVulkanEachLaunchKeepsItsOwnLargeArguments) {
  REQUIRE_DRIVER("vulkan");
  const Kernel most = from_opencl(device, "most_arguments");
  Words expected = random_words(3);
  const Buffer out = upload(expected);
  const Signal gate = Signal::create();
  queue.wait(gate, 1);
  for (uint32_t seed = 0; seed < 300; ++seed) {
    queue.enqueue(LARGE_LAUNCH(seed));
    apply_large(expected, seed);
    if (seed % 100 != 0) continue;
    stir(queue, kernel("stir"), out, seed);
    expected = stirred(expected, {seed});
  }
  gate.raise(1);
  EXPECT_TRUE(holds(out, expected));

  const Graph graph = device.create_graph();
  graph.add(LARGE_LAUNCH(2u));
  graph.add(LARGE_LAUNCH(1u), {0});
  for (uint32_t seed = 10; seed < 14; ++seed) {
    graph.update(1, LARGE_LAUNCH(seed));
    queue.replay(graph);
    queue.enqueue(LARGE_LAUNCH(3u));
    queue.replay(graph);
    for (const uint32_t used : {2u, seed, 3u, 2u, seed}) apply_large(expected, used);
  }
  EXPECT_TRUE(holds(out, expected));
}

TEST_P(Conformance, OnVulkanGlslMayHaveMorePushConstantsThanTheDevice) {
  REQUIRE_DRIVER("vulkan");
  std::array<uint32_t, 250> words{};
  std::ranges::copy(random_words(words.size()), words.begin());
  const Words factors = random_words(words.size());
  Words expected;
  for (size_t index = 0; index < words.size(); ++index)
    expected.push_back(words[index] * factors[index] + 5 + 70);
  const Buffer out = poisoned(words.size());
  queue.launch(device.load(code().find("large_values.spv")).kernel(), 1, 250,
               {out, upload(Words{5}), upload(factors), words, 70u});
  EXPECT_TRUE(holds(out, expected));
}

TEST_P(Conformance, OnVulkanArgumentsBeyondTheLimitAreRefused) {
  REQUIRE_DRIVER("vulkan");
  const Module module = device.load(code().find("vulkan_edits.bundle"));
  EXPECT_REFUSED(
      module.kernel("too_many_arguments"), UNSUPPORTED,
      "too_many_arguments takes 4112 bytes of arguments, and on Vulkan the limit is 4096");
  const Buffer words = upload(std::vector<uint64_t>{6});
  queue.launch(module.kernel("any_bit"), 1, 1, {words});
  EXPECT_TRUE(holds(words, {1, 0}));
}

TEST_P(Conformance, OnVulkanOpenclKeepsTheSpecialValuesThatTheDeviceCan) {
  REQUIRE_DRIVER("vulkan");
  REQUIRE("float64");
  const auto check = [&]<typename T>(const char* name, T least) {
    const std::string width = std::to_string(8 * sizeof(T));
    const Buffer buffer =
        upload(std::vector<T>{std::numeric_limits<T>::infinity(), 0, -T{0}, least, 0});
    queue.launch(from_opencl(device, name), 1, 1, {buffer});
    const std::vector<T> results = queue.read<T>(buffer);
    ASSERT_TRUE(lists(device, "vulkan.float_controls", "SignedZeroInfNanPreserve" + width));
    EXPECT_TRUE(std::isnan(results[0])) << name;
    EXPECT_TRUE(results[1] == 0 && std::signbit(results[1])) << name;
    EXPECT_TRUE(results[2] == 0 && !std::signbit(results[2])) << name;
    EXPECT_TRUE(std::isnan(results[4])) << name;
    if (lists(device, "vulkan.float_controls", "DenormPreserve" + width)) {
      EXPECT_EQ(results[3], 3 * least) << name;
    }
  };
  check("special_float", std::numeric_limits<float>::denorm_min());
  check("special_double", std::numeric_limits<double>::denorm_min());
}

TEST_P(Conformance, OnVulkanWorkgroupsOfOpenclAreSplitIntoFullSubgroups) {
  REQUIRE_DRIVER("vulkan");
  const Kernel rows = device.load(code().find("subgroup_rows.spv")).kernel();
  const uint64_t subgroup = rows.info().subgroup_size;
  if (subgroup == KEEL_UNKNOWN) GTEST_SKIP() << device.id() << " has subgroups of several sizes";
  const uint32_t fuses = device.text("vendor") == "NVIDIA";
  for (const auto [x, y, z] :
       {std::array<uint32_t, 3>{64, 2, 1}, {4, 4, 4}, {3, 5, 3}, {70, 1, 1}}) {
    Words expected;
    for (uint32_t item = 0; item < 8 * x * y * z; ++item) {
      const std::array id = {item % x, item / (2 * x) % y, item / (4 * x * y) % z};
      const uint32_t place = (id[2] * y + id[1]) * x + id[0];
      const auto members =
          static_cast<uint32_t>(std::min(subgroup, x * y * z - place / subgroup * subgroup));
      expected.insert(expected.end(), {(id[2] * 100 + id[1]) * 100 + id[0], place, members, fuses});
    }
    const Buffer out = poisoned(expected.size());
    queue.launch(rows, {2, 2, 2}, {x, y, z}, {out});
    EXPECT_EQ(queue.read<uint32_t>(out), expected) << x << " x " << y << " x " << z;
  }
}

TEST_P(Conformance, OnVulkanWidenedIntegersCompareRightly) {
  REQUIRE_DRIVER("vulkan");
  const Buffer longs = upload(std::vector<uint64_t>{0, 1, uint64_t{1} << 40});
  queue.launch(from_opencl(device, "any_bit"), 1, 3, {longs});
  EXPECT_EQ(queue.read<uint64_t>(longs), (std::vector<uint64_t>{0, 1, 1}));
  const Buffer words = upload(Words{0, 0, ~0u, 9, 1, 1, 0, 9, 3, 1, 0x7fffffff, 9});
  queue.launch(device.load(code().find("widened_counts.spv")).kernel(), 3, 1, {words});
  EXPECT_EQ(queue.read<uint32_t>(words), (Words{0, 1, 0, 0, 1, 1, 1, 0, 1, 0, 1, 0}));
}

TEST_P(Conformance, OnVulkanShaderReadsTheClock) {
  REQUIRE_DRIVER("vulkan");
  if (!lists(device, "vulkan.enabled_extensions", "VK_KHR_shader_clock"))
    GTEST_SKIP() << device.id() << " has no clock for shaders";
  const Buffer out = poisoned(2);
  queue.launch(device.load(code().find("clock.spv")).kernel(), 1, 1, {out});
  EXPECT_NE(queue.read<uint32_t>(out), Words(2, kPoison));
}

TEST_P(Conformance, OnVulkanMissingCapabilityIsRefusedByName) {
  REQUIRE_DRIVER("vulkan");
  // A shader's first instruction declares a capability.
  const auto declaring = [&](uint32_t capability) {
    std::string shader(code().find("stir.spv"));
    std::memcpy(&shader[6 * sizeof(uint32_t)], &capability, sizeof(capability));
    return device.load(shader);
  };
  EXPECT_REFUSED(declaring(2), UNSUPPORTED, "capability Geometry,");
  EXPECT_REFUSED(declaring(99'999), UNSUPPORTED, "capability 99999,");
  if (lists(device, "vulkan.enabled_extensions", "VK_NV_cooperative_matrix")) return;
  EXPECT_REFUSED(device.load(code().find("matrix_product.spv")), UNSUPPORTED,
                 "CooperativeMatrixNV, which this device lacks");
}

TEST_P(Conformance, OnVulkanCooperativeMatricesMultiply) {
  REQUIRE_DRIVER("vulkan");
  if (!lists(device, "vulkan.enabled_extensions", "VK_NV_cooperative_matrix"))
    GTEST_SKIP() << device.id() << " lacks VK_NV_cooperative_matrix";
  constexpr uint32_t kSize = 64;
  // The halves from 0 to 4, whose products and sums are exact.
  constexpr std::array<uint16_t, 5> kHalves = {0, 0x3c00, 0x4000, 0x4200, 0x4400};
  const Words left = random_words(kSize * kSize);
  const Words right = random_words(kSize * kSize);
  const auto as_halves = [&](const Words& words) {
    std::vector<uint16_t> halves;
    for (const uint32_t word : words) halves.push_back(kHalves[word % 5]);
    return upload(halves);
  };
  std::vector<float> expected(kSize * kSize);
  for (uint32_t place = 0; place < expected.size(); ++place) {
    for (uint32_t at = 0; at < kSize; ++at)
      expected[place] +=
          left[place / kSize * kSize + at] % 5 * (right[at * kSize + place % kSize] % 5);
  }
  const Buffer product = poisoned(expected.size());
  queue.launch(device.load(code().find("matrix_product.spv")).kernel(), {kSize / 16, kSize / 16},
               32, {as_halves(left), as_halves(right), product, kSize});
  EXPECT_TRUE(same(queue.read<float>(product), expected));
}

}  // namespace
}  // namespace keel::conformance
