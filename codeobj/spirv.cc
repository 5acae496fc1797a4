// Finds the kernels of a SPIR-V module, in its Vulkan and OpenCL flavours.
#include <algorithm>
#include <map>

#include "base/scalar_types.h"
#include "codeobj/annotations.h"
#include "codeobj/images.h"
#include "codeobj/spirv_layout.h"

namespace keel::codeobj {
namespace {

std::string_view opaque_name(uint32_t opcode) {
  switch (opcode) {
    case SpvOpTypeImage:
      return "image";
    case SpvOpTypeSampler:
      return "sampler";
    case SpvOpTypeSampledImage:
      return "sampled_image";
    case SpvOpTypeArray:
    case SpvOpTypeRuntimeArray:
      return "descriptor_array";
    case SpvOpTypeAccelerationStructureKHR:
      return "acceleration_structure";
    case SpvOpTypePipe:
      return "pipe";
    case SpvOpTypeQueue:
      return "queue";
    default:
      return "unknown_type";
  }
}

// For a shader that was made from OpenCL C.
void restore_signature(Kernel& kernel, uint32_t local_words_constant) {
  kernel.local_words_constant = local_words_constant;
  kernel.workgroup_size_is_open = kernel.workgroup_size_constants[0].has_value();
  for (Parameter& parameter : kernel.parameters) restore_from_push_constant_name(parameter);
}

class SpirvReader {
 public:
  SpirvReader(Bytes image, std::span<const SpecializationValue> values)
      : module_(image),
        layout_(module_, values),
        budget_(image.size()),
        lists_all_variables_(SpirvModule::version(image) >= Version{1, 4}) {}

  Contents read() {
    Contents contents{.spirv_capabilities = module_.capabilities()};
    for (const Instruction& global : module_.globals()) read_global(global, contents);
    for (auto& [id, constant] : constants_) contents.constants.push_back(std::move(constant));
    for (const auto& [id, function] : module_.functions()) {
      const std::string_view name = module_.linkage_name(id);
      const bool built_in = name.starts_with("__spirv_") || name.starts_with("llvm.");
      contents.needs_linking |= !function.has_body && !built_in;
    }
    for (const Instruction& entry : module_.entry_points()) {
      if (entry[1] == SpvExecutionModelGLCompute || entry[1] == SpvExecutionModelKernel) {
        contents.kernels.push_back(read_kernel(entry));
      }
    }
    const auto local_words =
        std::ranges::find(contents.constants, kLocalWordsConstant, &SpecializationConstant::name);
    if (local_words != contents.constants.end()) {
      for (Kernel& kernel : contents.kernels) restore_signature(kernel, local_words->id);
    }
    return contents;
  }

 private:
  uint32_t opcode_of(uint32_t id) const {
    const Instruction* global = module_.global(id);
    return global ? global->opcode() : uint32_t{SpvOpNop};
  }

  // What a pointer type points to, or 0.
  uint32_t pointee(uint32_t type) const {
    return opcode_of(type) == SpvOpTypePointer ? (*module_.global(type))[3] : 0;
  }

  // A signedness of 0 stands for both "unsigned" and "not told".
  keel_value_type_t value_type(uint32_t id) const {
    switch (opcode_of(id)) {
      case SpvOpTypeInt:
        return (*module_.global(id))[3] == 1 ? KEEL_VALUE_SIGNED : KEEL_VALUE_INTEGER;
      case SpvOpTypeFloat:  // A further operand names an encoding other than IEEE's.
        return module_.global(id)->size() == 3 ? KEEL_VALUE_FLOAT : KEEL_VALUE_UNKNOWN;
      case SpvOpTypeVector:
      case SpvOpTypeMatrix:
      case SpvOpTypeArray:
      case SpvOpTypeStruct:
        return KEEL_VALUE_COMPOSITE;
      default:
        return KEEL_VALUE_UNKNOWN;
    }
  }

  // The one type of all the numbers in a block, through its arrays, vectors and matrices.
  keel_scalar_type_t scalar_in_block(uint32_t type) {
    if (opcode_of(type) != SpvOpTypeStruct) return KEEL_SCALAR_UNKNOWN;
    const Instruction& block = *module_.global(type);
    keel_scalar_type_t common = KEEL_SCALAR_UNKNOWN;
    for (size_t word = 2; word < block.size(); ++word) {
      const keel_scalar_type_t scalar = scalar_in(block[word]);
      if (word > 2 && scalar != common) return KEEL_SCALAR_UNKNOWN;
      common = scalar;
    }
    // Other languages, such as HLSL, make their untyped buffers of 32-bit words.
    return common == KEEL_SCALAR_UINT32 && !module_.is_from_glsl() ? 0 : common;
  }

