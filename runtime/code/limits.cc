#include "runtime/code/limits.h"

#include "base/arithmetic.h"

namespace keel::runtime {
namespace {

uint64_t work_items(const WorkgroupSize& size) {
  return base::saturating_multiply(uint64_t{size[0]} * size[1], size[2]);
}

}  // namespace

void check_workgroup_size(const std::string& kernel, const WorkgroupSize& size,
                          const PhysicalDevice& physical, uint32_t most) {
  const keel_driver_device_info_t& info = physical.info;
  most = std::min(most, info.max_workgroup_size);
  if (work_items(size) > most || work_items(size) == 0) [[unlikely]] {
    fail(KEEL_ERROR_INVALID_ARGUMENT, "a workgroup of ", describe(size), " is too ",
         work_items(size) ? "large" : "small", " for ", kernel, ", which takes 1 to ", most,
         " work-items on ", physical.id,
         most < info.max_workgroup_size
             ? ". Its attributes, registers or private memory allow no more."
             : "");
  }
  for (size_t axis = 0; axis < 3; ++axis) {
    if (size[axis] > info.max_workgroup_extent[axis]) [[unlikely]] {
      fail(KEEL_ERROR_INVALID_ARGUMENT, "a workgroup of ", describe(size), " is too large for ",
           physical.id, ", whose limits are ", describe(std::to_array(info.max_workgroup_extent)));
    }
  }
}

void check_local_bytes(const std::string& kernel, uint64_t bytes, const PhysicalDevice& physical) {
  if (bytes > physical.info.max_local_bytes) [[unlikely]] {
    fail(KEEL_ERROR_INVALID_ARGUMENT, kernel, " would use ", bytes, " bytes of local memory, and ",
         physical.id, " has ", physical.info.max_local_bytes);
  }
}

}  // namespace keel::runtime
