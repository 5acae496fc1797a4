#include "drivers/hsa/hidden_arguments.h"

#include <hsa/amd_hsa_queue.h>

#include <algorithm>
#include <cstring>

#include "drivers/hsa/device.h"
#include "drivers/hsa/missing_services.h"

namespace keel::hsa {
namespace {

// In the order of the values in `write_slots`.
constexpr auto kKinds = std::to_array<std::string_view>(
    {"hidden_block_count_x", "hidden_block_count_y", "hidden_block_count_z", "hidden_group_size_x",
     "hidden_group_size_y", "hidden_group_size_z", "hidden_grid_dims", "hidden_dynamic_lds_size",
     "hidden_private_base", "hidden_shared_base", "hidden_queue_ptr", "hidden_hostcall_buffer",
     "hidden_heap_v1", "hidden_multigrid_sync_arg", "hidden_default_queue",
     "hidden_completion_action"});

// Keel's grids start at zero and hold whole workgroups.
bool is_always_zero(std::string_view kind) {
  return kind == "hidden_none" || kind.starts_with("hidden_global_offset_") ||
         kind.starts_with("hidden_remainder_");
}

// What `hidden_multigrid_sync_arg` points to, in ROCm's device library. The fields that are left at
// zero are for grids that span several GPUs.
struct GridState {
  uint64_t unused[4];
  uint32_t barrier[2];
  uint32_t workgroups;
};

uint64_t new_grid_state(const keel_driver_launch_t& launch, KernargRing& kernarg) {
  const GridState state{.workgroups = launch.grid[0] * launch.grid[1] * launch.grid[2]};
  return reinterpret_cast<uint64_t>(
      std::memcpy(kernarg.allocate(sizeof state, 0), &state, sizeof state));
}

}  // namespace

// Host and GPU are both little-endian. The usual sizes take one instruction.
void store_argument(std::byte* slot, uint64_t value, uint32_t size) {
  if (size == 2) {
    std::memcpy(slot, &value, 2);
  } else if (size == 4) {
    std::memcpy(slot, &value, 4);
  } else {
    std::memcpy(slot, &value, std::min<size_t>(size, sizeof value));
  }
}

HiddenArguments::HiddenArguments(Device& device, const codeobj::Kernel& kernel) {
  for (const codeobj::Parameter& parameter : kernel.hidden_parameters) {
    const std::string& kind = parameter.detail;
    if (is_always_zero(kind)) continue;
    const auto refuse = [&](std::string_view reason) {
      base::fail(KEEL_ERROR_UNSUPPORTED, "kernel \"", kernel.name, "\" takes ", kind, ", ", reason);
    };
    const auto* const known = std::ranges::find(kKinds, kind);
    if (kind == "hidden_printf_buffer") {
      refuse(
          "which Keel does not provide. Build HIP with -mprintf-kind=hostcall, or give Keel the "
          "source of OpenCL C.");
    }
    if (known == kKinds.end()) refuse("which Keel does not provide");
    slots_.push_back(
        {*parameter.offset, *parameter.size, static_cast<size_t>(known - kKinds.begin())});

    std::optional<Service> missing;
    if (kind == "hidden_default_queue" || kind == "hidden_completion_action") {
      missing = Service::kDeviceLaunches;
    } else if (kind == "hidden_heap_v1") {
      heap_ = device.heap.address();
    } else if (kind == "hidden_hostcall_buffer") {
      hostcalls_ = device.hostcalls();
      hostcall_buffer_ = hostcalls_ ? hostcalls_->address() : faulting_address(Service::kHostcalls);
      if (!hostcalls_) missing = Service::kHostcalls;
    }
    if (missing && !kernel.lists_every_service) refuse(describe(*missing));
  }
}

void HiddenArguments::write_slots(std::byte* block, const keel_driver_launch_t& launch,
                                  KernargRing& kernarg, const hsa_queue_t* queue) const {
  const auto& amd_queue = *reinterpret_cast<const amd_queue_t*>(queue);
  const std::array<uint64_t, kKinds.size()> values = {
      launch.grid[0],
      launch.grid[1],
      launch.grid[2],
      launch.workgroup_size[0],
      launch.workgroup_size[1],
      launch.workgroup_size[2],
      launch.dimensions,
      launch.local_bytes,
      amd_queue.private_segment_aperture_base_hi,
      amd_queue.group_segment_aperture_base_hi,
      reinterpret_cast<uint64_t>(queue),
      hostcall_buffer_,
      heap_,
      launch.flags & KEEL_LAUNCH_COOPERATIVE ? new_grid_state(launch, kernarg)
                                             : faulting_address(Service::kGridSynchronisation),
      faulting_address(Service::kDeviceLaunches),
      faulting_address(Service::kDeviceLaunches)};
  for (const Slot& slot : slots_) store_argument(block + slot.offset, values[slot.kind], slot.size);
}

}  // namespace keel::hsa
