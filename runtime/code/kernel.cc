#include "runtime/code/kernel.h"

#include "base/arithmetic.h"

namespace keel::runtime {
namespace {

// Quicker than std::array's comparison, which calls memcmp.
bool same(const WorkgroupSize& a, const WorkgroupSize& b) {
  return a[0] == b[0] && a[1] == b[1] && a[2] == b[2];
}

}  // namespace

const Variant& Kernel::variant_for(WorkgroupSize& size) {
  const std::optional<WorkgroupSize>& own = variant.signature.workgroup_size;
  if ((size[0] | size[1] | size[2]) == 0) {
    if (!own || variant.signature.workgroup_size_is_open) [[unlikely]]
      fail(KEEL_ERROR_INVALID_ARGUMENT, name, " has no workgroup size of its own: give one");
    size = *own;
  }
  for (uint32_t& extent : size) extent = std::max(extent, 1u);
  const Variant& chosen = !own || same(size, *own) ? variant : resize(size);
  const uint32_t most = *chosen.signature.max_workgroup_size;
  if (size[0] > std::min(most, module->physical.info.max_workgroup_extent[0]) ||
      (size[1] | size[2]) != 1) {
    check_workgroup_size(name, size, module->physical, most);
  }
  return chosen;
}

const Variant& Kernel::resize(const WorkgroupSize& size) {
  const Variant* resized = last_resized_.load(std::memory_order_acquire);
  if (resized && same(*resized->signature.workgroup_size, size)) return *resized;
  Constants wanted = constants;
  bool settable = true;
  for (size_t axis = 0; axis < 3; ++axis) {
    if (const auto id = variant.signature.workgroup_size_constants[axis]) {
      wanted[*id] = size[axis];
    } else {
      settable &= size[axis] == (*variant.signature.workgroup_size)[axis];
    }
  }
  if (settable) resized = &module->variant(name, wanted);
  // One constant may set several dimensions.
  if (!settable || resized->signature.workgroup_size != size) {
    fail(KEEL_ERROR_INVALID_ARGUMENT, name, " was compiled for a workgroup of ",
         describe(*variant.signature.workgroup_size), ", and cannot take one of ", describe(size));
  }
  last_resized_.store(resized, std::memory_order_release);
  return *resized;
}

uint32_t Kernel::occupancy(uint32_t workgroup_size, uint64_t local_bytes) const {
  const codeobj::Kernel& signature = variant.signature;
  PhysicalDevice& physical = module->device->open();
  physical.require(KEEL_DRIVER_OCCUPANCY);
  check_workgroup_size(name, {workgroup_size, 1, 1}, physical, *signature.max_workgroup_size);
  check_local_bytes(name, base::saturating_add(signature.local_bytes.value_or(0), local_bytes),
                    physical);
  uint32_t workgroups = 0;
  physical.check(physical.table.kernel_occupancy(variant.native.get(), workgroup_size, local_bytes,
                                                 &workgroups));
  return workgroups;
}

}  // namespace keel::runtime
