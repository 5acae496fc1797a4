#include <cuda.h>

#include "tests/specification/vendor.h"

namespace keel::specification {
namespace {

// Those of which cuda.h says that the context cannot be used again.
class StickyError : public testing::TestWithParam<int> {};

TEST_P(StickyError, LosesTheDevice) {
  in_own_process([] {
    interposer::substitute("cuMemAlloc", reinterpret_cast<void*>(+[] { return GetParam(); }));
    const Device device = Instance::create().device();
    EXPECT_THAT([&] { device.allocate(4); }, FailsWith(KEEL_ERROR_DEVICE_LOST, "allocate"));
    EXPECT_THAT([&] { device.create_queue(); }, FailsWith(KEEL_ERROR_DEVICE_LOST, "allocate"));
  });
}

INSTANTIATE_TEST_SUITE_P(, StickyError,
                         testing::Values(226, 700, 702, 710, 714, 715, 716, 717, 718, 719, 721, 810,
                                         911));

}  // namespace
}  // namespace keel::specification
