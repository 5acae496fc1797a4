// A SPIR-V module, checked for completeness and indexed by id.
#pragma once

#include <spirv/unified1/spirv.h>

#include <map>
#include <set>
#include <unordered_map>

#include "codeobj/bytes.h"

namespace keel::codeobj {

inline constexpr uint32_t kSpirvHeaderWords = 5;

// From SPV_KHR_untyped_pointers, which older headers lack.
inline constexpr uint32_t kOpTypeUntypedPointer = 4417;
inline constexpr uint32_t kOpUntypedVariable = 4418;

class Instruction {
 public:
  explicit Instruction(Bytes bytes) : bytes_(bytes) {}

  // The instruction that starts at a word of `module`.
  static Instruction at(Bytes module, size_t word);

  uint32_t opcode() const { return (*this)[0] & 0xffff; }
  size_t size() const { return bytes_.size() / 4; }
  uint32_t operator[](size_t word) const {
    return load<uint32_t>(bytes_, word * 4, "an operand of a SPIR-V instruction");
  }
  std::string_view string(size_t word) const;
  // Where the operand after that string is.
  size_t after_string(size_t word) const { return word + string(word).size() / 4 + 1; }

 private:
  Bytes bytes_;
};

class SpirvModule {
 public:
  static constexpr uint32_t kWhole = UINT32_MAX;  // In place of a member's index.

  struct Function {
    std::vector<Instruction> parameters;
    std::set<uint32_t> callees;
    std::set<uint32_t> variables;  // The global ones that its own code names.
    bool has_body = false;
  };

  // Checks the header, and gives its version.
  static Version version(Bytes image);

  explicit SpirvModule(Bytes image);

  // Types, constants and global variables, each after those that it is made of.
  const std::vector<Instruction>& globals() const { return globals_; }
  const std::vector<Instruction>& entry_points() const { return entry_points_; }
  const std::vector<uint32_t>& capabilities() const { return capabilities_; }
  const std::map<uint32_t, Function>& functions() const { return functions_; }
  bool is_opencl() const { return memory_model_ == SpvMemoryModelOpenCL; }
  bool is_from_glsl() const { return from_glsl_; }
  uint32_t pointer_size() const { return addressing_ == SpvAddressingModelPhysical32 ? 4 : 8; }

  // Null unless the id is one of globals().
  const Instruction* global(uint32_t id) const;
  const Instruction* variable(uint32_t id) const;
  std::span<const Instruction> execution_modes(uint32_t function) const;
  std::string_view name(uint32_t id, uint32_t member = kWhole) const;
  // The decoration's first operand, or 0 if it has none.
  std::optional<uint32_t> decoration(uint32_t id, SpvDecoration kind,
                                     uint32_t member = kWhole) const;
  // The name under which an id is imported or exported, or "".
  std::string_view linkage_name(uint32_t id) const;
  bool is_by_value(uint32_t parameter) const;

 private:
  using Key = std::array<uint32_t, 3>;  // Id, member and decoration.

  uint32_t checked(uint32_t id) const;
  void read_operands(const Instruction& instruction);
  void use(uint32_t id, bool counts);
  void read(const Instruction& instruction);
  void decorate(const Instruction& instruction, uint32_t member, size_t word);
  void apply_group(const Instruction& instruction);
  void check_complete() const;

  Budget budget_;
  std::vector<bool> defined_;  // By id.
  std::vector<bool> used_;
  std::vector<uint32_t> forward_uses_;  // Ids that were used before any definition.
  bool has_unknown_opcodes_ = false;
  bool from_glsl_ = false;
  Function* open_function_ = nullptr;
  std::optional<uint32_t> memory_model_;
  uint32_t addressing_ = 0;
  std::vector<uint32_t> capabilities_;
  std::vector<Instruction> globals_;
  std::vector<Instruction> entry_points_;
  std::unordered_map<uint32_t, size_t> global_indices_;
  std::unordered_map<uint32_t, std::vector<Instruction>> execution_modes_;
  std::map<uint32_t, Function> functions_;
  std::map<Key, uint32_t> decorations_;
  std::map<Key, std::string_view> names_;  // With decoration 0 for OpName.
  std::set<uint32_t> non_semantic_sets_;
};

}  // namespace keel::codeobj
