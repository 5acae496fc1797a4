// What the drivers rely on and `keel inspect` does not show. The Python tests cover the formats.
#include "codeobj/codeobj.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <atomic>
#include <thread>

#include "base/embedded_files.h"
#include "base/failure.h"

namespace keel::codeobj {

base::EmbeddedFiles samples();

namespace {

Bytes sample(std::string_view name) {
  const std::string_view text = samples().find(name);
  return {reinterpret_cast<const uint8_t*>(text.data()), text.size()};
}

Kernel specialized(const std::vector<SpecializationValue>& values) {
  return read_specialized(sample("bindings.spv"), "main", values);
}

TEST(GridBarrier, IsFoundThroughCallsAndOnlyInKernelsThatReachIt) {
  for (const char* file : {"barrier.gfx90a.hsaco", "barrier.gfx1030.hsaco",
                           "barrier.optimised.hsaco", "barrier.stripped.hsaco"}) {
    const std::vector<Kernel> kernels = read_contents(sample(file)).kernels;
    EXPECT_EQ(kernels.size(), 6u);
    for (const Kernel& kernel : kernels) {
      EXPECT_EQ(kernel.synchronises_grid, !kernel.name.starts_with("never"))
          << kernel.name << " of " << file;
    }
  }
}

// The shader's tile holds rows * width + (wide ? 4 : 0) floats.
constexpr uint32_t kWide = 1, kRows = 3, kWidth = 7;

TEST(Specialization, ChangesLocalMemoryAndWorkgroupSize) {
  EXPECT_EQ(specialized({{99, 1}}).local_bytes, 4 * (5 * 32 + 4));
  const Kernel kernel = specialized({{kWide, 0}, {kRows, 2}, {kWidth, 64}});
  EXPECT_EQ(kernel.local_bytes, 4 * 2 * 64);
  EXPECT_EQ(kernel.workgroup_size, (std::array<uint32_t, 3>{64, 2, 1}));
}

TEST(Specialization, SizesDoNotWrapAtFourGibibytes) {
  EXPECT_EQ(specialized({{kWide, 0}, {kRows, 1 << 26}}).local_bytes, uint64_t{1} << 33);
}

TEST(Specialization, AWrongKernelIsNotFound) {
  try {
    read_specialized(sample("bindings.spv"), "other", {});
    FAIL();
  } catch (const base::Failure& failure) {
    EXPECT_EQ(failure.status(), KEEL_ERROR_NOT_FOUND);
  }
}

TEST(Spirv, ABindingNeedsItsBlockWithoutTheOpenArray) {
  const std::vector<Parameter> parameters = specialized({}).parameters;
  EXPECT_EQ(parameters.at(0).binding->least_bytes, 0);   // float[]
  EXPECT_EQ(parameters.at(1).binding->least_bytes, 64);  // mat4
  EXPECT_EQ(parameters.at(2).binding->least_bytes, 16);  // uint, then vec4[]
}

TEST(Amdgpu, TheArgumentBlockAlsoHoldsTheHiddenParameters) {
  const Contents contents = read_contents(sample("kernels.hsaco"));
  const auto sized = std::ranges::find(contents.kernels, "sized", &Kernel::name);
  ASSERT_NE(sized, contents.kernels.end());
  EXPECT_EQ(sized->descriptor_symbol, "sized.kd");
  EXPECT_EQ(sized->packed_size, 8);
  EXPECT_EQ(sized->argument_block_size, 8 + 256);  // Version 5 reserves 256 bytes for them.
}

TEST(File, AnImageIsCopiedOnlyToAlignIt) {
  const Bytes aligned = sample("kernels.hsaco");
  EXPECT_EQ(File(aligned).extract(0).bytes().data(), aligned.data());
  std::vector<uint8_t> shifted(aligned.size() + 1);
  std::ranges::copy(aligned, shifted.begin() + 1);
  const Code code = File(Bytes(shifted).subspan(1)).extract(0);
  EXPECT_EQ(reinterpret_cast<uintptr_t>(code.bytes().data()) % 8, 0);
  EXPECT_TRUE(std::ranges::equal(code.bytes(), aligned));
}

TEST(File, ThreadsExtractFromOneCompressedBundleInAnyOrder) {
  const File file(sample("kernels.bundle"));
  std::atomic<int> right = 0;
  const auto extract = [&] {
    for (int round = 0; round < 100; ++round) {
      right += std::ranges::equal(file.extract(1).bytes(), sample("kernels.hsaco"));
      if (round % 2 == 0) right += read_contents(file.extract(0).bytes()).needs_linking;
    }
  };
  std::thread other(extract);
  extract();
  other.join();
  EXPECT_EQ(right, 2 * 150);
}

}  // namespace
}  // namespace keel::codeobj