  keel_scalar_type_t scalar_in(uint32_t type) {
    for (;; type = (*module_.global(type))[2]) {
      budget_.spend(4);
      const uint32_t opcode = opcode_of(type);
      if (opcode != SpvOpTypeArray && opcode != SpvOpTypeRuntimeArray &&
          opcode != SpvOpTypeVector && opcode != SpvOpTypeMatrix) {
        break;
      }
    }
    const keel_value_type_t kind = value_type(type);
    return base::scalar_type_of(kind == KEEL_VALUE_INTEGER ? uint32_t{KEEL_VALUE_UNSIGNED} : kind,
                                size_of(type).value_or(0));
  }

  uint32_t data_type(const Instruction& variable) const {
    if (variable.opcode() != kOpUntypedVariable) return pointee(variable[1]);
    return variable.size() > 4 ? variable[4] : 0;
  }

  std::optional<uint64_t> size_of(uint32_t type) const {
    const auto extent = layout_.extent(type);
    return extent ? std::optional(extent->size) : std::nullopt;
  }

  void read_global(const Instruction& global, Contents& contents) {
    const uint32_t opcode = global.opcode();
    if (opcode >= SpvOpSpecConstantTrue && opcode <= SpvOpSpecConstant) {
      const auto id = module_.decoration(global[2], SpvDecorationSpecId);
      const auto bits = layout_.value(global[2]);
      if (!id || !bits) return;
      const uint64_t size = opcode == SpvOpSpecConstant ? *size_of(global[1]) : 4;
      // glslang declares the constant behind a workgroup size twice.
      constants_.emplace(*id, SpecializationConstant{*id, std::string(module_.name(global[2])),
                                                     static_cast<uint32_t>(size), *bits});
    } else if (opcode == SpvOpConstantComposite || opcode == SpvOpSpecConstantComposite) {
      if (module_.decoration(global[2], SpvDecorationBuiltIn) == SpvBuiltInWorkgroupSize) {
        size_built_in_ = &global;
      }
    } else if (opcode == SpvOpVariable && module_.is_opencl()) {
      const bool shared =
          global[3] == SpvStorageClassCrossWorkgroup || global[3] == SpvStorageClassUniformConstant;
      const std::string_view name = module_.linkage_name(global[2]);
      if (shared && !name.empty() && !module_.decoration(global[2], SpvDecorationBuiltIn)) {
        contents.variables.push_back({std::string(name), size_of(data_type(global))});
      }
    }
  }

  std::set<uint32_t> used_variables(const Instruction& entry) {
    std::set<uint32_t> variables;
    if (lists_all_variables_ && !module_.is_opencl()) {
      for (size_t word = entry.after_string(3); word < entry.size(); ++word) {
        if (module_.variable(entry[word])) variables.insert(entry[word]);
      }
      return variables;
    }
    std::set<uint32_t> reached = {entry[2]};
    for (std::vector<uint32_t> pending = {entry[2]}; !pending.empty();) {
      const SpirvModule::Function& function = module_.functions().at(pending.back());
      pending.pop_back();
      budget_.spend(8 * (function.variables.size() + function.callees.size()));
      variables.insert(function.variables.begin(), function.variables.end());
      for (const uint32_t callee : function.callees) {
        if (reached.insert(callee).second) pending.push_back(callee);
      }
    }
    return variables;
  }

  // The three sizes are the operands from word 3 on, in all three ways to give them.
  void set_workgroup_size(const Instruction& source, bool literal, Kernel& kernel) const {
    kernel.workgroup_size.emplace();
    for (size_t axis = 0; axis < 3; ++axis) {
      const uint32_t operand = source[3 + axis];
      const auto size = literal ? operand : layout_.value(operand);
      kernel.workgroup_size_constants[axis] =
          literal ? std::nullopt : module_.decoration(operand, SpvDecorationSpecId);
      if (!size) kernel.workgroup_size.reset();
      if (kernel.workgroup_size) (*kernel.workgroup_size)[axis] = narrow(*size, "a workgroup size");
    }
  }

