#include "runtime/command/launch.h"

#include <algorithm>

#include "base/arithmetic.h"
#include "runtime/command/arguments.h"
#include "runtime/memory/buffer.h"

namespace keel::runtime {
namespace {

// A large GPU takes at least 50 µs for this many, and so a batch would gain it 2% at most.
constexpr uint64_t kHeavyWorkItems = uint64_t{1} << 24;

constexpr uint64_t kLargestCluster = 8;  // The most that every GPU with clusters takes.

uint64_t product(const uint32_t (&numbers)[3]) {
  return base::saturating_multiply(uint64_t{numbers[0]} * numbers[1], numbers[2]);
}

void check_clusters(const keel_driver_launch_t& launch) {
  if (product(launch.cluster_size) > kLargestCluster) {
    fail(KEEL_ERROR_INVALID_ARGUMENT, "a cluster has at most ", kLargestCluster,
         " workgroups, not ", product(launch.cluster_size));
  }
  for (uint32_t axis = 0; axis < 3; ++axis) {
    if (launch.grid[axis] % launch.cluster_size[axis] == 0) continue;
    fail(KEEL_ERROR_INVALID_ARGUMENT, "the cluster's size[", axis, "] is ",
         launch.cluster_size[axis], ", which does not divide the grid's ", launch.grid[axis]);
  }
}

void check_cooperative_grid(const keel_driver_launch_t& launch, const Kernel& kernel) {
  PhysicalDevice& physical = kernel.module->physical;
  physical.require(KEEL_DRIVER_COOPERATIVE_LAUNCH);
  uint32_t each = 0;
  physical.check(physical.table.kernel_occupancy(launch.kernel, product(launch.workgroup_size),
                                                 launch.local_bytes, &each));
  if (const uint64_t most = uint64_t{each} * physical.info.compute_units;
      product(launch.grid) > most) {
    fail(KEEL_ERROR_INVALID_ARGUMENT, "a cooperative launch of ", kernel.name, " can have ", most,
         " workgroups on ", physical.id, ", not ", product(launch.grid));
  }
}

template <typename T>
void read_extension(const keel_launch_extension_t& header, std::optional<T>& extension) {
  if (extension)
    fail(KEEL_ERROR_INVALID_ARGUMENT, "the launch has two extensions of type ", header.type);
  extension = read_sized<T>(&header, header.struct_size, "a launch extension");
}

}  // namespace

Extensions read_extensions(const keel_launch_t& desc) {
  Extensions extensions;
  for (const keel_launch_extension_t* header = desc.extensions; header; header = header->next) {
    if (header->type == KEEL_LAUNCH_EXTENSION_CLUSTER) {
      read_extension(*header, extensions.cluster);
    } else if (header->type == KEEL_LAUNCH_EXTENSION_INDIRECT) {
      read_extension(*header, extensions.indirect);
    } else if (header->type == KEEL_LAUNCH_EXTENSION_SERVICES) {
      read_extension(*header, extensions.services);
    } else {
      fail(KEEL_ERROR_INVALID_ARGUMENT, "there is no launch extension of type ", header->type);
    }
  }
  return extensions;
}

Launch::Launch(const keel_launch_t* given, PhysicalDevice& physical)
    : desc_(read_struct(given, "the launch")),
      kernel_(Kernel::from(desc_.kernel)),
      size_(std::to_array(desc_.workgroup_size)) {
  check_flags(desc_.flags, KEEL_LAUNCH_COOPERATIVE, "the launch");
  if (&kernel_.module->physical != &physical) [[unlikely]] {
    fail(KEEL_ERROR_INVALID_ARGUMENT, kernel_.name, " belongs to another device: it was loaded on ",
         kernel_.module->physical.id, ", and the work is for ", physical.id);
  }
  variant_ = &kernel_.variant_for(size_);
  if (desc_.local_bytes > 0) physical.require(KEEL_DRIVER_DYNAMIC_LOCAL_MEMORY);
  if (variant_->local_alignment != 0) [[unlikely]]
    provide_local_block();
}

// Local arguments share one block. It is an array that a specialization constant sizes, if the
// kernel has one, and otherwise dynamic local memory.
void Launch::provide_local_block() {
  const uint64_t bytes = local_block_bytes(desc_, *variant_);
  const codeobj::Kernel& signature = variant_->signature;
  Module& module = *kernel_.module;
  if (const auto id = signature.local_words_constant) {
    check_local_bytes(kernel_.name, bytes, module.physical);
    Constants constants = variant_->constants;
    constants[*id] = std::max<uint64_t>((bytes + 3) / 4, 1);
    variant_ = &module.variant(kernel_.name, constants);
  } else {
    check_local_bytes(kernel_.name, base::saturating_add(bytes, signature.local_bytes.value_or(0)),
                      module.physical);
    local_bytes_ = bytes;
  }
}

std::optional<keel_launch_services_t> Launch::services() const {
  const std::optional<keel_launch_services_t> given = extensions().services;
  const PhysicalDevice& physical = kernel_.module->physical;
  if (given && given->call && !physical.has(KEEL_DRIVER_FINE_GRAINED_MEMORY))
    fail(KEEL_ERROR_UNSUPPORTED, physical.id, " lacks the capability \"host_calls\"");
  return given || !variant_->wants_services ? given : keel_launch_services_t{};
}

void Launch::record_checks(Work& work) const {
  PhysicalDevice& physical = kernel_.module->physical;
  Checked& checked = work.checked.emplace(Checked{&kernel_});
  work.hold(kernel_);
  if (const std::optional<keel_launch_services_t> given = services()) {
    checked = {.kernel = &kernel_,
               .has_services = true,
               .services_are_bound = variant_->binding_count == variant_->slots.size(),
               .sets_guard = variant_->sets_guard,
               .print = given->print,
               .call = given->call,
               .user_data = given->user_data};
  }
  const std::optional<keel_launch_indirect_t> indirect = extensions().indirect;
  if (!indirect) return;
  const Buffer& buffer = Buffer::from(indirect->buffer);
  buffer.check_belongs_to(physical, "the buffer with the grid");
  buffer.check_range(indirect->offset, sizeof(desc_.grid), "the grid");
  Allocation& allocation = *buffer.allocation;
  const uint64_t offset = buffer.offset + indirect->offset;
  work.use(allocation, offset, sizeof(desc_.grid));
  work.command.launch.grid_memory = allocation.memory;
  work.command.launch.grid_offset = allocation.offset + offset;
  if (!allocation.memory) checked.grid_on_host = allocation.host + offset;
}

// An indirect launch is recorded with the smallest grid that it could have.
void Launch::record_grid(keel_driver_launch_t& launch) const {
  const bool is_indirect = desc_.extensions && extensions().indirect;
  const uint32_t dimensions = launch.dimensions = is_indirect ? 3 : std::max(desc_.dimensions, 1u);
  if (dimensions > 3) [[unlikely]] {
    fail(KEEL_ERROR_INVALID_ARGUMENT, "a launch has 1 to 3 dimensions, not ", desc_.dimensions);
  }
#pragma GCC unroll 3
  for (uint32_t axis = 0; axis < 3; ++axis) {
    launch.workgroup_size[axis] = size_[axis];
    launch.grid[axis] = axis < dimensions ? desc_.grid[axis] : 1;
    launch.cluster_size[axis] = 0;
    if (axis < dimensions) continue;
    if (desc_.grid[axis] > 1) [[unlikely]] {
      fail(KEEL_ERROR_INVALID_ARGUMENT, "the launch's grid[", +axis, "] is ", desc_.grid[axis],
           ", but `dimensions` is below ", axis + 1);
    }
    if (size_[axis] > 1) launch.dimensions = axis + 1;
  }
  if (!desc_.extensions) [[likely]]
    return;
  if (is_indirect) std::ranges::fill(launch.grid, 1);
  if (const std::optional<keel_launch_cluster_t> cluster = extensions().cluster) {
    kernel_.module->physical.require(KEEL_DRIVER_CLUSTERS);
    for (uint32_t axis = 0; axis < 3; ++axis)
      launch.cluster_size[axis] = std::max(cluster->size[axis], 1u);
    if (is_indirect) std::ranges::copy(launch.cluster_size, launch.grid);
  }
}

uint64_t check_grid(const keel_driver_launch_t& launch, const Kernel& kernel) {
  const PhysicalDevice& physical = kernel.module->physical;
  uint64_t work_items = 1;
#pragma GCC unroll 3
  for (uint32_t axis = 0; axis < 3; ++axis) {
    const uint64_t extent = uint64_t{launch.grid[axis]} * launch.workgroup_size[axis];
    if (launch.grid[axis] > physical.info.max_grid[axis] || extent > physical.info.max_work_items)
        [[unlikely]] {
      fail(KEEL_ERROR_INVALID_ARGUMENT, "the launch's grid[", +axis, "] is ", launch.grid[axis],
           ", and ", physical.id, " takes at most ",
           std::min<uint64_t>(physical.info.max_grid[axis],
                              physical.info.max_work_items / launch.workgroup_size[axis]),
           " workgroups of this size");
    }
    work_items = std::min(work_items, kHeavyWorkItems) * std::min(extent, kHeavyWorkItems);
  }
  if (launch.cluster_size[0] != 0) [[unlikely]]
    check_clusters(launch);
  if (launch.flags & KEEL_LAUNCH_COOPERATIVE) [[unlikely]]
    check_cooperative_grid(launch, kernel);
  else if (kernel.variant.signature.synchronises_grid) [[unlikely]]
    fail(KEEL_ERROR_INVALID_ARGUMENT, kernel.name,
         " synchronises its grid, so its launch needs the flag KEEL_LAUNCH_COOPERATIVE");
  return work_items;
}

void Launch::record(Work& work) const {
  keel_driver_launch_t& launch = work.command.launch;
  launch.kernel = variant_->native.get();
  launch.local_bytes = local_bytes_;
  launch.flags = desc_.flags;
  launch.grid_memory = nullptr;
  record_grid(launch);
  const uint64_t work_items = check_grid(launch, kernel_);
  work.hold(*kernel_.module);
  if (needs_the_host()) [[unlikely]]
    record_checks(work);
  record_arguments(desc_, *kernel_.module, *variant_, work.checked && work.checked->has_services,
                   work);
  if (work_items == 0) [[unlikely]]
    return work.clear();
  work.point_launch_to_contents();
  work.command.type = KEEL_DRIVER_LAUNCH;
  work.name = kernel_.name;
  work.heavy |= work_items >= kHeavyWorkItems;
}

}  // namespace keel::runtime
