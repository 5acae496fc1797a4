#include "drivers/vulkan/shader_edits.h"

#include <algorithm>
#include <map>
#include <set>

namespace keel::vulkan {
namespace {

using codeobj::Instruction;
using codeobj::SpirvEditor;
using Words = SpirvEditor::Words;

uint32_t unused_binding(const codeobj::SpirvModule& module) {
  std::set<uint32_t> used;
  for (const Instruction& global : module.globals()) {
    if (global.opcode() != SpvOpVariable && global.opcode() != codeobj::kOpUntypedVariable)
      continue;
    const auto binding = module.decoration(global[2], SpvDecorationBinding);
    if (binding && module.decoration(global[2], SpvDecorationDescriptorSet).value_or(0) == 0)
      used.insert(*binding);
  }
  uint32_t binding = 0;
  while (used.contains(binding)) ++binding;
  return binding;
}

// Whether the device wants one setting of a control for both widths.
bool are_tied(const FloatControl& control, uint32_t width, uint32_t other) {
  return width == other || control.independence == VK_SHADER_FLOAT_CONTROLS_INDEPENDENCE_NONE ||
         (control.independence == VK_SHADER_FLOAT_CONTROLS_INDEPENDENCE_32_BIT_ONLY &&
          width != 32 && other != 32);
}

}  // namespace

// From Vulkan 1.2 on, uniform buffers allow every layout that push constants do.
uint32_t move_push_constants_to_buffer(SpirvEditor& editor) {
  const uint32_t binding = unused_binding(editor.module);
  editor.for_each_declaration([&](const Instruction& instruction) {
    switch (instruction.opcode()) {
      case SpvOpCapability:
        if (instruction[1] == SpvCapabilityStoragePushConstant8)
          editor.change_word(1, SpvCapabilityUniformAndStorageBuffer8BitAccess);
        if (instruction[1] == SpvCapabilityStoragePushConstant16)
          editor.change_word(1, SpvCapabilityUniformAndStorageBuffer16BitAccess);
        break;
      case SpvOpTypePointer:
      case codeobj::kOpTypeUntypedPointer:
        if (instruction[2] == SpvStorageClassPushConstant)
          editor.change_word(2, SpvStorageClassUniform);
        break;
      case SpvOpVariable:
      case codeobj::kOpUntypedVariable:
        if (instruction[3] != SpvStorageClassPushConstant) break;
        editor.change_word(3, SpvStorageClassUniform);
        editor.decorate(instruction[2], SpvDecorationDescriptorSet, {0});
        editor.decorate(instruction[2], SpvDecorationBinding, {binding});
        break;
      default:
        break;
    }
  });
  return binding;
}

void ask_for_ieee_arithmetic(const Physical& physical, SpirvEditor& editor) {
  std::set<uint32_t> used;
  for (const Instruction& global : editor.module.globals()) {
    if (global.opcode() == SpvOpTypeFloat) used.insert(global[2]);
  }
  for (const FloatControl& control : float_controls(physical)) {
    if (!control.is_ieee) continue;
    for (size_t index = 0; index < kFloatWidths.size(); ++index) {
      // Tied widths get the control together, or not at all.
      bool wanted = false;
      bool possible = control.supported[index];
      for (size_t other = 0; other < kFloatWidths.size(); ++other) {
        if (!used.contains(kFloatWidths[other]) ||
            !are_tied(control, kFloatWidths[index], kFloatWidths[other]))
          continue;
        wanted = true;
        possible = possible && control.supported[other];
      }
      if (!wanted || !possible) continue;
      editor.require(SpvCapability(control.capability));
      editor.add_execution_mode(SpvExecutionMode(control.execution_mode), kFloatWidths[index]);
    }
  }
}

void flatten_workgroup(const std::array<uint32_t, 3>& size, SpirvEditor& editor) {
  const uint32_t word = editor.type(SpvOpTypeInt, {32, 0});
  const uint32_t triple = editor.type(SpvOpTypeVector, {word, 3});
  const auto constant = [&](uint32_t x, uint32_t y, uint32_t z) {
    Words lanes;
    for (const uint32_t lane : {x, y, z})
      lanes.push_back(editor.constant(SpvOpConstant, word, {lane}));
    return editor.constant(SpvOpConstantComposite, triple, lanes);
  };
  // The constant with this decoration sets the size. The shader goes on reading the former one.
  editor.for_each_declaration([&](const Instruction& instruction) {
    if (instruction.opcode() == SpvOpDecorate && instruction[2] == SpvDecorationBuiltIn &&
        instruction[3] == SpvBuiltInWorkgroupSize)
      editor.remove();
  });
  editor.decorate(constant(size[0] * size[1] * size[2], 1, 1), SpvDecorationBuiltIn,
                  {SpvBuiltInWorkgroupSize});

  const uint32_t index = editor.built_in(SpvBuiltInLocalInvocationIndex, word);
  const uint32_t group = editor.built_in(SpvBuiltInWorkgroupId, triple);
  const uint32_t sizes = constant(size[0], size[1], size[2]);
  const uint32_t strides = constant(1, size[0], size[0] * size[1]);
  std::map<uint32_t, Instruction> lane_pointers;
  editor.for_each_instruction([&](const Instruction& instruction) {
    if (instruction.opcode() == SpvOpAccessChain)
      lane_pointers.emplace(instruction[2], instruction);
    if (instruction.opcode() != SpvOpLoad) return;
    const auto lane = lane_pointers.find(instruction[3]);
    const bool is_whole = lane == lane_pointers.end();
    const auto which =
        editor.module.decoration(is_whole ? instruction[3] : lane->second[3], SpvDecorationBuiltIn);
    if (which != SpvBuiltInLocalInvocationId && which != SpvBuiltInGlobalInvocationId) return;
    const uint32_t place = editor.emit(SpvOpLoad, word, {index});
    const uint32_t places = editor.emit(SpvOpCompositeConstruct, triple, {place, place, place});
    uint32_t id =
        editor.emit(SpvOpUMod, triple, {editor.emit(SpvOpUDiv, triple, {places, strides}), sizes});
    if (which == SpvBuiltInGlobalInvocationId) {
      const uint32_t first =
          editor.emit(SpvOpIMul, triple, {editor.emit(SpvOpLoad, triple, {group}), sizes});
      id = editor.emit(SpvOpIAdd, triple, {first, id});
    }
    if (is_whole) editor.emit(SpvOpCopyObject, triple, {id}, instruction[2]);
    if (!is_whole)
      editor.emit(SpvOpVectorExtractDynamic, word, {id, lane->second[4]}, instruction[2]);
  });
}

}  // namespace keel::vulkan
