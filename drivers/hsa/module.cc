// The rules are those of LLVM's AMDGPU user guide.
#include "drivers/hsa/module.h"

#include <elf.h>

#include <algorithm>
#include <bit>
#include <cstring>

#include "base/arithmetic.h"
#include "drivers/hsa/device.h"
#include "drivers/hsa/memory.h"

namespace keel::hsa {
namespace {

constexpr uint64_t kMaxArgumentBytes = base::kMebibyte;

// A packet's unused dimensions must be 1, even where the grid has fewer than its workgroups.
uint32_t dimensions_of(const keel_driver_launch_t& launch) {
  for (uint32_t axis = 2; axis >= launch.dimensions; --axis) {
    if (launch.workgroup_size[axis] != 1) return axis + 1;
  }
  return launch.dimensions;
}

// ROCr loads code for a generic processor only from 6.4 on, where it lists that as a second
// instruction set. An older one gets a copy that is labelled like Keel's own kernels.
std::vector<uint8_t> relabel_if_generic(const Device& device, driver::Bytes code) {
  constexpr size_t kProcessor = offsetof(Elf64_Ehdr, e_flags);
  constexpr size_t kGenericVersion = kProcessor + 3;
  const driver::Bytes own = TransferKernels::code_for(device.processor);
  if (code[kGenericVersion] == 0 || own.empty() ||
      collect<hsa_isa_t>(api().hsa_agent_iterate_isas, device.agent).size() > 1) {
    return {};
  }
  std::vector<uint8_t> copy(code.begin(), code.end());
  copy[kProcessor] = own[kProcessor];
  copy[kGenericVersion] = 0;
  return copy;
}

// Code object v4 has no flag for a stack without a bound. LLVM allows 16 KiB for one instead.
bool has_guessed_stack(const codeobj::Kernel& kernel, driver::Bytes code) {
  constexpr uint8_t kVersion4 = 2;
  return code[EI_ABIVERSION] <= kVersion4 && kernel.scratch_bytes >= 16 * base::kKibibyte;
}

}  // namespace

Kernel::Kernel(Device& device, const codeobj::Kernel& description, uint64_t descriptor)
    : device_(device),
      description_(description),
      descriptor_(descriptor),
      hidden_(device, description) {
  const uint32_t alignment = description.argument_block_alignment.value_or(1);
  if (description.argument_block_size > kMaxArgumentBytes ||
      alignment > KernargRing::kMaxAlignment || std::popcount(alignment) > 1) {
    base::fail(KEEL_ERROR_BAD_CODE_OBJECT, "the arguments of kernel \"", description.name,
               "\" take ", description.argument_block_size.value_or(0), " bytes, aligned to ",
               alignment, ". The limits are ", kMaxArgumentBytes, ", and a power of two up to ",
               KernargRing::kMaxAlignment, ".");
  }
  for (uint32_t index = 0; index < description.parameters.size(); ++index) {
    const codeobj::Parameter& parameter = description.parameters[index];
    if (parameter.kind != KEEL_PARAMETER_LOCAL) continue;
    local_slots_.push_back({index, std::max(parameter.pointee_alignment.value_or(16), 1u)});
  }
  info.kernel.scratch_bytes = std::min<uint64_t>(
      description.scratch_bytes.value_or(0) + (description.dynamic_stack ? device.stack_bytes : 0),
      UINT32_MAX);
}

// Dynamic local memory must follow the static part directly: the compiler has fixed its address.
uint32_t Kernel::place_local_arguments(const keel_driver_launch_t& launch, std::byte* block) const {
  uint64_t end = description_.local_bytes.value_or(0) + launch.local_bytes;
  for (const auto [index, alignment] : local_slots_) {
    const codeobj::Parameter& parameter = description_.parameters[index];
    end = base::round_up(end, alignment);
    store_argument(block + *parameter.offset, end, *parameter.size);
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
  // Scalar loads may read past the last argument, to the end of its line.
  const uint32_t size = KernargRing::whole_lines(
      std::max(description_.argument_block_size.value_or(0), launch.packed_size));
  std::byte* block = kernarg.allocate(size, description_.argument_block_alignment.value_or(1));
  std::copy_n(static_cast<const std::byte*>(launch.packed), launch.packed_size, block);
  std::memset(block + launch.packed_size, 0, size - launch.packed_size);
  hidden_.write(block, launch, kernarg, queue);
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

// The least that waves, registers, barriers and local memory allow. On RDNA a workgroup may spread
// over a pair of compute units, which can hold a few more than twice this.
uint32_t Kernel::occupancy(uint32_t workgroup_size, uint64_t local_bytes) {
  constexpr uint64_t kBarriers = 16;
  constexpr uint64_t kScalarGranule = 16;
  const UnitResources unit = device_.processor.unit_resources().value();
  const uint64_t lanes =
      std::max(description_.subgroup_size.value_or(0), device_.info.subgroup_size);
  const uint64_t vectors =
      std::max(description_.registers.value_or(0), 1u) * lanes / device_.info.subgroup_size;
  uint64_t waves_per_simd = unit.vector_registers / base::round_up(vectors, unit.vector_granule);
  if (unit.scalar_registers != 0) {
    const uint64_t scalars = std::max(description_.scalar_registers.value_or(0), 1u);
    waves_per_simd =
        std::min(waves_per_simd, unit.scalar_registers / base::round_up(scalars, kScalarGranule));
  }
  const uint64_t waves =
      std::min(waves_per_simd * read_info(device_.agent, HSA_AMD_AGENT_INFO_NUM_SIMDS_PER_CU),
               read_info(device_.agent, HSA_AMD_AGENT_INFO_MAX_WAVES_PER_CU));
  const uint64_t group_waves = base::divide_up(workgroup_size, lanes);
  const uint64_t groups = group_waves > 1 ? std::min(waves / group_waves, kBarriers) : waves;
  const uint64_t local = base::saturating_add(description_.local_bytes.value_or(0), local_bytes);
  if (local == 0) return groups;
  return std::min(groups, device_.info.max_local_bytes / unit.local_granule /
                              base::divide_up(local, unit.local_granule));
}

Module::Module(Device& device, driver::Bytes code)
    : device_(device),
      code_(code),
      contents_(codeobj::read_contents(code)),
      relabelled_(relabel_if_generic(device, code)),
      reader_("read the code object",
              [&](auto* out) {
                return api().hsa_code_object_reader_create_from_memory(
                    relabelled_.empty() ? code.data() : relabelled_.data(), code.size(), out);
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
  codeobj::Kernel description = *found;
  description.dynamic_stack |= has_guessed_stack(description, code_);
  return std::make_unique<Kernel>(
      device_, description,
      read_info(find_symbol(found->descriptor_symbol), HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_OBJECT));
}

std::unique_ptr<driver::Memory> Module::variable(const char* name) {
  const auto found = std::ranges::find(contents_.variables, name, &codeobj::Variable::name);
  if (found == contents_.variables.end()) {
    base::fail(KEEL_ERROR_NOT_FOUND, "the module has no variable \"", name, '"');
  }
  return Memory::of_variable(
      device_, read_info(find_symbol(found->name), HSA_EXECUTABLE_SYMBOL_INFO_VARIABLE_ADDRESS),
      *found->size);
}

}  // namespace keel::hsa
