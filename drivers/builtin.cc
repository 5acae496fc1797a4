#include <array>

#include "drivers/cuda/driver.h"
#include "drivers/hsa/driver.h"
#include "drivers/opencl/driver.h"
#include "drivers/vulkan/driver.h"
#include "runtime/api/builtin_drivers.h"

namespace keel::runtime {

std::span<const BuiltinDriver> builtin_drivers() {
  static constexpr auto kDrivers = std::to_array<BuiltinDriver>({
      {"cuda", cuda::driver_table},
      {"hsa", hsa::driver_table},
      {"opencl", opencl::driver_table},
      {"vulkan", vulkan::driver_table},
  });
  return kDrivers;
}

}  // namespace keel::runtime
