// Runs on the system's own ROCr and libhsakmt, with no simulator.
#include <gmock/gmock.h>

#include <filesystem>

#include "keel/keel.hpp"
#include "tests/support/amd_gpu/own_process.h"

namespace keel::hsa {
namespace {

void expect_unavailable(const char* cause) {
  const Instance instance = Instance::create("hsa");
  EXPECT_EQ(instance.drivers().at(0).status, KEEL_ERROR_UNAVAILABLE);
  EXPECT_THAT(instance.drivers().at(0).reason, testing::HasSubstr(cause));
}

TEST(Unavailable, WithoutTheKernelDriver) {
  if (std::filesystem::exists("/dev/kfd")) GTEST_SKIP() << "this machine has /dev/kfd";
  amd_gpu::in_own_process({}, [] { expect_unavailable("/dev/kfd does not exist"); });
}

TEST(Unavailable, WithoutTheLibrary) {
  amd_gpu::in_own_process({{"KEEL_HSA_LIBRARY", "/nowhere/libhsa-runtime64.so.1"}},
                          [] { expect_unavailable("cannot open shared object file"); });
}

TEST(Unavailable, WithALibraryThatIsNotRocr) {
  amd_gpu::in_own_process({{"KEEL_HSA_LIBRARY", "libm.so.6"}},
                          [] { expect_unavailable("hsa_agent_get_info"); });
}

}  // namespace
}  // namespace keel::hsa