  void read_modes(const Instruction& entry, Kernel& kernel) {
    for (const Instruction& mode : module_.execution_modes(entry[2])) {
      budget_.spend(16);
      if (mode[2] == SpvExecutionModeLocalSize || mode[2] == SpvExecutionModeLocalSizeId) {
        set_workgroup_size(mode, mode[2] == SpvExecutionModeLocalSize, kernel);
      } else if (mode[2] == SpvExecutionModeSubgroupSize) {
        kernel.subgroup_size = mode[3];
      }
    }
    // The specification lets the built-in override the modes.
    if (size_built_in_) set_workgroup_size(*size_built_in_, false, kernel);
  }

  std::optional<uint64_t> local_bytes(const std::set<uint32_t>& variables) const {
    uint64_t total = 0;
    uint64_t blocks = 0;  // Those with an explicit layout all start at the same place.
    for (const uint32_t id : variables) {
      const Instruction& variable = *module_.variable(id);
      if (variable[3] != SpvStorageClassWorkgroup) continue;
      const auto extent = layout_.extent(data_type(variable));
      if (!extent) return std::nullopt;
      if (module_.decoration(data_type(variable), SpvDecorationBlock)) {
        blocks = std::max(blocks, extent->size);
      } else {
        total = add(align_up(total, extent->alignment), extent->size);
      }
    }
    return add(total, blocks);
  }

  void append(Parameter parameter, Kernel& kernel) {
    budget_.spend(sizeof parameter + parameter.name.size());
    kernel.parameters.push_back(std::move(parameter));
    check_limit(kernel.parameters.size(), limits::kParameters, "the number of parameters");
  }

  Parameter read_binding(const Instruction& variable, uint32_t binding) {
    const uint32_t type = data_type(variable);
    const bool block = opcode_of(type) == SpvOpTypeStruct;
    std::string_view name = module_.name(variable[2]);
    // A GLSL block without an instance name is known by its member.
    if (name.empty() && block && module_.global(type)->size() == 3) name = module_.name(type, 0);
    if (name.empty()) name = module_.name(type);
    budget_.spend(name.size());
    return {.name = std::string(name),
            .kind = block ? KEEL_PARAMETER_BUFFER : KEEL_PARAMETER_OPAQUE,
            .pointee = scalar_in_block(type),
            .detail = std::string(block ? "" : opaque_name(opcode_of(type))),
            .binding = Binding{
                .set = module_.decoration(variable[2], SpvDecorationDescriptorSet).value_or(0),
                .binding = binding,
                // Before SPIR-V 1.3, a storage buffer was a uniform with this decoration.
                .uniform = variable[3] == SpvStorageClassUniform &&
                           !module_.decoration(type, SpvDecorationBufferBlock),
                .least_bytes = block ? size_of(type).value_or(0) : 0}};
  }

  void read_bindings(const std::set<uint32_t>& variables, Kernel& kernel) {
    std::map<std::pair<uint32_t, uint32_t>, Parameter> bindings;
    for (const uint32_t id : variables) {
      const auto binding = module_.decoration(id, SpvDecorationBinding);
      if (!binding) continue;
      const Parameter parameter = read_binding(*module_.variable(id), *binding);
      // Several variables may view one binding as different types.
      Parameter& known =
          bindings.try_emplace({parameter.binding->set, *binding}, parameter).first->second;
      known.binding->least_bytes =
          std::min(known.binding->least_bytes, parameter.binding->least_bytes);
      if (known.pointee != parameter.pointee) known.pointee = KEEL_SCALAR_UNKNOWN;
    }
    for (auto& [place, parameter] : bindings) append(std::move(parameter), kernel);
  }

  void read_push_constants(uint32_t type, Kernel& kernel) {
    if (opcode_of(type) != SpvOpTypeStruct) refuse("SPIR-V push constants must be a struct");
    const Instruction& block = *module_.global(type);
    for (uint32_t member = 0; member + 2 < block.size(); ++member) {
      const uint32_t opcode = opcode_of(block[2 + member]);
      const bool pointer = opcode == SpvOpTypePointer || opcode == kOpTypeUntypedPointer;
      Parameter parameter{.name = std::string(module_.name(type, member)),
                          .kind = pointer ? KEEL_PARAMETER_BUFFER : KEEL_PARAMETER_VALUE,
                          .type = value_type(block[2 + member]),
                          .pointee = scalar_in_block(pointee(block[2 + member])),
                          .offset = module_.decoration(type, SpvDecorationOffset, member)};
      if (!parameter.offset) refuse("push constant ", quote(parameter.name), " has no offset");
      const auto extent = layout_.member_extent(block, member);
      if (!extent) kernel.packed_size.reset();
      if (extent) parameter.size = narrow(extent->size, "the size of a push constant");
      if (kernel.packed_size) {
        const uint64_t end = *parameter.offset + extent->size;
        kernel.packed_size = std::max(*kernel.packed_size, narrow(end, "the push constants' size"));
      }
      append(std::move(parameter), kernel);
    }
  }

