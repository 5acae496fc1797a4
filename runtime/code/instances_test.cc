// Kernels of CUDA C++ are found by their C++ names. This runs on the stand-in for libcuda, which
// takes PTX up to 8.4 and runs nothing.
#include <gtest/gtest.h>

#include <filesystem>
#include <fstream>

#include "keel/keel.hpp"
#include "tests/support/fails_with.h"
#include "tests/support/scoped_variable.h"

namespace keel {
namespace {

constexpr std::string_view kScale = R"(
  using real = double;
  template <class T, unsigned N = 2> __global__ void scale(T* x, T by) { x[N] *= by; }
)";

class Instances : public testing::Test {
 protected:
  void SetUp() override {
    setenv("XDG_CACHE_HOME", testing::TempDir().c_str(), 1);
    setenv("KEEL_NVCC", "none", 1);
    try {
      compile("__global__ void k() {}");
    } catch (const Error& error) {
      if (error.status() != KEEL_ERROR_UNAVAILABLE) throw;
      GTEST_SKIP() << error.what();
    }
  }

  static std::string symbol(const Module& module, const char* name) {
    return module.kernel(name).info().name;
  }

  const Instance instance = Instance::create("cuda");
  const Device device = instance.device("cuda:0");
};

TEST_F(Instances, ATemplateOfASourceIsInstantiatedWhenItIsAskedFor) {
  Module module = device.load(kScale);
  EXPECT_EQ(symbol(module, "scale<float>"), "_Z5scaleIfLj2EEvPT_S0_");
  const Kernel kernel = module.kernel("scale<real, 1 + 2>");
  EXPECT_THAT([&] { module.kernel("scale<absent>"); },
              FailsWith(KEEL_ERROR_COMPILE_FAILED, "absent"));
  EXPECT_THAT([&] { module.kernel("scale<int>; int x"); },
              FailsWith(KEEL_ERROR_INVALID_ARGUMENT, "is not the name of a kernel"));
  module = {};
  EXPECT_STREQ(kernel.info().name, "_Z5scaleIdLj3EEvPT_S0_");
  EXPECT_STREQ(kernel.parameter(1).name, "by");
  EXPECT_EQ(kernel.parameter(0).pointee, KEEL_SCALAR_FLOAT64);
}

TEST_F(Instances, HeadersAreStillFoundFromAnotherCurrentFolder) {
  const auto start = std::filesystem::current_path();
  std::filesystem::current_path(testing::TempDir());
  std::ofstream("scale.cuh") << kScale;
  const Module module = device.load("#include \"scale.cuh\"", "-x cuda");
  std::filesystem::current_path(start);
  EXPECT_EQ(symbol(module, "scale<int>"), "_Z5scaleIiLj2EEvPT_S0_");
}

TEST_F(Instances, ABundleKnowsItsKernelsAsTheyWereNamedAndAsTheyDemangle) {
  const Bundle bundle = compile(kScale, {"sm_75", "sm_80", "sm_90"},
                                "--kernel scale<real> --kernel='scale<unsigned, 7>'");
  const Module module = device.load(bundle.bytes());
  for (const char* name :
       {"scale<real>", "scale< real >", "scale<double, 2>", "::scale<double,2u>(double*, double)"})
    EXPECT_EQ(symbol(module, name), "_Z5scaleIdLj2EEvPT_S0_") << name;
  EXPECT_EQ(symbol(module, "scale<unsigned int, 7>"), "_Z5scaleIjLj7EEvPT_S0_");
  EXPECT_THAT([&] { module.kernel("scale<float>"); },
              FailsWith(KEEL_ERROR_NOT_FOUND, "scale<double, 2u>(double*, double)"));
}

TEST_F(Instances, PlainNamesFindMangledKernelsUnlessTheyAreOverloaded) {
  const Module module = device.load(R"(
    namespace inner { __global__ void fill(int*) {} }
    __global__ void add(int*) {}
    __global__ void add(float*) {}
  )");
  EXPECT_EQ(symbol(module, "inner::fill"), "_ZN5inner4fillEPi");
  EXPECT_EQ(symbol(module, "add(float *)"), "_Z3addPf");
  EXPECT_THAT([&] { module.kernel("add"); },
              FailsWith(KEEL_ERROR_INVALID_ARGUMENT, "add(int*)", "add(float*)"));
  EXPECT_THAT([&] { module.kernel("fill"); }, FailsWith(KEEL_ERROR_NOT_FOUND));
}

TEST_F(Instances, AModuleWithVariablesMustNameItsTemplatesWhenItIsLoaded) {
  const Module module = device.load(R"(
    using real = float;
    __constant__ float factor;
    template <class T> __global__ void scale(T* x) { *x *= factor; }
  )",
                                    "--kernel scale<float>");
  EXPECT_EQ(symbol(module, "scale<real>"), "_Z5scaleIfEvPT_");
  EXPECT_THAT([&] { module.kernel("scale<int>"); },
              FailsWith(KEEL_ERROR_UNSUPPORTED, "factor", "--kernel 'scale<int>'"));
}

TEST_F(Instances, PtxFromAnNvrtcThatIsNewerThanTheDriverGetsTheDriversVersion) {
  const ScopedVariable no_clang("KEEL_CLANG", "none");
  std::string bundle(compile("kernel void k(global int* x) { *x = 1; }", {"sm_75"}).bytes());
  bundle.replace(bundle.find(".version "), 12, ".version 9.9");
  EXPECT_EQ(symbol(device.load(bundle), "k"), "k");
}

}  // namespace
}  // namespace keel
