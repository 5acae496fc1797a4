// The rules are those of LLVM's AMDGPU user guide.
#include "drivers/hsa/module.h"

#include <hsa/amd_hsa_queue.h>

#include <algorithm>
#include <bit>
#include <cstring>

#include "base/arithmetic.h"
#include "drivers/hsa/device.h"
#include "drivers/hsa/memory.h"

namespace keel::hsa {
namespace {

constexpr uint64_t kMaxArgumentBytes = base::kMebibyte;

// The hidden arguments that are not zero, in the order of hidden_values.
constexpr auto kHiddenNames = std::to_array<std::string_view>(
    {"hidden_block_count_x", "hidden_block_count_y", "hidden_block_count_z", "hidden_group_size_x",
     "hidden_group_size_y", "hidden_group_size_z", "hidden_grid_dims", "hidden_dynamic_lds_size",
     "hidden_private_base", "hidden_shared_base", "hidden_queue_ptr"});

std::array<uint64_t, kHiddenNames.size()> hidden_values(const keel_driver_launch_t& launch,
                                                        const hsa_queue_t* queue) {
  const auto& amd_queue = *reinterpret_cast<const amd_queue_t*>(queue);
  return {launch.grid[0],
          launch.grid[1],
          launch.grid[2],
          launch.workgroup_size[0],
          launch.workgroup_size[1],
          launch.workgroup_size[2],
          launch.dimensions,
          launch.local_bytes,
          amd_queue.private_segment_aperture_base_hi,
          amd_queue.group_segment_aperture_base_hi,
          reinterpret_cast<uint64_t>(queue)};
}

// Keel's grids start at zero and hold whole workgroups.
bool is_always_zero(std::string_view kind) {
  return kind == "hidden_none" || kind.starts_with("hidden_global_offset_") ||
         kind.starts_with("hidden_remainder_");
}

// Services of HIP's and OpenCL's runtimes. Where the compiler cannot see all that a kernel calls,
// as at -O0, it lists all of them. The first then tells of that, since hardly any kernel uses it.
constexpr auto kServices = std::to_array<std::string_view>(
    {"hidden_multigrid_sync_arg", "hidden_hostcall_buffer", "hidden_heap_v1",
     "hidden_default_queue", "hidden_completion_action"});

// Host and GPU are both little-endian.
void store(std::byte* slot, uint64_t value, uint32_t size) {
  std::memcpy(slot, &value, std::min<size_t>(size, sizeof value));
}

// A packet's unused dimensions must be 1, even where the grid has fewer than its workgroups.
uint32_t dimensions_of(const keel_driver_launch_t& launch) {
  for (uint32_t axis = 2; axis >= launch.dimensions; --axis) {
    if (launch.workgroup_size[axis] != 1) return axis + 1;
  }
  return launch.dimensions;
}

}  // namespace

bool knows_occupancy(std::string_view processor) {
  return processor.starts_with("gfx90") || processor.starts_with("gfx94");
}

Kernel::Kernel(const Device& device, const codeobj::Kernel& description, uint64_t descriptor)
    : device_(device), description_(description), descriptor_(descriptor) {
  const uint32_t alignment = description.argument_block_alignment.value_or(1);
  if (description.argument_block_size > kMaxArgumentBytes ||
      alignment > KernargRing::kMaxAlignment || std::popcount(alignment) > 1) {
    base::fail(KEEL_ERROR_BAD_CODE_OBJECT, "the arguments of kernel \"", description.name,
               "\" take ", description.argument_block_size.value_or(0), " bytes, aligned to ",
               alignment, ". The limits are ", kMaxArgumentBytes, ", and a power of two up to ",
               KernargRing::kMaxAlignment, ".");
  }
  plan_hidden_arguments();
  for (uint32_t index = 0; index < description.parameters.size(); ++index) {
    const codeobj::Parameter& parameter = description.parameters[index];
    if (parameter.kind != KEEL_PARAMETER_LOCAL) continue;
    local_slots_.push_back({index, std::max(parameter.pointee_alignment.value_or(16), 1u)});
  }
  info.kernel.scratch_bytes = std::min<uint64_t>(
      description.scratch_bytes.value_or(0) + (description.dynamic_stack ? device.stack_bytes : 0),
      UINT32_MAX);
}

void Kernel::plan_hidden_arguments() {
  const auto& hidden = description_.hidden_parameters;
  const bool lists_all = std::ranges::count(hidden, kServices.front(), &codeobj::Parameter::detail);
  for (const codeobj::Parameter& parameter : hidden) {
    const std::string& kind = parameter.detail;
    if (const auto known = std::ranges::find(kHiddenNames, kind); known != kHiddenNames.end()) {
      hidden_slots_.push_back(
          {*parameter.offset, *parameter.size, static_cast<size_t>(known - kHiddenNames.begin())});
    } else if (!is_always_zero(kind) && !(lists_all && std::ranges::count(kServices, kind))) {
      base::fail(KEEL_ERROR_UNSUPPORTED, "kernel \"", description_.name, "\" takes ", kind,
                 ", which Keel does not provide. Build it without the printf, assert, malloc and "
                 "device-side launches of HIP and OpenCL.");
    }
  }
}

// Dynamic local memory must follow the static part directly: the compiler has fixed its address.
uint32_t Kernel::place_local_arguments(const keel_driver_launch_t& launch, std::byte* block) const {
  uint64_t end = description_.local_bytes.value_or(0) + launch.local_bytes;
  for (const auto [index, alignment] : local_slots_) {
    const codeobj::Parameter& parameter = description_.parameters[index];
    end = base::round_up(end, alignment);
    store(block + *parameter.offset, end, *parameter.size);
    end += launch.arguments[index].size;
  }
  if (end > device_.info.max_local_bytes) {
    base::fail(KEEL_ERROR_INVALID_ARGUMENT, "with its local arguments aligned, kernel \"",
               description_.name, "\" needs ", end, " bytes of local memory, but the device has ",
               device_.info.max_local_bytes);
  }
  return end;
}

hsa_kernel_dispatch_packet_t Kernel::encode(const keel_driver_launch_t& launch,
                                            KernargRing& kernarg, const hsa_queue_t* queue) const {
  const uint32_t size = std::max(description_.argument_block_size.value_or(0), launch.packed_size);
  std::byte* block = kernarg.allocate(size, description_.argument_block_alignment.value_or(1));
  std::copy_n(static_cast<const std::byte*>(launch.packed), launch.packed_size, block);
  std::memset(block + launch.packed_size, 0, size - launch.packed_size);
  if (!hidden_slots_.empty()) {
    const auto values = hidden_values(launch, queue);
    for (const HiddenSlot& slot : hidden_slots_) {
      store(block + slot.offset, values[slot.value], slot.size);
    }
  }
  const auto& group = launch.workgroup_size;
  return {.setup = static_cast<uint16_t>(dimensions_of(launch)),
          .workgroup_size_x = static_cast<uint16_t>(group[0]),
          .workgroup_size_y = static_cast<uint16_t>(group[1]),
          .workgroup_size_z = static_cast<uint16_t>(group[2]),
          .grid_size_x = launch.grid[0] * group[0],
          .grid_size_y = launch.grid[1] * group[1],
          .grid_size_z = launch.grid[2] * group[2],
          .private_segment_size = static_cast<uint32_t>(info.kernel.scratch_bytes),
          .group_segment_size = place_local_arguments(launch, block),
          .kernel_object = descriptor_,
          .kernarg_address = block};
}

// The least that waves, registers, barriers and local memory allow, on GCN 5 and CDNA 1 to 3.
uint32_t Kernel::occupancy(uint32_t workgroup_size, uint64_t local_bytes) {
  constexpr uint64_t kBarriers = 16;
  constexpr uint64_t kScalarRegisters = 800;
  constexpr uint64_t kLocalGranule = 512;
  const std::string_view processor = device_.processor();
  // These keep vector and matrix registers in one file of twice the size.
  const uint64_t scale = processor == "gfx90a" || processor.starts_with("gfx94") ? 2 : 1;
  const uint64_t vectors = std::max(description_.registers.value_or(0), 1u);
  const uint64_t scalars = std::max(description_.scalar_registers.value_or(0), 1u);
  const uint64_t waves_per_simd =
      std::min(256 * scale / base::round_up(vectors, 4 * scale), kScalarRegisters / scalars);
  const uint64_t waves =
      std::min(waves_per_simd * read_info(device_.agent, HSA_AMD_AGENT_INFO_NUM_SIMDS_PER_CU),
               read_info(device_.agent, HSA_AMD_AGENT_INFO_MAX_WAVES_PER_CU));
  const uint64_t group_waves = base::divide_up(workgroup_size, device_.info.subgroup_size);
  const uint64_t groups = group_waves > 1 ? std::min(waves / group_waves, kBarriers) : waves;
  const uint64_t local = base::saturating_add(description_.local_bytes.value_or(0), local_bytes);
  if (local == 0) return groups;
  return std::min(
      groups, device_.info.max_local_bytes / kLocalGranule / base::divide_up(local, kLocalGranule));
}

Module::Module(const Device& device, driver::Bytes code)
    : device_(device),
      code_(code),
      contents_(codeobj::read_contents(code)),
      reader_("read the code object",
              [&](auto* out) {
                return api().hsa_code_object_reader_create_from_memory(code.data(), code.size(),
                                                                       out);
              }),
      executable_("make an executable", [&](auto* out) {
        return api().hsa_executable_create_alt(
            read_info<hsa_profile_t>(device.agent, HSA_AGENT_INFO_PROFILE),
            HSA_DEFAULT_FLOAT_ROUNDING_MODE_DEFAULT, nullptr, out);
      }) {
  if (contents_.needs_linking) {
    base::fail(KEEL_ERROR_BAD_CODE_OBJECT,
               "the code object is relocatable or uses symbols that it does not define. Link it "
               "with ld.lld -shared, and with the device libraries that it calls.");
  }
  check(api().hsa_executable_load_agent_code_object(executable_.get(), device.agent, reader_.get(),
                                                    nullptr, nullptr),
        base::concat("load the code object on ", device.info.target));
  check(api().hsa_executable_freeze(executable_.get(), nullptr), "finish loading the code object");
}

hsa_executable_symbol_t Module::find_symbol(const std::string& name) const {
  hsa_executable_symbol_t symbol{};
  check(api().hsa_executable_get_symbol_by_name(executable_.get(), name.c_str(), &device_.agent,
                                                &symbol),
        base::concat("find the symbol \"", name, '"'));
  return symbol;
}

std::unique_ptr<driver::Kernel> Module::create_kernel(const char* name, driver::Constants) {
  const auto found = std::ranges::find(contents_.kernels, name, &codeobj::Kernel::name);
  if (found == contents_.kernels.end()) {
    base::fail(KEEL_ERROR_NOT_FOUND, "the module has no kernel \"", name, '"');
  }
  return std::make_unique<Kernel>(
      device_, *found,
      read_info(find_symbol(found->descriptor_symbol), HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_OBJECT));
}

std::unique_ptr<driver::Memory> Module::variable(const char* name) {
  const auto found = std::ranges::find(contents_.variables, name, &codeobj::Variable::name);
  if (found == contents_.variables.end()) {
    base::fail(KEEL_ERROR_NOT_FOUND, "the module has no variable \"", name, '"');
  }
  return Memory::borrow(
      device_, read_info(find_symbol(found->name), HSA_EXECUTABLE_SYMBOL_INFO_VARIABLE_ADDRESS),
      *found->size);
}

}  // namespace keel::hsa
