// NVIDIA's cubins. The format has no specification: this follows what ptxas writes and what
// cuobjdump prints for it.
#include <algorithm>
#include <unordered_map>

#include "codeobj/elf.h"
#include "codeobj/images.h"

namespace keel::codeobj {
namespace {

constexpr uint8_t kKernelSymbol = 0x10;  // In st_other.
constexpr uint8_t kCudaObject = 13;      // The type of variables before linking.

// The attributes of .nv.info and .nv.info.KERNEL.
enum : uint8_t {
  kMaxThreads = 0x05,
  kRequiredThreads = 0x10,
  kFrameSize = 0x11,
  kMinStackSize = 0x12,
  kParameter = 0x17,
  kRegisterCount = 0x2f,
  kLargeParameter = 0x45,  // In kernels with more than 4 KiB of parameters.
};

// An attribute of .nv.compat.
constexpr uint8_t kArchitectureSpecificAttribute = 0x09;

void for_each_attribute(Elf& elf, const Elf::Section* section, auto visit) {
  constexpr uint8_t kWithLength = 4;  // The other formats keep their value in place of the length.
  if (!section) return;
  elf.budget().spend(section->bytes.size());
  for (uint64_t offset = 0; offset < section->bytes.size();) {
    const Bytes head = slice(section->bytes, offset, 4, "a cubin attribute");
    if (head[0] < 1 || head[0] > kWithLength) {
      refuse("section ", quote(section->name), " has an attribute of unknown format ", head[0]);
    }
    offset += head.size();
    Bytes value = head.subspan(2);
    if (head[0] == kWithLength) {
      value = slice(section->bytes, offset, load<uint16_t>(head, 2, ""), "a cubin attribute");
      offset += value.size();
    }
    visit(head[1], value);
  }
}

uint32_t architecture(const Elf64_Ehdr& header) {
  return (header.e_ident[EI_ABIVERSION] >= 8 ? header.e_flags >> 8 : header.e_flags) & 0xff;
}

void read_parameter(uint8_t attribute, Bytes value, Budget& budget, Kernel& kernel) {
  struct Record {
    uint32_t index;
    uint16_t ordinal;
    uint16_t offset;
    uint32_t bits;
  };
  enum : uint32_t { kNone = 0, kShared = 2, kConstant = 3, kGlobal = 4, kGeneric = 5 };
  const auto record = load<Record>(value, 0, "a cubin's parameter");
  const bool large = attribute == kLargeParameter;
  const uint32_t size = large ? record.bits & 0xffff : record.bits >> 18;
  const uint32_t pointer = large ? record.bits >> 16 : record.bits;
  const uint32_t alignment_log = pointer & 0xff;
  const uint32_t space = pointer >> 8 & 0xf;

  Parameter parameter{.size = size, .offset = record.offset};
  if (space == kShared) {
    parameter.kind = KEEL_PARAMETER_LOCAL;
  } else if (space == kConstant || space == kGlobal || space == kGeneric) {
    parameter.kind = KEEL_PARAMETER_BUFFER;
  } else if (size != 8 || record.offset % 8 != 0) {
    parameter.kind = KEEL_PARAMETER_VALUE;
  }
  if (space != kNone && alignment_log > 0 && alignment_log < 32) {
    parameter.pointee_alignment = 1u << alignment_log;
  }
  if (record.ordinal >= kernel.parameters.size()) {
    budget.spend((record.ordinal + 1 - kernel.parameters.size()) * sizeof(Parameter));
    kernel.parameters.resize(record.ordinal + 1);
  }
  kernel.parameters[record.ordinal] = parameter;
  kernel.packed_size = std::max(*kernel.packed_size, record.offset + size);
}

void read_kernel_attributes(Elf& elf, const Elf::Section* section, Kernel& kernel) {
  for_each_attribute(elf, section, [&](uint8_t attribute, Bytes value) {
    if (attribute == kParameter || attribute == kLargeParameter) {
      read_parameter(attribute, value, elf.budget(), kernel);
    } else if (attribute == kRequiredThreads || attribute == kMaxThreads) {
      const auto size = load<std::array<uint32_t, 3>>(value, 0, "a cubin's block size");
      kernel.max_workgroup_size =
          narrow(multiply(multiply(size[0], size[1]), size[2]), "a kernel's block size");
      if (attribute == kRequiredThreads) kernel.workgroup_size = size;
    }
  });
  for (size_t index = 0; index < kernel.parameters.size(); ++index) {
    if (!kernel.parameters[index].size) {
      refuse("kernel ", quote(kernel.name), " does not describe its parameter ", index);
    }
  }
}

// What .nv.info says about the function with a given symbol index.
struct Resources {
  std::optional<uint32_t> registers;
  std::optional<uint32_t> frame;
  std::optional<uint32_t> stack;  // With its callees'. All ones if they recurse.
};

std::unordered_map<uint32_t, Resources> read_resources(Elf& elf) {
  std::unordered_map<uint32_t, Resources> resources;
  for_each_attribute(elf, elf.find(".nv.info"), [&](uint8_t attribute, Bytes value) {
    const auto field = attribute == kRegisterCount  ? &Resources::registers
                       : attribute == kFrameSize    ? &Resources::frame
                       : attribute == kMinStackSize ? &Resources::stack
                                                    : nullptr;
    if (!field) return;
    const auto [symbol, amount] = load<std::array<uint32_t, 2>>(value, 0, "a cubin attribute");
    resources[symbol].*field = amount;
  });
  return resources;
}

uint64_t shared_bytes(const Elf& elf, const Elf::Section* section) {
  // From sm_90 on, a linked kernel's section starts with the system's own shared memory.
  constexpr uint64_t kReserved = 1024;
  const uint64_t size = section ? section->header.sh_size : 0;
  const bool reserves = architecture(elf.header()) >= 90 && elf.header().e_type != ET_REL;
  return reserves && size >= kReserved ? size - kReserved : size;
}

bool is_cubin_variable(const Elf::Symbol& symbol) {
  if (!symbol.section || (symbol.type != STT_OBJECT && symbol.type != kCudaObject)) return false;
  const std::string_view home = symbol.section->name;
  // Bank 3 holds __constant__ variables. Names with a dollar sign are the compiler's own.
  return (home.starts_with(".nv.global") || home == ".nv.constant3") && !symbol.name.empty() &&
         !symbol.name.starts_with('$');
}

}  // namespace

Image describe_cubin(Bytes image) {
  Elf elf(image);
  const uint8_t abi = elf.header().e_ident[EI_ABIVERSION];
  // CUDA 12 flags targets such as sm_90a in the header, and CUDA 13 in a section.
  bool specific = elf.header().e_flags & (abi >= 8 ? 0x8 : 0x800);
  for_each_attribute(elf, elf.find(".nv.compat"), [&](uint8_t attribute, Bytes value) {
    if (attribute == kArchitectureSpecificAttribute && !value.empty() && value[0] != 0)
      specific = true;
  });
  return {.format = Format::kCubin,
          .target = base::concat("sm_", architecture(elf.header()), specific ? "a" : ""),
          .version = Version{abi, 0}};
}

Contents read_cubin(Bytes image) {
  Elf elf(image);
  elf.check_references();
  std::unordered_map<std::string_view, const Elf::Section*> sections;
  for (const Elf::Section& section : elf.sections()) sections.emplace(section.name, &section);
  const auto find = [&](const std::string& name) {
    const auto found = sections.find(name);
    return found == sections.end() ? nullptr : found->second;
  };

  Contents contents{.needs_linking = elf.header().e_type == ET_REL};
  auto resources = read_resources(elf);
  const std::vector<Elf::Symbol> symbols = elf.symbols();
  for (uint32_t index = 0; index < symbols.size(); ++index) {
    const Elf::Symbol& symbol = symbols[index];
    if (is_cubin_variable(symbol))
      contents.variables.push_back({std::string(symbol.name), symbol.size});
    if (symbol.type != STT_FUNC || !(symbol.other & kKernelSymbol) || !symbol.section) continue;

    Kernel kernel{.name = std::string(symbol.name), .packed_size = 0, .subgroup_size = kWarpSize};
    if (symbol.section->bytes.empty()) refuse("kernel ", quote(kernel.name), " has no code");
    read_kernel_attributes(elf, find(".nv.info." + kernel.name), kernel);
    kernel.local_bytes = shared_bytes(elf, find(".nv.shared." + kernel.name));
    const Resources& used = resources[index];
    kernel.dynamic_stack = used.stack == UINT32_MAX;
    kernel.scratch_bytes = used.stack && !kernel.dynamic_stack ? used.stack : used.frame;
    // Older toolkits keep the register count only in the header of the code's section.
    const uint32_t in_header = symbol.section->header.sh_info >> 24;
    if (used.registers || in_header != 0) kernel.registers = used.registers.value_or(in_header);
    contents.kernels.push_back(std::move(kernel));
  }
  return contents;
}

}  // namespace keel::codeobj
