// Changes a SPIR-V module, to suit a device or to work round a vendor's compiler.
#pragma once

#include <functional>
#include <map>
#include <vector>

#include "codeobj/spirv_module.h"

namespace keel::codeobj {

// Gathers edits, and writes the module anew with them. Ids keep their meanings.
class SpirvEditor {
 public:
  using Words = std::vector<uint32_t>;

  // `image` must outlive the editor.
  explicit SpirvEditor(Bytes image) : module(image), image_(image) {}

  uint32_t new_id() { return bound_++; }
  // The id of a type or a constant, which is declared unless it has been.
  uint32_t type(SpvOp opcode, const Words& operands) { return declare(opcode, 0, operands); }
  uint32_t constant(SpvOp opcode, uint32_t type, const Words& operands) {
    return declare(opcode, type, operands);
  }
  // An input variable of `type` for a built-in, which every entry point then lists.
  uint32_t built_in(SpvBuiltIn which, uint32_t type);
  void require(SpvCapability capability);
  void decorate(uint32_t id, SpvDecoration decoration, const Words& operands = {});
  // For every entry point.
  void add_execution_mode(SpvExecutionMode mode, uint32_t operand);

  // Calls `edit` for each instruction in a function. What that emits takes the instruction's place.
  void for_each_instruction(const std::function<void(const Instruction&)>& edit);
  // The same for each instruction before the first function.
  void for_each_declaration(const std::function<void(const Instruction&)>& edit);
  // Gives the result's id, which is a new one by default.
  uint32_t emit(uint32_t opcode, uint32_t type, const Words& operands, uint32_t result = 0);
  // Emits the instruction that is being edited, with one word changed.
  void change_word(size_t word, uint32_t value);
  // Emits nothing in its place.
  void remove() { replacements_[edited_]; }

  Words finish() const;

  const SpirvModule module;  // As it was.

 private:
  uint32_t declare(SpvOp opcode, uint32_t type, const Words& operands);
  void visit(const std::function<void(size_t word, const Instruction&)>& visitor) const;

  Bytes image_;
  uint32_t bound_ = load<uint32_t>(image_, 12, "the SPIR-V header");
  Words capabilities_;
  Words modes_;
  Words decorations_;
  Words declarations_;
  Words inputs_;
  std::map<Words, uint32_t> declared_;
  std::map<size_t, Words> replacements_;  // By where the instruction starts.
  size_t edited_ = 0;
};

// Mesa takes (double)(float)x and (int)(float)i for x and i, unless a conversion is decorated with
// NoContraction. GLSL's `precise` gives that to arithmetic only, so this adds it to the SPIR-V.
void keep_conversions(SpirvEditor& editor);

}  // namespace keel::codeobj
