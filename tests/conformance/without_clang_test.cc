// OpenCL C means the same through NVRTC, which compiles C++, as it does through clang.
#include "tests/conformance/suite.h"

namespace keel::conformance {
namespace {

// The CPUs' OpenCL compilers, which are built on current versions of clang, check the checks.
TEST_P(Language, RulesOfCHoldWhereThoseOfCppDiffer) {
  if (route() == "bundle") GTEST_SKIP() << "c_rules.cl is compiled only at run time";
  const bool is_cpus_opencl = device.text("driver") == "opencl" && device.text("type") == "cpu";
  if (!is_cpus_opencl) REQUIRE_DRIVER("cuda");
  REQUIRE("float64");
  for (const char* name : {"scalars", "vectors", "objects", "scopes", "built_ins"})
    EXPECT_EQ(failed_line(kernel(name, "c_rules")), 0) << name;
  EXPECT_EQ(failed_line(kernel("memory", "c_rules"), {Argument::local(160), poisoned(10)}, 40), 0);
  // The checks can fail.
  const Buffer failed = upload(Words{0});
  queue.launch(kernel("scalars", "c_rules"), 1, 1, {failed, 1});
  EXPECT_NE(queue.read<uint32_t>(failed)[0], 0);
}

}  // namespace
}  // namespace keel::conformance
