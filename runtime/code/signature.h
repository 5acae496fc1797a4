// Describes a code object's kernels in the public structs. Their strings point into the argument.
#pragma once

#include "codeobj/codeobj.h"
#include "keel/signature.h"

namespace keel::runtime {

// A number, or KEEL_UNKNOWN.
template <typename T>
uint64_t or_unknown(const std::optional<T>& number) {
  return number ? uint64_t{*number} : KEEL_UNKNOWN;
}

inline const char* detail_of(const codeobj::Parameter& parameter) {
  if (parameter.kind == KEEL_PARAMETER_OPAQUE) return parameter.detail.c_str();
  if (!parameter.binding) return "";
  return parameter.binding->uniform ? "uniform" : "storage";
}

inline keel_parameter_info_t parameter_info(const codeobj::Parameter& parameter) {
  const bool hidden = parameter.kind == KEEL_PARAMETER_HIDDEN;
  return {.struct_size = sizeof(keel_parameter_info_t),
          .kind = parameter.kind,
          .name = (hidden ? parameter.detail : parameter.name).c_str(),
          .size = or_unknown(parameter.size),
          .offset = or_unknown(parameter.offset),
          .set = parameter.binding ? parameter.binding->set : KEEL_UNKNOWN,
          .binding = parameter.binding ? parameter.binding->binding : KEEL_UNKNOWN,
          .detail = detail_of(parameter),
          .type = parameter.type,
          .pointee = parameter.pointee};
}

inline keel_kernel_info_t kernel_info(const codeobj::Kernel& kernel) {
  auto size = kernel.workgroup_size.value_or(std::array<uint32_t, 3>{});
  if (kernel.workgroup_size_is_open) size = {};
  return {.struct_size = sizeof(keel_kernel_info_t),
          .parameter_count = static_cast<uint32_t>(kernel.parameters.size()),
          .name = kernel.name.c_str(),
          .workgroup_size = {size[0], size[1], size[2]},
          .max_workgroup_size = or_unknown(kernel.max_workgroup_size),
          .subgroup_size = or_unknown(kernel.subgroup_size),
          .packed_size = or_unknown(kernel.packed_size),
          .local_bytes = or_unknown(kernel.local_bytes),
          .scratch_bytes = or_unknown(kernel.scratch_bytes),
          .registers = or_unknown(kernel.registers),
          .scalar_registers = or_unknown(kernel.scalar_registers)};
}

}  // namespace keel::runtime
