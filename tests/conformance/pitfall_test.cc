// What the OpenCL and Vulkan devices that run on the CPU get wrong unless Keel steps in.
#include <cmath>
#include <csignal>
#include <map>
#include <numeric>

#include "base/text.h"
#include "tests/conformance/suite.h"

namespace keel::conformance {
namespace {

using base::concat;

#define REQUIRE_OPENCL_OR_VULKAN() \
  if (device.text("driver") != "vulkan") REQUIRE_DRIVER("opencl")

#define REQUIRE_CPU() \
  if (device.text("type") != "cpu") GTEST_SKIP() << device.id() << " is not a CPU"

bool is_pocl(const Device& device) {
  return device.text("driver") == "opencl" &&
         device.text("opencl.platform") == "Portable Computing Language";
}

#define REQUIRE_POCL() \
  if (!is_pocl(device)) GTEST_SKIP() << device.id() << " is not PoCL"

Kernel pitfall(const Device& device, const char* name) {
  static auto* const kModules = new std::map<std::string, Module>;
  Module& module = (*kModules)[device.id()];
  if (!module) module = device.load(code().find("pitfalls.bundle"));
  return module.kernel(name);
}

TEST_P(Conformance, LongLoopsRunToTheirEnds) {
  REQUIRE_OPENCL_OR_VULKAN();
  const Kernel sum = pitfall(device, "sum_in_a_long_loop");
  const Buffer ones = upload(Words(70'000, 1));
  const Buffer out = poisoned(3);
  queue.launch(sum, 1, 3, {ones, out, 1u, 70'000u});
  EXPECT_TRUE(holds(out, Words(3, 70'000)));
  queue.launch(sum, 1, 3, {ones, out, 300u, 300u});
  EXPECT_TRUE(holds(out, Words(3, 300 * (300 * 301 / 2))));
  queue.launch(pitfall(device, "count_strides"), 1, 3, {upload(Words{2, 3, 4}), out, 12u});
  EXPECT_TRUE(holds(out, {6006, 6004, 6003}));
}

TEST_P(Conformance, LongLoopsOfGlslRunToTheirEnds) {
  REQUIRE_DRIVER("vulkan");
  uint32_t expected = 1;
  for (uint32_t round = 0; round < 200'000; ++round) expected = expected * 5 + round;
  const Buffer words = upload(Words{200'000, 1});
  queue.launch(device.load(code().find("long_loop.spv")).kernel(), 1, 1, {words});
  EXPECT_TRUE(holds(words, {200'000, expected}));
}

TEST_P(Conformance, BranchThatNoWorkItemTakesReadsNothing) {
  REQUIRE_OPENCL_OR_VULKAN();
  const Kernel read = pitfall(device, "read_if_given");
  const Buffer out = poisoned(8);
  queue.launch(read, 1, 8, {device.allocate(0), out, 0u});
  EXPECT_TRUE(holds(out, Words(8, 5)));
  queue.launch(read, 1, 8, {upload(Words{1, 20}), out, 2u});
  EXPECT_TRUE(holds(out, Words(8, 22)));
}

TEST_P(Conformance, DoublesOfGlslRoundAndConvertAsOnTheHost) {
  REQUIRE_DRIVER("vulkan");
  REQUIRE("float64");
  const std::vector<double> given = {1.5,          2.5,           -1.5,       -0.3,
                                     0x1p30 + 1.5, -0x1p30 - 0.7, 0x1p24 + 1, 0.49999999999999994};
  std::vector<double> values;
  std::vector<double> expected;
  for (const double x : given) {
    values.insert(values.end(), 4, x);
    expected.insert(expected.end(),
                    {std::trunc(x), std::nearbyint(x), std::trunc(x), std::trunc(-x)});
  }
  const Buffer buffer = upload(values);
  queue.launch(device.load(code().find("rounding.spv")).kernel(), 1, 8, {buffer});
  EXPECT_EQ(queue.read<double>(buffer), expected);
}

TEST_P(Conformance, OnLavapipeConditionsNestAsDeepAsItRunsThemRightly) {
  if (device.text("vendor") != "llvmpipe") GTEST_SKIP() << device.id() << " is not lavapipe";
  const auto chain = [&](uint32_t length, const char* between) {
    std::string source = R"(#version 450
        layout(local_size_x = 2) in;
        layout(binding = 0) buffer Words { uint words[]; };
        void choose(uint me, uint given) {)";
    for (uint32_t link = 1; link < length; ++link)
      source += concat("if (given == ", link, ") { words[me] = ", 1000 + link, between);
    return device.load(source + R"(words[me] = 7; }
        void main() {
          if (words[gl_LocalInvocationID.x] != 0)
            choose(gl_LocalInvocationID.x, words[gl_LocalInvocationID.x]);
        })");
  };
  for (const char* between : {"; } else ", "; return; }"}) {
    const Buffer words = upload(Words{78, 500});
    queue.launch(chain(79, between).kernel(), 1, 2, {words});
    EXPECT_TRUE(holds(words, {1078, 7}));
    EXPECT_REFUSED(chain(80, between), UNSUPPORTED, "nests conditions 80 deep");
  }
}

TEST_P(Conformance, OnLavapipeLongRunsOfJumpsAreRightOrRefused) {
  if (device.text("vendor") != "llvmpipe") GTEST_SKIP() << device.id() << " is not lavapipe";
  // Each work-item counts how many of the jumps it passes.
  const auto jumps = [&](uint32_t count, const char* before, const char* jump, const char* after) {
    std::string source = concat(R"(#version 450
        layout(local_size_x = 2) in;
        layout(binding = 0) buffer Words { uint words[]; };
        void main() {
          uint given = words[gl_LocalInvocationID.x], passed = 0;)",
                                before);
    for (uint32_t link = 0; link < count; ++link)
      source += concat("if (given == ", link, ") ", jump, "; passed += given;");
    return device.load(concat(source, after, "words[gl_LocalInvocationID.x] = passed / given; }"));
  };
  const auto expect_right = [&](const Module& module, uint32_t count) {
    const Buffer words = upload(Words{count - 1, 500});
    queue.launch(module.kernel(), 1, 2, {words});
    EXPECT_TRUE(holds(words, {count - 1, count}));
  };
  constexpr const char* kLoop = "for (uint round = 0; round <= given / 1000; ++round) {";
  expect_right(jumps(90, kLoop, "break", "}"), 90);
  expect_right(jumps(90, "for (int round = 0; round < 1; ++round) {", "break", "}"), 90);
  // Lavapipe 26 would learn from the flag that the first of these runs only once.
  expect_right(jumps(90, "bool again = true; while (again) {", "break", "again = false; }"), 90);
  expect_right(jumps(90, "for (;;) {", "break", "if (given == 1000) continue; else break; }"), 90);
  EXPECT_REFUSED(jumps(90, "for (;;) {", "break", "if (given > 7) break; else break; }"),
                 UNSUPPORTED, "nests conditions");
  for (const auto& [before, jump, after] :
       {std::array{"do {", "break", "} while (false);"},
        std::array{"for (;;) {", "break", "break; }"},
        std::array{"switch (given / 1000) { case 0:", "break", "}"},
        std::array{kLoop, "continue", "}"}}) {
    expect_right(jumps(77, before, jump, after), 77);
    EXPECT_REFUSED(jumps(90, before, jump, after), UNSUPPORTED, "nests conditions");
  }
}

TEST_P(Conformance, SubgroupsHaveTheSizeThatIsReported) {
  REQUIRE_DRIVER("vulkan");
  const Kernel count = device.load(code().find("subgroups.spv")).kernel();
  const uint64_t size = count.info().subgroup_size;
  if (size == KEEL_UNKNOWN) GTEST_SKIP() << device.id() << " has subgroups of several sizes";
  EXPECT_EQ(size, device.number("subgroup_size"));
  const Buffer out = poisoned(2);
  queue.launch(count, 1, 128, {out});
  EXPECT_TRUE(holds(out, {static_cast<uint32_t>(size), static_cast<uint32_t>(128 / size)}));
}

TEST_P(Conformance, IntegerDivisionByZeroSpoilsOnlyItsOwnResult) {
  REQUIRE_OPENCL_OR_VULKAN();
  const Buffer out = poisoned(4);
  queue.launch(pitfall(device, "divide"), 1, 4, {out, poisoned(8), 0, -1});
  EXPECT_TRUE(holds(out, {160, 129, 118, 112}));
}

TEST_P(Conformance, BarrierInAReductionKeepsItsPlace) {
  REQUIRE_OPENCL_OR_VULKAN();
  for (const uint32_t count : {20, 1000}) {
    std::vector<float> values(count);
    for (float& value : values) value = std::normal_distribution<float>()(random);
    const Buffer out = poisoned(2);
    queue.launch(pitfall(device, "least_and_greatest"), 1, 64, {upload(values), count, out});
    EXPECT_EQ(queue.read<float>(out),
              (std::vector{std::ranges::min(values), std::ranges::max(values)}));
  }
}

// These two bring work-items to a barrier by different paths, which can hang a GPU.
TEST_P(Conformance, OnACpuWorkItemsTakeTheirOwnBranchesBetweenBarriers) {
  REQUIRE_CPU();
  const Buffer marks = poisoned(8);
  queue.launch(pitfall(device, "mark_between_barriers"), 1, 8, {marks, 3u, 3u});
  EXPECT_TRUE(holds(marks, Words(8, 7)));
}

// OpenCL wants a loop with a barrier to be equally long for all work-items, and NVIDIA's compiler
// relies on that when it unrolls.
TEST_P(Conformance, OnACpuBarriersMayBeInTheSharedRoundsOfUnevenLoops) {
  REQUIRE_CPU();
  constexpr uint32_t kSharedRounds = 3;
  Words totals(8 * 5);
  for (uint32_t item = 0; item < totals.size(); ++item) {
    for (uint32_t round = 0; round < kSharedRounds + item % 8; ++round)
      totals[item] = totals[item] * 3 + (item + std::min(round, kSharedRounds)) % 8;
  }
  const Buffer out = poisoned(totals.size());
  queue.launch(pitfall(device, "rotate_in_uneven_loops"), 5, 8, {out, kSharedRounds});
  EXPECT_TRUE(holds(out, totals));
}

TEST_P(Conformance, LocalScalarIsSharedByTheWorkgroup) {
  REQUIRE_OPENCL_OR_VULKAN();
  const Buffer out = poisoned(8);
  queue.launch(pitfall(device, "pass_on_a_scalar"), 1, 8, {out, 4u});
  EXPECT_TRUE(holds(out, Words(8, 40)));
}

// OpenCL leaves this undefined, but kernels that were written for GPUs rely on it.
TEST_P(Conformance, OnPoclABarrierWaitsOnlyForWorkItemsThatHaveNotReturned) {
  REQUIRE_POCL();
  const Buffer marks = poisoned(8);
  queue.launch(pitfall(device, "mark_between_barriers"), 1, 8, {marks, 8u, 2u});
  Words expected(8, kPoison);
  expected[0] = expected[1] = 3;
  EXPECT_TRUE(holds(marks, expected));
}

TEST_P(Conformance, OnPoclKernelMayHaveAnyNameAlsoInABinary) {
  REQUIRE_POCL();
  const std::string name(3000, 'k');
  const Module built = device.load(concat("kernel void ", name, R"((global uint* out) {
        local uint words[2];
        words[get_local_id(0)] = get_global_id(0);
        barrier(CLK_LOCAL_MEM_FENCE);
        out[get_global_id(0)] = words[1 - get_local_id(0)];
      })"));
  for (const Module& module : {built, device.load(built.binary())}) {
    const Kernel swap = module.kernel(name.c_str());
    EXPECT_EQ(swap.info().local_bytes, 8);
    const Buffer out = poisoned(4);
    queue.launch(swap, 2, 2, {out});
    EXPECT_TRUE(holds(out, {1, 0, 3, 2}));
  }
}

TEST_P(Conformance, OnPoclPrivateMemoryLimitsTheWorkgroup) {
  REQUIRE_POCL();
  const Module module = device.load(R"(
      #define KERNEL(name, count, between)                                        \
        kernel void name(global uint* words) {                                    \
          uint kept[count];                                                       \
          for (uint at = 0; at < count; ++at) kept[at] = at + get_local_id(0);    \
          between;                                                                \
          words[get_local_id(0)] = kept[words[get_local_id(0)]];                  \
        }
      KERNEL(plain, 16384, )
      KERNEL(with_barrier, 16384, barrier(CLK_LOCAL_MEM_FENCE))
      KERNEL(vast, 400000000, ))");
  for (const char* name : {"plain", "with_barrier"}) {
    const Kernel keep = module.kernel(name);
    const auto size = static_cast<uint32_t>(keep.info().max_workgroup_size);
    EXPECT_GE(keep.info().scratch_bytes, 65536);
    const Buffer words = upload(Words(size, 16000));
    queue.launch(keep, 1, size, {words});
    Words expected(size);
    std::iota(expected.begin(), expected.end(), 16000);
    EXPECT_TRUE(holds(words, expected));
    EXPECT_REFUSED(queue.launch(keep, 1, size + 1, {words}), INVALID_ARGUMENT, "private memory");
  }
  EXPECT_REFUSED(module.kernel("vast"), UNSUPPORTED, "bytes of private memory");
}

TEST_P(Conformance, OnPoclRecursionIsRefused) {
  REQUIRE_POCL();
  EXPECT_REFUSED(device.load("uint f(uint n) { return n < 2 ? n : f(n - 1) + f(n - 2); }"
                             "kernel void k(global uint* word) { *word = f(*word); }"),
                 COMPILE_FAILED, "ecursion");
}

TEST_P(Conformance, OnPoclOpenclTwosFeaturesSurviveMending) {
  REQUIRE_POCL();
  if (device.text("driver_version") < "7") GTEST_SKIP() << device.id() << " lacks them";
  const Module module = device.load(R"(
      global uint factors[2] = {1, 100};
      kernel void k(global uint* out, uint rounds) {
        uint total = 0;
        for (uint round = 0; round < rounds; ++round)
          total += work_group_reduce_add((uint)get_local_id(0) * factors[round]);
        if (total == 0) printf("%u\n", rounds);
        out[get_local_id(0)] = total;
      })",
                                    "-cl-std=CL3.0");
  const Buffer out = poisoned(4);
  queue.launch(module.kernel("k"), 1, 4, {out, 2u});
  EXPECT_TRUE(holds(out, Words(4, 606)));
}

// The source differs each time, so that no cache has it.
const Scenario kChildren("children", [](const char* id) {
  std::signal(SIGCHLD, SIG_IGN);
  const std::string text = id;
  const Device device = Instance::create(text.substr(0, text.find(':')).c_str()).device(id);
  const uint32_t word = std::random_device()();
  const Queue queue = device.create_queue();
  const Buffer out = device.allocate(4);
  queue.launch(
      device.load(concat("kernel void k(global uint* out) { *out = ", word, "u; }")).kernel(), 1, 1,
      {out});
  EXPECT_EQ(queue.read<uint32_t>(out)[0], word);
  EXPECT_EQ(std::signal(SIGCHLD, SIG_DFL), SIG_IGN);
});

TEST_P(Conformance, KernelsCompileInAProcessThatIgnoresItsChildren) {
  REQUIRE_DRIVER("opencl");
  EXPECT_TRUE(scenario_passes("children", device));
}

// KEEL_TEST_SPIRV is set for the implementations that are known to take it.
TEST_P(Conformance, SpirvRunsOnOpencl) {
  REQUIRE_DRIVER("opencl");
  if (device.text("opencl.il_version").find("SPIR-V") == std::string_view::npos &&
      !std::getenv("KEEL_TEST_SPIRV"))
    GTEST_SKIP() << device.id() << " takes no SPIR-V";
  const Kernel reverse = device.load(code().find("opencl.spv")).kernel("reverse_and_divide");
  EXPECT_EQ(reverse.parameter(0).kind, KEEL_PARAMETER_BUFFER);
  const Buffer words = upload(Words{10, 20, 30, 40, 50, 60, 70, 80});
  queue.launch(reverse, 1, 8, {words, 10u});
  EXPECT_TRUE(holds(words, {8, 7, 6, 5, 4, 3, 2, 1}));
  queue.launch(reverse, 1, 8, {words, 0u});
  expect_usable();
}

}  // namespace
}  // namespace keel::conformance
