#include "compiler/compile.h"

#include <gtest/gtest.h>

namespace keel::compiler {
namespace {

TEST(Target, TellsTheSourceWhetherItHasDoublesEvenWithAWarmCache) {
  setenv("XDG_CACHE_HOME", testing::TempDir().c_str(), 1);
  const auto source = Source::recognize(R"(
#ifdef cl_khr_fp64
    kernel void wide(global double* x) { *x = 1; }
#else
    kernel void narrow(global float* x) { *x = 1; }
#endif
  )",
                                        "test.cl", nullptr);
  for (const bool has_float64 : {true, false, true}) {
    const std::string bundle = compile_for_loading(*source, {"vulkan", has_float64});
    const codeobj::File file({reinterpret_cast<const uint8_t*>(bundle.data()), bundle.size()});
    const codeobj::Code code = file.extract(file.choose({"vulkan"}));
    EXPECT_EQ(codeobj::read_contents(code.bytes()).kernels.at(0).name,
              has_float64 ? "wide" : "narrow");
  }
}

}  // namespace
}  // namespace keel::compiler
