#include "drivers/vulkan/mesa_shaders.h"

#include <spirv/unified1/GLSL.std.450.h>

#include <bit>
#include <cstdlib>

#include "codeobj/spirv_editor.h"
#include "codeobj/spirv_grammar.h"
#include "drivers/vulkan/lavapipe_nesting.h"

namespace keel::vulkan {
namespace {

using codeobj::Instruction;
using codeobj::SpirvEditor;
using Words = SpirvEditor::Words;

// The operands that follow the result.
Words operands_of(const Instruction& instruction) {
  Words operands;
  for (size_t word = 3; word < instruction.size(); ++word) operands.push_back(instruction[word]);
  return operands;
}

// Lavapipe runs a subgroup as one vector, and masks the lanes that have not taken a branch. But if
// it sees that all lanes have the same device address, it reads from there with no mask, also when
// no lane has come that way. So `if (pointer) x = *pointer` crashes, as may a loop's last test.
// This adds to each address a zero that lavapipe believes to differ between lanes.
void mask_reads_through_addresses(SpirvEditor& editor) {
  const auto makes_an_address = [&](const Instruction& instruction) {
    const uint32_t opcode = instruction.opcode();
    if (opcode != SpvOpConvertUToPtr && opcode != SpvOpBitcast && opcode != SpvOpLoad &&
        opcode != SpvOpCompositeExtract)
      return false;
    const Instruction* type = editor.module.global(instruction[1]);
    return type && type->opcode() == SpvOpTypePointer &&
           (*type)[2] == SpvStorageClassPhysicalStorageBuffer;
  };
  uint32_t lane_variable = 0;
  editor.for_each_instruction([&](const Instruction& instruction) {
    if (!makes_an_address(instruction)) return;
    const uint32_t word = editor.type(SpvOpTypeInt, {32, 0});
    // An imported device may have addresses but no 64-bit integers.
    const uint32_t address = editor.type(SpvOpTypeVector, {word, 2});
    if (!lane_variable) {
      editor.require(SpvCapabilityGroupNonUniform);
      lane_variable = editor.built_in(SpvBuiltInSubgroupLocalInvocationId, word);
    }
    // Bit 1 of a square is never set. The shader may have declared the variable as signed.
    const Instruction* own = editor.module.variable(lane_variable);
    const uint32_t lane =
        editor.emit(SpvOpLoad, own ? (*editor.module.global((*own)[1]))[3] : word, {lane_variable});
    const uint32_t square = editor.emit(SpvOpIMul, word, {lane, lane});
    const uint32_t zero =
        editor.emit(SpvOpBitwiseAnd, word, {square, editor.constant(SpvOpConstant, word, {2})});
    const uint32_t pointer =
        editor.emit(instruction.opcode(), instruction[1], operands_of(instruction));
    const uint32_t sum = editor.emit(SpvOpIAdd, address,
                                     {editor.emit(SpvOpBitcast, address, {pointer}),
                                      editor.emit(SpvOpCompositeConstruct, address, {zero, zero})});
    editor.emit(SpvOpBitcast, instruction[1], {sum}, instruction[2]);
  });
}

// Without AVX-512, lavapipe's trunc, round and roundEven treat a double as a float. Its floor is
// right, and so is the rounding of a sum.
void round_doubles_by_hand(SpirvEditor& editor) {
  editor.for_each_instruction([&](const Instruction& call) {
    if (call.opcode() != SpvOpExtInst) return;
    const Instruction* set = editor.module.global(call[3]);
    if (!set || set->opcode() != SpvOpExtInstImport || set->string(2) != "GLSL.std.450") return;
    const uint32_t function = call[4];
    if (function != GLSLstd450Trunc && function != GLSLstd450Round &&
        function != GLSLstd450RoundEven)
      return;
    const uint32_t type = call[1];
    const Instruction* whole = editor.module.global(type);
    const bool is_vector = whole && whole->opcode() == SpvOpTypeVector;
    const Instruction* lane = is_vector ? editor.module.global((*whole)[2]) : whole;
    if (!lane || (*lane)[2] != 64) return;

    const auto glsl = [&](GLSLstd450 name, Words operands) {
      operands.insert(operands.begin(), {call[3], name});
      return editor.emit(SpvOpExtInst, type, operands);
    };
    const auto exact = [&](SpvOp opcode, uint32_t a, uint32_t b, uint32_t result = 0) {
      result = editor.emit(opcode, type, {a, b}, result);
      editor.decorate(result, SpvDecorationNoContraction);
      return result;
    };
    uint32_t size = glsl(GLSLstd450FAbs, {call[5]});
    if (function == GLSLstd450Trunc) {
      size = glsl(GLSLstd450Floor, {size});
    } else {
      // From 2^52 on, every double is whole.
      uint32_t big =
          editor.constant(SpvOpConstant, (*lane)[1], {0, std::bit_cast<uint64_t>(0x1p52) >> 32});
      if (is_vector) big = editor.constant(SpvOpConstantComposite, type, Words((*whole)[3], big));
      const uint32_t shift = exact(SpvOpFMul, big, glsl(GLSLstd450Step, {size, big}));
      size = exact(SpvOpFSub, exact(SpvOpFAdd, size, shift), shift);
    }
    exact(SpvOpFMul, glsl(GLSLstd450FSign, {call[5]}), size, call[2]);
  });
}

// Mesa compares a constant with an integer that was widened to 64 bits by comparing in 32 bits,
// after a check that the constant is in range. Older versions have +2^31 for the low end of that
// range. This extends the sign by arithmetic, which Mesa does not take for a conversion.
void extend_signs_by_hand(SpirvEditor& editor) {
  std::map<uint32_t, uint32_t> types;  // Of the values in functions.
  const auto lane_of = [&](uint32_t type) {
    const Instruction* whole = editor.module.global(type);
    return whole && whole->opcode() == SpvOpTypeVector ? editor.module.global((*whole)[2]) : whole;
  };
  editor.for_each_instruction([&](const Instruction& instruction) {
    const char* const operands = codeobj::spirv_operands(instruction.opcode());
    if (operands && std::string_view(operands).starts_with("TR"))
      types[instruction[2]] = instruction[1];
    if (instruction.opcode() != SpvOpSConvert) return;
    const Instruction* from = lane_of(types[instruction[3]]);
    const Instruction* to = lane_of(instruction[1]);
    if (!from || !to || to->opcode() != SpvOpTypeInt || (*from)[2] != 32 || (*to)[2] != 64) return;
    uint32_t wide = editor.type(SpvOpTypeInt, {64, 0});
    uint32_t sign = editor.constant(SpvOpConstant, wide, {1u << 31, 0});
    if (const Instruction* whole = editor.module.global(instruction[1]); whole != to) {
      wide = editor.type(SpvOpTypeVector, {wide, (*whole)[3]});
      sign = editor.constant(SpvOpConstantComposite, wide, Words((*whole)[3], sign));
    }
    const uint32_t bits = editor.emit(SpvOpUConvert, wide, {instruction[3]});
    editor.emit(SpvOpISub, instruction[1], {editor.emit(SpvOpBitwiseXor, wide, {bits, sign}), sign},
                instruction[2]);
  });
}

// Lavapipe takes a subgroup's barrier for one of the whole workgroup, and up to version 23 a memory
// barrier too. Subgroups that meet more of them than the first one does are then never resumed. A
// subgroup's lanes run in step, and the old versions order no memory for a barrier.
void keep_only_workgroup_barriers(SpirvEditor& editor, bool has_memory_barriers) {
  editor.for_each_instruction([&](const Instruction& barrier) {
    if (barrier.opcode() == SpvOpMemoryBarrier && !has_memory_barriers) editor.remove();
    if (barrier.opcode() != SpvOpControlBarrier) return;
    const Instruction* scope = editor.module.global(barrier[1]);
    if (scope && scope->opcode() == SpvOpConstant && (*scope)[3] == SpvScopeSubgroup)
      editor.remove();
  });
}

}  // namespace

std::vector<uint32_t> mend_for_mesa(const Physical& physical, driver::Bytes shader) {
  constexpr std::string_view kMesa = "Mesa ";
  const char* const version = physical.properties12.driverInfo;
  if (!std::string_view(version).starts_with(kMesa)) return {};
  SpirvEditor editor(shader);
  codeobj::keep_conversions(editor);
  const long major = std::strtol(version + kMesa.size(), nullptr, 10);
  if (major < 26) extend_signs_by_hand(editor);
  if (physical.is_lavapipe()) {
    limit_nesting(editor);
    if (major >= 23) mask_reads_through_addresses(editor);
    round_doubles_by_hand(editor);
    keep_only_workgroup_barriers(editor, major >= 24);
  }
  return editor.finish();
}

}  // namespace keel::vulkan
