#include "runtime/launch.h"

#include <algorithm>

namespace keel::runtime {
namespace {

// About as many as a large GPU gets through in the time that it takes to send a batch.
constexpr uint64_t kHeavyWorkItems = uint64_t{1} << 22;

}  // namespace

Launch::Launch(const keel_launch_t* given, Hardware& hardware)
    : desc_(read_struct(given, "the launch")),
      kernel_(Kernel::from(desc_.kernel)),
      size_(std::to_array(desc_.workgroup_size)) {
  check_flags(desc_.flags, 0, "the launch");
  if (&kernel_.module->hardware != &hardware) [[unlikely]] {
    fail(KEEL_ERROR_INVALID_ARGUMENT, kernel_.name, " belongs to another device: it was loaded on ",
         kernel_.module->hardware.id, ", and the work is for ", hardware.id);
  }
  variant_ = &kernel_.variant_for(size_);
  if (desc_.local_bytes > 0) hardware.require(KEEL_DRIVER_DYNAMIC_LOCAL_MEMORY);
  if (variant_->local_alignment != 0) [[unlikely]]
    provide_local_block();
}

// The block is an array whose length is a constant of the shader, or else dynamic local memory.
void Launch::provide_local_block() {
  const uint64_t bytes = local_block_bytes(desc_, *variant_);
  const codeobj::Kernel& signature = variant_->signature;
  Module& module = *kernel_.module;
  if (const auto id = signature.local_words_constant) {
    check_local_bytes(kernel_.name, bytes, module.hardware);
    Constants constants = variant_->constants;
    constants[*id] = std::max<uint64_t>((bytes + 3) / 4, 1);
    variant_ = &module.variant(kernel_.name, constants);
  } else {
    check_local_bytes(kernel_.name, base::saturating_add(bytes, signature.local_bytes.value_or(0)),
                      module.hardware);
    local_bytes_ = bytes;
  }
}

// Gives the number of work-items, or a lower number that is still heavy.
uint64_t Launch::record_grid(keel_driver_launch_t& launch) const {
  const Hardware& hardware = kernel_.module->hardware;
  const uint32_t dimensions = launch.dimensions = std::max(desc_.dimensions, 1u);
  if (dimensions > 3) [[unlikely]] {
    fail(KEEL_ERROR_INVALID_ARGUMENT, "a launch has 1 to 3 dimensions, not ", desc_.dimensions);
  }
  uint64_t work_items = 1;
#pragma GCC unroll 3
  for (uint32_t axis = 0; axis < 3; ++axis) {
    const uint32_t size = launch.workgroup_size[axis] = size_[axis];
    const uint32_t groups = launch.grid[axis] = axis < dimensions ? desc_.grid[axis] : 1;
    launch.cluster_size[axis] = 0;
    if (axis >= dimensions) {
      if (desc_.grid[axis] > 1) [[unlikely]] {
        fail(KEEL_ERROR_INVALID_ARGUMENT, "the launch's grid[", +axis, "] is ", desc_.grid[axis],
             ", but `dimensions` is below ", axis + 1);
      }
      if (size == 1) continue;
      launch.dimensions = axis + 1;
    }
    const uint64_t extent = uint64_t{groups} * size;
    if (groups > hardware.info.max_grid[axis] || extent > hardware.info.max_work_items)
        [[unlikely]] {
      fail(KEEL_ERROR_INVALID_ARGUMENT, "the launch's grid[", +axis, "] is ", +groups, ", and ",
           hardware.id, " takes at most ",
           std::min<uint64_t>(hardware.info.max_grid[axis], hardware.info.max_work_items / size),
           " workgroups of this size");
    }
    work_items = std::min(work_items, kHeavyWorkItems) * std::min(extent, kHeavyWorkItems);
  }
  return work_items;
}

void Launch::record_extensions(keel_driver_launch_t& launch) const {
  for (const keel_launch_extension_t* header = desc_.extensions; header; header = header->next) {
    if (header->type != KEEL_LAUNCH_EXTENSION_CLUSTER) {
      fail(KEEL_ERROR_INVALID_ARGUMENT, "there is no launch extension of type ", header->type);
    }
    if (launch.cluster_size[0] != 0)
      fail(KEEL_ERROR_INVALID_ARGUMENT, "the launch has two cluster extensions");
    const auto cluster =
        read_sized<keel_launch_cluster_t>(header, header->struct_size, "the cluster extension");
    kernel_.module->hardware.require(KEEL_DRIVER_CLUSTERS);
    for (uint32_t axis = 0; axis < 3; ++axis) {
      const uint32_t size = launch.cluster_size[axis] = std::max(cluster.size[axis], 1u);
      if (launch.grid[axis] % size != 0) {
        fail(KEEL_ERROR_INVALID_ARGUMENT, "the cluster's size[", axis, "] is ", size,
             ", which does not divide the grid's ", launch.grid[axis]);
      }
    }
  }
}

void Launch::record(Work& work) const {
  keel_driver_launch_t& launch = work.command.launch;
  launch.kernel = variant_->native.get();
  launch.local_bytes = local_bytes_;
  const uint64_t work_items = record_grid(launch);
  if (desc_.extensions) [[unlikely]]
    record_extensions(launch);
  work.hold(*kernel_.module);
  record_arguments(desc_, *kernel_.module, *variant_, work);
  if (work_items == 0) [[unlikely]]
    return work.clear();
  launch.packed = work.packed.data();
  launch.packed_size = work.packed.size();
  launch.arguments = work.arguments.data();
  launch.argument_count = work.arguments.size();
  launch.indirect = work.indirect.data();
  launch.indirect_count = work.indirect.size();
  work.command.type = KEEL_DRIVER_LAUNCH;
  work.heavy |= work_items >= kHeavyWorkItems;
}

}  // namespace keel::runtime
