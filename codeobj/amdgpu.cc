// AMD's code objects, as LLVM's AMDGPU user guide describes them.
#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "codeobj/amdgpu_grid_barrier.h"
#include "codeobj/amdgpu_metadata.h"
#include "codeobj/elf.h"
#include "codeobj/images.h"
#include "codeobj/targets.h"

namespace keel::codeobj {
namespace {

constexpr uint8_t kHsaAbi = 64;
constexpr uint8_t kVersion2Kernel = 10;  // A symbol type.
// Note types. Only the last has the owner "AMDGPU" and not "AMD".
enum : uint32_t { kIsaNote = 3, kYamlNote = 10, kMsgpackNote = 32 };

uint32_t major_version(const Elf64_Ehdr& header) {
  if (header.e_ident[EI_OSABI] != kHsaAbi) {
    refuse("this AMD GPU code is not for HSA (its OS ABI is ", header.e_ident[EI_OSABI],
           "): compile for amdgcn-amd-amdhsa");
  }
  return header.e_ident[EI_ABIVERSION] + 2;
}

// For a header that names no processor, or one newer than this reader.
std::string processor_from_notes(Bytes image) {
  Elf elf(image);
  for (const Elf::Note& note : elf.notes()) {
    if (note.owner == "AMD" && note.type == kIsaNote) {
      const auto isa = load<std::array<uint32_t, 3>>(note.bytes, 4, "the ISA note");
      return base::concat("gfx", isa[0], isa[1], base::hex(isa[2]).substr(2));
    }
    if (note.owner == "AMDGPU" && note.type == kMsgpackNote) {
      const std::string target = target_in(read_msgpack_metadata(note.bytes).target);
      if (!target.empty()) return target.substr(0, target.find(':'));
    }
  }
  return "gfx-unknown-" + base::hex(elf.header().e_flags & 0xff);
}

std::string features(uint32_t version, uint32_t flags) {
  // Before v4 a feature is one bit, and cannot be left open. Version 2 does not know sramecc.
  if (version < 4) {
    return base::concat(version == 3 && flags & 0x200 ? ":sramecc+" : "",
                        flags & 0x100 ? ":xnack+" : "");
  }
  const auto feature = [](std::string_view name, uint32_t setting) {
    return setting < 2 ? std::string() : base::concat(':', name, setting == 3 ? '+' : '-');
  };
  return feature("sramecc", flags >> 10 & 3) + feature("xnack", flags >> 8 & 3);
}

// The descriptor is what the hardware runs by, so it decides over the metadata.
void read_descriptor(Elf& elf, const Elf::Symbol& symbol, Kernel& kernel) {
  struct Descriptor {
    uint32_t local_bytes;
    uint32_t scratch_bytes;
    uint32_t argument_bytes;
    uint32_t reserved;
    uint64_t entry_offset;  // From the descriptor, and may wrap around.
    std::array<uint32_t, 8> registers;
    uint16_t properties;
  };
  static_assert(sizeof(Descriptor) == 64);
  constexpr uint16_t kDynamicStack = 1 << 11;
  const auto descriptor = load<Descriptor>(elf.contents(symbol, sizeof(Descriptor)), 0, "");
  if (elf.header().e_type != ET_REL &&
      !(elf.is_loaded(symbol.value, 0) &&
        elf.is_loaded(symbol.value + descriptor.entry_offset, PF_X))) {
    refuse("kernel ", quote(kernel.name), " starts outside the image's code");
  }
  kernel.local_bytes = descriptor.local_bytes;
  kernel.scratch_bytes = descriptor.scratch_bytes;
  kernel.dynamic_stack |= (descriptor.properties & kDynamicStack) != 0;
  kernel.argument_block_size =
      std::max(kernel.argument_block_size.value_or(0), descriptor.argument_bytes);
}

// Version 2 puts an amd_kernel_code_t before each kernel's code.
void read_version2_header(const Elf& elf, const Elf::Symbol& symbol, Kernel& kernel) {
  constexpr uint32_t kDynamicStack = 1 << 20;
  const Bytes header = elf.contents(symbol, 256);
  kernel.dynamic_stack = load<uint32_t>(header, 56, "") & kDynamicStack;
  kernel.scratch_bytes = load<uint32_t>(header, 60, "");
  kernel.local_bytes = load<uint32_t>(header, 64, "");
  kernel.argument_block_size =
      std::max(kernel.argument_block_size.value_or(0), load<uint32_t>(header, 72, ""));
  kernel.scalar_registers = load<uint16_t>(header, 84, "");
  kernel.registers = load<uint16_t>(header, 86, "");
  kernel.argument_block_alignment = 1u << (header[100] & 31);
  kernel.subgroup_size = 1u << (header[103] & 31);
}

// No real kernel takes both of these arguments, since one is HIP's and the other OpenCL's.
void find_services(Kernel& kernel) {
  const auto takes = [&](std::string_view kind) {
    return std::ranges::count(kernel.hidden_parameters, kind, &Parameter::detail) > 0;
  };
  const bool takes_grid_state = takes("hidden_multigrid_sync_arg");
  kernel.lists_every_service = takes_grid_state && takes("hidden_default_queue");
  kernel.synchronises_grid = takes_grid_state && !kernel.lists_every_service;
}

std::vector<Kernel> read_metadata(Elf& elf) {
  std::vector<Kernel> kernels;
  // A file that was linked from several objects has a note from each.
  for (const Elf::Note& note : elf.notes()) {
    AmdgpuMetadata metadata;
    if (note.owner == "AMDGPU" && note.type == kMsgpackNote) {
      metadata = read_msgpack_metadata(note.bytes);
    } else if (note.owner == "AMD" && note.type == kYamlNote) {
      metadata = read_yaml_metadata(as_text(note.bytes));
    }
    for (Kernel& kernel : metadata.kernels) {
      elf.budget().spend(sizeof kernel + sizeof(Parameter) * (kernel.parameters.size() +
                                                              kernel.hidden_parameters.size()));
      if (kernel.descriptor_symbol.empty()) kernel.descriptor_symbol = kernel.name;
      find_services(kernel);
      kernels.push_back(std::move(kernel));
    }
  }
  return kernels;
}

bool is_descriptor(const Elf::Symbol& symbol) {
  return symbol.type == kVersion2Kernel ||
         (symbol.type == STT_OBJECT && symbol.name.ends_with(".kd"));
}

// Those that a loader can find by name, apart from the compiler's own.
bool is_variable(const Elf::Symbol& symbol) {
  return symbol.type == STT_OBJECT && symbol.binding != STB_LOCAL &&
         !symbol.name.starts_with("__hip_cuid_") && !symbol.name.starts_with("__oclc_");
}

}  // namespace

Image describe_amdgpu(Bytes image) {
  const Elf64_Ehdr header = read_elf_header(image);
  const uint32_t version = major_version(header);
  std::string processor(amdgpu_processor(header.e_flags & 0xff));
  if (processor.empty()) processor = processor_from_notes(image);
  return {.format = Format::kAmdgpu,
          .target = processor + features(version, header.e_flags),
          .version = Version{version, 0}};
}

Contents read_amdgpu(Bytes image) {
  Elf elf(image);
  major_version(elf.header());
  elf.check_references();
  Contents contents{.kernels = read_metadata(elf), .needs_linking = elf.header().e_type == ET_REL};
  std::unordered_set<std::string> described;
  for (const Kernel& kernel : contents.kernels) described.insert(kernel.descriptor_symbol);

  std::unordered_map<std::string_view, Elf::Symbol> descriptors;
  std::unordered_map<std::string_view, Elf::Symbol> functions;
  const std::vector<Elf::Symbol> symbols = elf.symbols();
  for (const Elf::Symbol& symbol : symbols) {
    if (!symbol.section) {
      contents.needs_linking |= symbol.binding == STB_GLOBAL && symbol.undefined;
    } else if (is_descriptor(symbol) || described.contains(std::string(symbol.name))) {
      descriptors.emplace(symbol.name, symbol);
      if (!described.emplace(symbol.name).second) continue;
      const size_t suffix = symbol.type == kVersion2Kernel ? 0 : 3;
      contents.kernels.push_back(
          {.name = std::string(symbol.name.substr(0, symbol.name.size() - suffix)),
           .parameters_known = false,
           .descriptor_symbol = std::string(symbol.name)});
    } else if (symbol.type == STT_FUNC) {
      functions.emplace(symbol.name, symbol);
    } else if (is_variable(symbol)) {
      contents.variables.push_back({std::string(symbol.name), symbol.size});
    }
  }
  const std::set<uint64_t> synchronising = functions_that_reach_grid_barrier(elf, symbols);
  for (Kernel& kernel : contents.kernels) {
    const auto found = descriptors.find(kernel.descriptor_symbol);
    if (found == descriptors.end()) {
      refuse("kernel ", quote(kernel.name), " has no descriptor ", quote(kernel.descriptor_symbol));
    }
    if (found->second.type == kVersion2Kernel) {
      read_version2_header(elf, found->second, kernel);
    } else {
      read_descriptor(elf, found->second, kernel);
    }
    if (const auto code = functions.find(kernel.name); code != functions.end()) {
      kernel.synchronises_grid |= synchronising.contains(code->second.value);
    }
  }
  return contents;
}

}  // namespace keel::codeobj
