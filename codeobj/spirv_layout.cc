#include "codeobj/spirv_layout.h"

#include <algorithm>

namespace keel::codeobj {

// Everything is defined before what is made of it, so one pass is enough and nothing recurses.
SpirvLayout::SpirvLayout(const SpirvModule& module, std::span<const SpecializationValue> values)
    : module_(module) {
  const auto given = [&](const Instruction& constant, uint64_t bits) {
    const auto id = module.decoration(constant[2], SpvDecorationSpecId);
    for (const SpecializationValue& value : values) {
      if (value.id == id) bits = value.bits;
    }
    return bits;
  };
  for (const Instruction& global : module.globals()) {
    switch (const uint32_t opcode = global.opcode()) {
      case SpvOpConstant:
      case SpvOpSpecConstant:
        define(global,
               given(global, uint64_t{global.size() > 4 ? global[4] : 0} << 32 | global[3]));
        break;
      case SpvOpConstantTrue:
      case SpvOpSpecConstantTrue:
        define(global, given(global, 1) != 0);
        break;
      case SpvOpConstantFalse:
      case SpvOpSpecConstantFalse:
      case SpvOpConstantNull:
        define(global, given(global, 0) != 0);
        break;
      case SpvOpSpecConstantOp:
        define(global, evaluate(global));
        break;
      case SpvOpTypePointer:
      case kOpTypeUntypedPointer:
        extents_[global[1]] = {module.pointer_size(), module.pointer_size()};
        break;
      default:
        if (opcode < SpvOpTypeBool || opcode > SpvOpTypeStruct) break;
        if (const auto measured = measure(global)) extents_[global[1]] = *measured;
    }
  }
}

void SpirvLayout::define(const Instruction& constant, std::optional<uint64_t> bits) {
  const auto type = extent(constant[1]);
  const Instruction* declared = module_.global(constant[1]);
  if (!bits || !type || !declared || declared->opcode() > SpvOpTypeFloat) return;
  if (type->size == 0 || type->size > 8) return;
  const auto width = static_cast<uint32_t>(type->size * 8);
  values_[constant[2]] = {*bits & UINT64_MAX >> (64 - width), width};
}

std::optional<uint64_t> SpirvLayout::value(uint32_t constant) const {
  const auto found = values_.find(constant);
  return found == values_.end() ? std::nullopt : std::optional(found->second.bits);
}

std::optional<uint64_t> SpirvLayout::evaluate(const Instruction& operation) const {
  const uint32_t opcode = operation[3];
  if (opcode == SpvOpCompositeExtract) {
    const Instruction* whole = module_.global(operation[4]);
    const bool listed = whole && (whole->opcode() == SpvOpConstantComposite ||
                                  whole->opcode() == SpvOpSpecConstantComposite);
    const size_t word = size_t{3} + operation[5];
    if (!listed || operation.size() != 6 || word >= whole->size()) return std::nullopt;
    return value((*whole)[word]);
  }
  const auto first = values_.find(operation[4]);
  const auto last = values_.find(operation[operation.size() - 1]);
  if (first == values_.end() || last == values_.end()) return std::nullopt;
  const uint64_t a = first->second.bits;
  const uint64_t b = last->second.bits;
  const int64_t signed_a = first->second.as_signed();
  const int64_t signed_b = last->second.as_signed();
  if (opcode >= SpvOpUDiv && opcode <= SpvOpSMod &&
      (b == 0 || (signed_a == INT64_MIN && signed_b == -1))) {
    return std::nullopt;
  }
  // clang-format off
  switch (opcode) {
    case SpvOpUConvert: return a;
    case SpvOpSConvert: return signed_a;
    case SpvOpSNegate: return 0 - a;
    case SpvOpNot: return ~a;
    case SpvOpLogicalNot: return a == 0;
    case SpvOpIAdd: return a + b;
    case SpvOpISub: return a - b;
    case SpvOpIMul: return a * b;
    case SpvOpUDiv: return a / b;
    case SpvOpSDiv: return signed_a / signed_b;
    case SpvOpUMod: return a % b;
    case SpvOpSRem: return signed_a % signed_b;
    case SpvOpSMod: {
      const int64_t rest = signed_a % signed_b;
      return rest != 0 && (rest < 0) != (signed_b < 0) ? rest + signed_b : rest;
    }
    case SpvOpShiftLeftLogical: return a << (b & 63);
    case SpvOpShiftRightLogical: return a >> (b & 63);
    case SpvOpShiftRightArithmetic: return signed_a >> (b & 63);
    case SpvOpBitwiseOr: case SpvOpLogicalOr: return a | b;
    case SpvOpBitwiseAnd: case SpvOpLogicalAnd: return a & b;
    case SpvOpBitwiseXor: return a ^ b;
    case SpvOpIEqual: case SpvOpLogicalEqual: return a == b;
    case SpvOpINotEqual: case SpvOpLogicalNotEqual: return a != b;
    case SpvOpULessThan: return a < b;
    case SpvOpULessThanEqual: return a <= b;
    case SpvOpUGreaterThan: return a > b;
    case SpvOpUGreaterThanEqual: return a >= b;
    case SpvOpSLessThan: return signed_a < signed_b;
    case SpvOpSLessThanEqual: return signed_a <= signed_b;
    case SpvOpSGreaterThan: return signed_a > signed_b;
    case SpvOpSGreaterThanEqual: return signed_a >= signed_b;
    case SpvOpSelect: return a != 0 ? value(operation[5]) : b;
    default: return std::nullopt;
  }
  // clang-format on
}

std::optional<SpirvLayout::Extent> SpirvLayout::extent(uint32_t type) const {
  if (const auto found = extents_.find(type); found != extents_.end()) return found->second;
  // A struct may hold a pointer that is only defined after it.
  const Instruction* declared = module_.global(type);
  if (!declared || declared->opcode() != SpvOpTypePointer) return std::nullopt;
  return Extent{module_.pointer_size(), module_.pointer_size()};
}

// Without explicit offsets and strides, Vulkan counts by its storage-buffer rules and OpenCL by
// C's.
std::optional<SpirvLayout::Extent> SpirvLayout::measure(const Instruction& type) const {
  const uint32_t opcode = type.opcode();
  if (opcode == SpvOpTypeBool) return module_.is_opencl() ? Extent{1, 1} : Extent{4, 4};
  if (opcode == SpvOpTypeInt || opcode == SpvOpTypeFloat) return Extent{type[2] / 8, type[2] / 8};
  if (opcode == SpvOpTypeStruct) return measure_structure(type);
  const bool sequence = opcode == SpvOpTypeVector || opcode == SpvOpTypeMatrix ||
                        opcode == SpvOpTypeArray || opcode == SpvOpTypeRuntimeArray;
  if (!sequence) return std::nullopt;
  const auto element = extent(type[2]);
  if (opcode == SpvOpTypeRuntimeArray) return Extent{0, element ? element->alignment : 1};
  if (!element) return std::nullopt;
  if (opcode == SpvOpTypeVector) {
    const uint64_t padded = multiply(element->size, type[3] == 3 ? 4 : type[3]);
    return Extent{module_.is_opencl() ? padded : multiply(element->size, type[3]), padded};
  }
  const auto count = opcode == SpvOpTypeMatrix ? type[3] : value(type[3]);
  if (!count) return std::nullopt;
  const auto stride = module_.decoration(type[1], SpvDecorationArrayStride);
  return Extent{multiply(*count, stride ? *stride : align_up(element->size, element->alignment)),
                element->alignment};
}

std::optional<SpirvLayout::Extent> SpirvLayout::member_extent(const Instruction& structure,
                                                              uint32_t member) const {
  const uint32_t type = structure[2 + member];
  auto result = extent(type);
  // A matrix's stride and order belong to the member, not to its type.
  const auto stride = module_.decoration(structure[1], SpvDecorationMatrixStride, member);
  const Instruction* matrix = module_.global(type);
  if (result && stride && matrix && matrix->opcode() == SpvOpTypeMatrix) {
    const Instruction* column = module_.global((*matrix)[2]);
    const bool by_rows = column && module_.decoration(structure[1], SpvDecorationRowMajor, member);
    result->size = multiply(*stride, by_rows ? (*column)[3] : (*matrix)[3]);
  }
  return result;
}

std::optional<SpirvLayout::Extent> SpirvLayout::measure_structure(const Instruction& type) const {
  const bool packed = module_.decoration(type[1], SpvDecorationCPacked).has_value();
  bool explicit_offsets = false;
  Extent whole;
  for (uint32_t member = 0; member + 2 < type.size(); ++member) {
    const auto part = member_extent(type, member);
    if (!part) return std::nullopt;
    const uint64_t alignment = packed ? 1 : part->alignment;
    const auto offset = module_.decoration(type[1], SpvDecorationOffset, member);
    explicit_offsets |= offset.has_value();
    const uint64_t start = offset ? *offset : align_up(whole.size, alignment);
    whole = {std::max(whole.size, add(start, part->size)), std::max(whole.alignment, alignment)};
  }
  if (!explicit_offsets) whole.size = align_up(whole.size, whole.alignment);
  return whole;
}

}  // namespace keel::codeobj
