#include "codeobj/spirv_editor.h"

#include <algorithm>
#include <utility>

namespace keel::codeobj {
namespace {

using Words = SpirvEditor::Words;

Words words_of(const Instruction& instruction, size_t first) {
  Words words;
  while (first < instruction.size()) words.push_back(instruction[first++]);
  return words;
}

void append(Words& to, const Words& more) { to.insert(to.end(), more.begin(), more.end()); }

void append(Words& to, uint32_t opcode, const Words& operands) {
  to.push_back((operands.size() + 1) << SpvWordCountShift | opcode);
  append(to, operands);
}

// `type` is 0 for an instruction that has none.
void append(Words& to, uint32_t opcode, uint32_t type, uint32_t result, const Words& operands) {
  Words all = type ? Words{type, result} : Words{result};
  append(all, operands);
  append(to, opcode, all);
}

}  // namespace

void SpirvEditor::visit(const std::function<void(size_t, const Instruction&)>& visitor) const {
  for (size_t word = kSpirvHeaderWords; word * 4 < image_.size();) {
    const Instruction instruction = Instruction::at(image_, word);
    visitor(word, instruction);
    word += instruction.size();
  }
}

uint32_t SpirvEditor::declare(SpvOp opcode, uint32_t type, const Words& operands) {
  Words key;
  append(key, opcode, type, 0, operands);
  uint32_t& id = declared_[key];
  if (id) return id;
  // A type must not be declared twice, and a constant may.
  for (const Instruction& global : module.globals()) {
    if (!type && global[0] == key[0] && words_of(global, 2) == operands) return id = global[1];
  }
  append(declarations_, opcode, type, id = new_id(), operands);
  return id;
}

uint32_t SpirvEditor::built_in(SpvBuiltIn which, uint32_t type) {
  for (const Instruction& global : module.globals()) {
    if (global.opcode() == SpvOpVariable &&
        module.decoration(global[2], SpvDecorationBuiltIn) == which)
      return inputs_.emplace_back(global[2]);
  }
  const uint32_t pointer = this->type(SpvOpTypePointer, {SpvStorageClassInput, type});
  const uint32_t id = inputs_.emplace_back(new_id());
  append(declarations_, SpvOpVariable, pointer, id, {SpvStorageClassInput});
  append(decorations_, SpvOpDecorate, {id, SpvDecorationBuiltIn, which});
  return id;
}

void SpirvEditor::require(SpvCapability capability) {
  append(capabilities_, SpvOpCapability, {capability});
}

void SpirvEditor::decorate(uint32_t id, SpvDecoration decoration, const Words& operands) {
  Words all = {id, decoration};
  append(all, operands);
  if (!module.decoration(id, decoration)) append(decorations_, SpvOpDecorate, all);
}

void SpirvEditor::add_execution_mode(SpvExecutionMode mode, uint32_t operand) {
  for (const Instruction& entry : module.entry_points())
    append(modes_, SpvOpExecutionMode, {entry[2], mode, operand});
}

void SpirvEditor::for_each_declaration(const std::function<void(const Instruction&)>& edit) {
  bool in_functions = false;
  visit([&](size_t word, const Instruction& instruction) {
    in_functions |= instruction.opcode() == SpvOpFunction;
    edited_ = word;
    if (!in_functions) edit(instruction);
  });
}

void SpirvEditor::for_each_instruction(const std::function<void(const Instruction&)>& edit) {
  bool in_functions = false;
  visit([&](size_t word, const Instruction& instruction) {
    in_functions |= instruction.opcode() == SpvOpFunction;
    edited_ = word;
    if (in_functions) edit(instruction);
  });
}

uint32_t SpirvEditor::emit(uint32_t opcode, uint32_t type, const Words& operands, uint32_t result) {
  if (!result) result = new_id();
  append(replacements_[edited_], opcode, type, result, operands);
  return result;
}

void SpirvEditor::change_word(size_t word, uint32_t value) {
  Words words = words_of(Instruction::at(image_, edited_), 0);
  words.at(word) = value;
  append(replacements_[edited_], words);
}

// A module has its capabilities first, its execution modes just after its entry points, its
// decorations just before its types, and then functions.
Words SpirvEditor::finish() const {
  const auto header = load<std::array<uint32_t, kSpirvHeaderWords>>(image_, 0, "the SPIR-V header");
  Words words(header.begin(), header.end());
  words[3] = bound_;
  append(words, capabilities_);
  size_t entry_points = module.entry_points().size();
  bool has_decorations = false;
  bool has_declarations = false;
  visit([&](size_t word, const Instruction& instruction) {
    const uint32_t opcode = instruction.opcode();
    const bool is_type = opcode >= SpvOpTypeVoid && opcode <= SpvOpTypeForwardPointer;
    if (is_type && !std::exchange(has_decorations, true)) append(words, decorations_);
    if (opcode == SpvOpFunction && !std::exchange(has_declarations, true))
      append(words, declarations_);
    if (const auto found = replacements_.find(word); found != replacements_.end())
      return append(words, found->second);
    Words operands = words_of(instruction, 1);
    if (opcode == SpvOpEntryPoint) {
      const Words listed = words_of(instruction, instruction.after_string(3));
      std::ranges::copy_if(inputs_, std::back_inserter(operands),
                           [&](uint32_t id) { return std::ranges::count(listed, id) == 0; });
    }
    append(words, opcode, operands);
    if (opcode == SpvOpEntryPoint && --entry_points == 0) append(words, modes_);
  });
  return words;
}

void keep_conversions(SpirvEditor& editor) {
  editor.for_each_instruction([&](const Instruction& instruction) {
    const uint32_t opcode = instruction.opcode();
    if (opcode == SpvOpConvertSToF || opcode == SpvOpConvertUToF || opcode == SpvOpFConvert)
      editor.decorate(instruction[2], SpvDecorationNoContraction);
  });
}

}  // namespace keel::codeobj