  // SPIR-V does not say how OpenCL packs arguments, so they have no offsets.
  Parameter read_opencl_parameter(const Instruction& declared) const {
    const uint32_t id = declared[2];
    uint32_t type = declared[1];
    Parameter parameter{.name = std::string(module_.name(id)), .kind = KEEL_PARAMETER_VALUE};
    const uint32_t opcode = opcode_of(type);
    if (module_.is_by_value(id)) {
      type = pointee(type);
    } else if (opcode == SpvOpTypePointer || opcode == kOpTypeUntypedPointer) {
      const bool local = (*module_.global(type))[2] == SpvStorageClassWorkgroup;
      parameter.kind = local ? KEEL_PARAMETER_LOCAL : KEEL_PARAMETER_BUFFER;
      parameter.pointee_alignment = module_.decoration(id, SpvDecorationAlignment);
    } else if (!size_of(type)) {
      parameter.kind = KEEL_PARAMETER_OPAQUE;
      parameter.detail = opaque_name(opcode);
    }
    parameter.type = value_type(type);
    if (const auto size = size_of(type)) parameter.size = narrow(*size, "the size of a parameter");
    return parameter;
  }

  Kernel read_kernel(const Instruction& entry) {
    Kernel kernel{.name = std::string(entry.string(3))};
    read_modes(entry, kernel);
    const std::set<uint32_t> variables = used_variables(entry);
    kernel.local_bytes = local_bytes(variables);
    if (entry[1] == SpvExecutionModelKernel) {
      for (const Instruction& parameter : module_.functions().at(entry[2]).parameters) {
        append(read_opencl_parameter(parameter), kernel);
      }
      return kernel;
    }
    kernel.packed_size = 0;
    read_bindings(variables, kernel);
    for (const uint32_t id : variables) {
      const Instruction& variable = *module_.variable(id);
      if (variable[3] == SpvStorageClassPushConstant) {
        read_push_constants(data_type(variable), kernel);
      }
    }
    return kernel;
  }

  SpirvModule module_;
  SpirvLayout layout_;
  Budget budget_;
  bool lists_all_variables_;  // In each entry point's interface.
  std::map<uint32_t, SpecializationConstant> constants_;
  const Instruction* size_built_in_ = nullptr;
};

}  // namespace

Image describe_spirv(Bytes image) {
  const Version version = SpirvModule::version(image);
  for (size_t word = kSpirvHeaderWords;;) {
    const Instruction instruction = Instruction::at(image, word);
    if (instruction.opcode() == SpvOpMemoryModel) {
      return {.format = Format::kSpirv,
              .target = instruction[2] == SpvMemoryModelOpenCL ? "opencl" : "vulkan",
              .version = version};
    }
    word += instruction.size();
  }
}

Contents read_spirv(Bytes image, std::span<const SpecializationValue> values) {
  return SpirvReader(image, values).read();
}

size_t spirv_extent(Bytes bytes) {
  size_t end = 0;  // Of the last function.
  bool between_functions = false;
  size_t offset = kSpirvHeaderWords * 4;
  while (offset + 4 <= bytes.size()) {
    const auto first = load<uint32_t>(bytes, offset, "");
    const uint32_t opcode = first & 0xffff;
    const size_t size = (first >> 16) * 4;
    const bool may_follow = (opcode == SpvOpFunction && size == 20) || opcode == SpvOpLine ||
                            opcode == SpvOpNoLine || opcode == SpvOpExtInst;
    if (size == 0 || size > bytes.size() - offset || (between_functions && !may_follow)) break;
    offset += size;
    if (opcode == SpvOpFunction) between_functions = false;
    if (opcode == SpvOpFunctionEnd) {
      between_functions = true;
      end = offset;
    }
  }
  return end != 0 ? end : std::min(offset, bytes.size());
}

}  // namespace keel::codeobj
