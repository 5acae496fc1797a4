// Checks a kernel's needs against its device's limits.
#pragma once

#include <array>
#include <string>

#include "runtime/device/physical_device.h"

namespace keel::runtime {

using WorkgroupSize = std::array<uint32_t, 3>;

// Such as "16 x 16 x 1".
inline std::string describe(const WorkgroupSize& size) { return base::join(size, " x "); }

// `most` is the kernel's own limit on its work-items.
void check_workgroup_size(const std::string& kernel, const WorkgroupSize& size,
                          const PhysicalDevice& physical, uint32_t most = UINT32_MAX);
void check_local_bytes(const std::string& kernel, uint64_t bytes, const PhysicalDevice& physical);

}  // namespace keel::runtime
