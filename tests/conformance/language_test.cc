// The parts of OpenCL C beyond everyday kernels mean the same on every device.
#include <numeric>

#include "tests/conformance/suite.h"

namespace keel::conformance {
namespace {

TEST_P(Language, RareFunctionsTypesAndStatementsWork) {
  REQUIRE("float64");
  std::array<uint8_t, 17> packed{};
  std::iota(packed.begin(), packed.end(), 1);
  EXPECT_EQ(failed_line(kernel("rare_functions", "constructs")), 0);
  EXPECT_EQ(failed_line(kernel("rare_types", "constructs"), {upload(Words(16)), packed}), 0);
  EXPECT_EQ(failed_line(kernel("namesakes", "constructs")), 0);
  EXPECT_EQ(failed_line(kernel("rare_statements", "constructs")), 0);
}

TEST_P(Language, WorkgroupsCopyTogether) {
  const Words in = random_words(100);
  Words expected(in.rbegin(), in.rend());
  for (size_t at = 0; at < 90; at += 3) expected.push_back(in[at]);
  const Buffer out = poisoned(130);
  queue.launch(kernel("copies", "constructs"), 1, 64, {upload(in), out});
  EXPECT_TRUE(holds(out, expected));
}

TEST_P(Language, KernelsKnowTheLaunchsDimensions) {
  const Buffer out = poisoned(1);
  const Kernel dimensions = kernel("dimensions", "constructs");
  queue.launch(dimensions, 1, 1, {out});
  EXPECT_TRUE(holds(out, {1}));
  queue.launch(dimensions, {1, 1}, {1, 1}, {out});
  EXPECT_TRUE(holds(out, {2}));
}

TEST_P(Language, AKernelCanBeCalledAsWellAsLaunched) {
  const std::array route = {1, 2, 3, 4};
  const auto run = [&](const char* name) {
    const Buffer out = upload(Words(8));
    queue.launch(kernel(name, "language"), 1, 4,
                 {out, route, Argument::local(16), upload(Words{10, 100})});
    return out;
  };
  EXPECT_TRUE(holds(run("called"), {50, 40, 30, 20, 0, 0, 0, 0}));
  EXPECT_TRUE(holds(run("caller"), {50, 40, 30, 20, 500, 400, 300, 200}));
}

TEST_P(Language, OpenclsOwnPrintfNeedsNoParameter) {
  ASSERT_TRUE(device.has("printf"));
  const Kernel prints = kernel("prints", "constructs");
  testing::internal::CaptureStdout();
  queue.launch(prints, 1, 1, {-42, 2.5f});
  queue.finish();
  EXPECT_EQ(testing::internal::GetCapturedStdout(),
            "-42  2.50 ab  | k 18446744073709551615 123456\n-42,1,2,3 and 0xff,0x10|text\n"
            "2.5,-1.0 100%\n");
}

TEST_P(Language, VersionsAndFeaturesAreTold) {
  REQUIRE("ordered_atomics");
  const Buffer out = upload(Words{0, 0, 40});
  queue.launch(kernel("versions", "version2"), 1, 1, {out});
  const Words told = queue.read<uint32_t>(out);
  // A vendor may get 3.0 in place of 2.0.
  if (route() != "bundle" || device.text("driver") != "opencl") {
    EXPECT_EQ(told[0], route() == "bundle" ? 200 : 300);
  }
  EXPECT_EQ(told[1], 1);
  EXPECT_EQ(told[2], 3);
}

TEST_P(Language, GenericPointersReachEveryMemory) {
  REQUIRE("ordered_atomics");
  const Kernel generic = optional_kernel("generic_pointers", "version2");
  if (!generic) GTEST_SKIP() << "the vendor's OpenCL has no generic pointers";
  EXPECT_EQ(failed_line(generic, {poisoned(8)}), 0);
}

}  // namespace
}  // namespace keel::conformance
