#include "runtime/launch.h"

#include <algorithm>

namespace keel::runtime {
namespace {

// About as many as a large GPU gets through in the time that it takes to send a batch.
constexpr uint64_t kHeavyWorkItems = uint64_t{1} << 22;

}  // namespace

Launch::Launch(const keel_launch_t* given, Hardware& hardware)
    : desc_(read_struct(given, "the launch")), kernel_(Kernel::from(desc_.kernel)) {
  check_flags(desc_.flags, 0, "the launch");
  if (&kernel_.module->hardware != &hardware) [[unlikely]] {
    fail(KEEL_ERROR_INVALID_ARGUMENT, kernel_.name, " belongs to another device: it was loaded on ",
         kernel_.module->hardware.id, ", and the work is for ", hardware.id);
  }
  WorkgroupSize size = std::to_array(desc_.workgroup_size);
  variant_ = &kernel_.variant_for(size);
  std::ranges::copy(size, launch_.workgroup_size);
  launch_.kernel = variant_->native.get();
  launch_.local_bytes = desc_.local_bytes;
  if (desc_.local_bytes > 0) hardware.require(KEEL_DRIVER_DYNAMIC_LOCAL_MEMORY);
  read_grid();
  if (desc_.extensions) read_extensions();
}

void Launch::read_grid() {
  const Hardware& hardware = kernel_.module->hardware;
  const uint32_t dimensions = std::max(desc_.dimensions, 1u);
  if (dimensions > 3) [[unlikely]]
    fail(KEEL_ERROR_INVALID_ARGUMENT, "a launch has 1 to 3 dimensions, not ", dimensions);
  for (uint32_t axis = 0; axis < 3; ++axis) {
    if (axis >= dimensions && desc_.grid[axis] > 1) [[unlikely]] {
      fail(KEEL_ERROR_INVALID_ARGUMENT, "the launch's grid[", axis, "] is ", desc_.grid[axis],
           ", but `dimensions` is below ", axis + 1);
    }
    const uint32_t groups = launch_.grid[axis] = axis < dimensions ? desc_.grid[axis] : 1;
    const uint32_t size = launch_.workgroup_size[axis];
    if (axis < dimensions || size > 1) launch_.dimensions = axis + 1;
    if (groups > hardware.info.max_grid[axis] ||
        uint64_t{groups} * size > hardware.info.max_work_items) [[unlikely]] {
      fail(KEEL_ERROR_INVALID_ARGUMENT, "the launch's grid[", axis, "] is ", groups, ", and ",
           hardware.id, " takes at most ",
           std::min<uint64_t>(hardware.info.max_grid[axis], hardware.info.max_work_items / size),
           " workgroups of this size");
    }
  }
}

void Launch::read_extensions() {
  for (const keel_launch_extension_t* header = desc_.extensions; header; header = header->next) {
    if (header->type != KEEL_LAUNCH_EXTENSION_CLUSTER) {
      fail(KEEL_ERROR_INVALID_ARGUMENT, "there is no launch extension of type ", header->type);
    }
    if (launch_.cluster_size[0] != 0)
      fail(KEEL_ERROR_INVALID_ARGUMENT, "the launch has two cluster extensions");
    const auto cluster =
        read_sized<keel_launch_cluster_t>(header, header->struct_size, "the cluster extension");
    kernel_.module->hardware.require(KEEL_DRIVER_CLUSTERS);
    for (uint32_t axis = 0; axis < 3; ++axis) {
      const uint32_t size = launch_.cluster_size[axis] = std::max(cluster.size[axis], 1u);
      if (launch_.grid[axis] % size != 0) {
        fail(KEEL_ERROR_INVALID_ARGUMENT, "the cluster's size[", axis, "] is ", size,
             ", which does not divide the grid's ", launch_.grid[axis]);
      }
    }
  }
}

void Launch::record(Work& work) const {
  keel_driver_launch_t& launch = work.command.launch = launch_;
  record_arguments(desc_, *kernel_.module, *variant_, work, launch);
  uint64_t work_items = 1;
  for (uint32_t axis = 0; axis < 3; ++axis) {
    work_items = base::saturating_multiply(
        work_items, uint64_t{launch.grid[axis]} * launch.workgroup_size[axis]);
  }
  if (work_items == 0) return work.clear();
  work.hold(*kernel_.module);
  work.command.type = KEEL_DRIVER_LAUNCH;
  work.heavy |= work_items >= kHeavyWorkItems;
}

}  // namespace keel::runtime
