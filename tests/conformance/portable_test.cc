// One OpenCL C source means the same on every device.
#include <cmath>
#include <limits>

#include "tests/conformance/kernels/maths.h"
#include "tests/conformance/suite.h"

namespace keel::conformance {
namespace {

TEST_P(Portable, LanguageChecksHold) {
  REQUIRE("float64");
  const auto failed_line = [&](const char* name, uint32_t size, const std::vector<Argument>& more) {
    const Buffer failed = upload(Words{0});
    const int zero = 0;
    std::vector<Argument> arguments = {failed, zero};
    arguments.insert(arguments.end(), more.begin(), more.end());
    queue.enqueue(launch(kernel(name, "language"), 1, size, arguments));
    return queue.read<uint32_t>(failed)[0];
  };
  EXPECT_EQ(failed_line("integers", 1, {}), 0);
  EXPECT_EQ(failed_line("vectors", 1, {}), 0);
  EXPECT_EQ(failed_line("whole_numbers", 1, {}), 0);
  EXPECT_EQ(failed_line("control", 1, {}), 0);
  EXPECT_EQ(failed_line("memory", 1, {poisoned(24), upload(Words{11, 22})}), 0);
  EXPECT_EQ(failed_line("sharing", 40, {upload(Words(6)), Argument::local(320)}), 0);
  // The checks can fail.
  EXPECT_NE(failed_line("memory", 1, {poisoned(24), upload(Words{11, 23})}), 0);
}

// The special values, the ties and their neighbours at each power of two that has a fraction, and
// then numbers of many magnitudes.
template <typename T>
std::vector<T> maths_inputs(std::mt19937& random, size_t count, bool second) {
  const T inf = std::numeric_limits<T>::infinity();
  const T most = std::numeric_limits<T>::max();
  const std::vector<T> special = {0,    -T(0), 1,   -1,   0.5, 2, -3, 1000, T(-218791.66393254572),
                                  most, -most, inf, -inf, NAN};
  std::vector<T> inputs;
  inputs.reserve(count);
  for (size_t index = 0; index < special.size() * special.size(); ++index)
    inputs.push_back(special[second ? index / special.size() : index % special.size()]);
  for (int exponent = -1; exponent < std::numeric_limits<T>::digits; ++exponent) {
    const T whole = std::floor(std::ldexp(T(1), exponent));
    for (const T tie : {whole + T(0.5), -whole - T(0.5), whole + T(1.5)})
      inputs.insert(inputs.end(), {tie, std::nextafter(tie, inf), std::nextafter(tie, -inf)});
  }
  while (inputs.size() < count) {
    const int range = std::array{1, 3, 8, std::numeric_limits<T>::max_exponent - 30}[random() % 4];
    inputs.push_back(std::ldexp(std::uniform_real_distribution<T>(-1, 2)(random),
                                std::uniform_int_distribution(-range, range)(random)));
  }
  return inputs;
}

// Devices may flush subnormal numbers to zero.
template <typename T>
long double error_in_ulps(T actual, long double expected) {
  using Limits = std::numeric_limits<T>;
  if (actual == static_cast<T>(expected) || (std::isnan(actual) && std::isnan(expected))) return 0;
  if (std::abs(expected) < Limits::min() && std::abs(actual) <= Limits::min()) return 0;
  if (expected == 0 || !std::isfinite(expected)) return INFINITY;
  const long double error =
      std::abs(actual - expected) / std::ldexp(1.0L, std::ilogb(expected) + 1 - Limits::digits);
  return std::isnan(error) ? INFINITY : error;
}

template <typename T>
void check_maths(const Device& device, const Queue& queue, const Kernel& kernel,
                 std::mt19937& random) {
  struct Function {
    const char* text;
    long double (*reference)(long double x, long double y);
    int ulps;
  };
#define FUNCTION(index, expression, reference, ulps) \
  {#expression, [](long double x, [[maybe_unused]] long double y) { return reference; }, ulps},
  const std::vector<Function> functions = {MATHS_FUNCTIONS(FUNCTION)};
  const bool own_library = device.text("driver") == "cuda" || device.text("driver") == "hsa";
  constexpr size_t kCount = 2560;
  const std::vector<T> xs = maths_inputs<T>(random, kCount, false);
  const std::vector<T> ys = maths_inputs<T>(random, kCount, true);
  const Buffer x = device.allocate(kCount * sizeof(T));
  const Buffer y = device.allocate(kCount * sizeof(T));
  const Buffer out = device.allocate(functions.size() * kCount * sizeof(T));
  queue.write(x, xs);
  queue.write(y, ys);
  queue.launch(kernel, groups(kCount), 64, {out, x, y});
  const std::vector<T> results = queue.read<T>(out);
  for (size_t row = 0; row < functions.size(); ++row) {
    std::pair<long double, size_t> worst;
    for (size_t at = 0; at < kCount; ++at)
      worst = std::max(worst, {error_in_ulps(results[row * kCount + at],
                                             functions[row].reference(xs[at], ys[at])),
                               at});
    EXPECT_LE(worst.first, functions[row].ulps)
        << functions[row].text << " is " << results[row * kCount + worst.second]
        << " for x = " << xs[worst.second] << " and y = " << ys[worst.second] << ", in "
        << kernel.info().name;
    // Where the maths library is Keel's choice, a function of zero alone also has the right sign.
    if (!own_library || std::strstr(functions[row].text, "y)")) continue;
    for (size_t at = 0; at < kCount; ++at) {
      if (xs[at] != 0) continue;
      const long double expected = functions[row].reference(xs[at], ys[at]);
      EXPECT_TRUE(expected != 0 ||
                  std::signbit(results[row * kCount + at]) == std::signbit(expected))
          << functions[row].text << " has the wrong sign for x = " << xs[at] << ", in "
          << kernel.info().name;
    }
  }
}

TEST_P(Portable, MathsIsAsExactAsOpenclRequires) {
  REQUIRE("float64");
  check_maths<float>(device, queue, kernel("maths_float", "maths"), random);
  check_maths<double>(device, queue, kernel("maths_double", "maths"), random);
}

TEST_P(Portable, ValuesHaveTheirTypes) {
  const Kernel saxpy = kernel("saxpy");
  EXPECT_EQ(saxpy.parameter(0).type, KEEL_VALUE_UNKNOWN);
  EXPECT_EQ(saxpy.parameter(2).type, KEEL_VALUE_FLOAT);
  EXPECT_EQ(saxpy.parameter(3).type, KEEL_VALUE_UNSIGNED);
}

TEST_P(Portable, ParametersHaveTheirNamesAndKinds) {
  const Kernel by_value = kernel("by_value");
  EXPECT_STREQ(by_value.parameter(0).name, "out");
  EXPECT_EQ(by_value.parameter(0).kind, KEEL_PARAMETER_BUFFER);
  EXPECT_STREQ(by_value.parameter(2).name, "mixed");
  EXPECT_EQ(by_value.parameter(2).kind, KEEL_PARAMETER_VALUE);
  if (route() == "bundle") {
    EXPECT_EQ(by_value.parameter(2).size, 32);
  }
  EXPECT_REFUSED(queue.launch(kernel("stir"), 1, 1, {uint64_t{0}, 1u, 1u}), INVALID_ARGUMENT,
                 "takes a buffer");
  EXPECT_REFUSED(queue.launch(kernel("stir"), 1, {}, {poisoned(1), 1u, 1u}), INVALID_ARGUMENT,
                 "no workgroup size");
  EXPECT_REFUSED(queue.launch(kernel("reduce"), 1, 32, {poisoned(1), poisoned(1), 1u}),
                 INVALID_ARGUMENT, "64 x 1 x 1");
}

TEST_P(Portable, TheLargestWorkgroupRuns) {
  const Kernel reverse = kernel("reverse_in_argument");
  const auto size =
      static_cast<uint32_t>(std::min<uint64_t>(reverse.info().max_workgroup_size, 1024));
  EXPECT_GE(size, std::min<uint64_t>(device.number("max_workgroup_size"),
                                     device.text("driver") == "opencl" ? 256 : 1024));
  const Words words = random_words(size);
  const Buffer buffer = upload(words);
  queue.launch(reverse, 1, size, {buffer, Argument::local(4), Argument::local(4 * size)});
  EXPECT_TRUE(holds(buffer, {words.rbegin(), words.rend()}));
}

// Empty, with the test skipped, if a compiler is missing.
Module load_or_skip(const Device& device, const std::string& source,
                    const char* options = nullptr) {
  try {
    return device.load(source, options);
  } catch (const Error& error) {
    if (error.status() != KEEL_ERROR_UNAVAILABLE) throw;
    [&] { GTEST_SKIP() << error.what(); }();
    return {};
  }
}

TEST_P(Conformance, SourceTakesOptionsAndErrorsCarryTheCompilersLog) {
  const std::string source =
      "\xef\xbb\xbf// Sets one word.\r\nkernel void set(global uint* out) { *out = WORD; }\r\n";
  const Module module = load_or_skip(device, source, "-D 'WORD=70 + 7'");
  if (!module) return;
  const Buffer out = poisoned(1);
  queue.launch(module.kernel(), 1, 1, {out});
  EXPECT_TRUE(holds(out, {77}));
  EXPECT_REFUSED(device.load(source), COMPILE_FAILED, "WORD");
}

TEST_P(Conformance, NativeSourceLoads) {
  const std::string_view driver = device.text("driver");
  const char* const glsl = R"(#version 450
      layout(local_size_x = 1) in;
      layout(binding = 0) buffer Out { uint word; };
      void main() { word = WORD; })";
  const char* const cuda = R"(extern "C" __global__ void set(unsigned* out) { *out = WORD; })";
  const char* const ir = R"(target triple = "amdgcn-amd-amdhsa"
      define amdgpu_kernel void @set(ptr addrspace(1) %out) {
        store i32 77, ptr addrspace(1) %out
        ret void
      })";
  if (driver != "cuda") {
    EXPECT_REFUSED(device.load(cuda), WRONG_TARGET, "CUDA C++");
  }
  if (driver == "opencl") return;
  const Module module = load_or_skip(device,
                                     driver == "cuda"  ? cuda
                                     : driver == "hsa" ? ir
                                                       : glsl,
                                     "-DWORD=77");
  if (!module) return;
  const Buffer out = poisoned(1);
  queue.launch(module.kernel(), 1, 1, {out});
  EXPECT_TRUE(holds(out, {77}));
}

TEST_P(Conformance, ArgumentsBeyondThePushConstantsAreRefused) {
  REQUIRE_DRIVER("vulkan");
  const Module module = load_or_skip(device, R"(
      typedef struct { uint words[1020]; } Large;
      kernel void large(global uint* out, Large given) { *out = given.words[9]; }
      kernel void small(global uint* out) { *out = 5; })");
  if (!module) return;
  EXPECT_REFUSED(module.kernel("large"), UNSUPPORTED, "large uses 4088 bytes of push constants");
  const Buffer out = poisoned(1);
  queue.launch(module.kernel("small"), 1, 1, {out});
  EXPECT_TRUE(holds(out, {5}));
}

}  // namespace
}  // namespace keel::conformance
