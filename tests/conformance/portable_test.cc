// One OpenCL C source means the same on every device.
#include "tests/conformance/suite.h"

namespace keel::conformance {
namespace {

TEST_P(Portable, LanguageChecksHold) {
  REQUIRE("float64");
  for (const char* name : {"integers", "vectors", "whole_numbers", "round_trips", "control"})
    EXPECT_EQ(failed_line(kernel(name, "language")), 0) << name;
  const Kernel memory = kernel("memory", "language");
  EXPECT_EQ(failed_line(memory, {poisoned(24), upload(Words{11, 22})}), 0);
  EXPECT_EQ(
      failed_line(kernel("sharing", "language"), {upload(Words(6)), Argument::local(320)}, 40), 0);
  // The checks can fail.
  EXPECT_NE(failed_line(memory, {poisoned(24), upload(Words{11, 23})}), 0);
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

}  // namespace
}  // namespace keel::conformance
