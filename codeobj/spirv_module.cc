#include "codeobj/spirv_module.h"

#include <algorithm>

#include "codeobj/spirv_grammar.h"

namespace keel::codeobj {

Instruction Instruction::at(Bytes module, size_t word) {
  const uint32_t size = load<uint32_t>(module, word * 4, "a SPIR-V instruction") >> 16;
  if (size == 0) refuse("the SPIR-V instruction at offset ", word * 4, " has a length of zero");
  return Instruction(slice(module, word * 4, size * 4, "a SPIR-V instruction"));
}

std::string_view Instruction::string(size_t word) const {
  const std::string_view text = as_text(bytes_);
  const size_t end = text.find('\0', word * 4);
  if (end == std::string_view::npos) refuse("a SPIR-V string has no end");
  return text.substr(word * 4, end - word * 4);
}

Version SpirvModule::version(Bytes image) {
  const auto header = load<std::array<uint32_t, kSpirvHeaderWords>>(image, 0, "the SPIR-V header");
  if (header[0] != SpvMagicNumber) refuse("only little-endian SPIR-V can be read");
  const Version version{header[1] >> 16 & 0xff, header[1] >> 8 & 0xff};
  if (version.major == 0 || (header[1] & 0xff0000ff) != 0 || header[4] != 0) {
    refuse("the SPIR-V header is damaged");
  }
  check_limit(header[3], limits::kSpirvIds, "the number of SPIR-V ids");
  return version;
}

SpirvModule::SpirvModule(Bytes image) : budget_(image.size()) {
  version(image);
  defined_.resize(load<uint32_t>(image, 12, "the SPIR-V header"));
  used_.resize(defined_.size());
  for (size_t word = kSpirvHeaderWords; word * 4 < image.size();) {
    const Instruction instruction = Instruction::at(image, word);
    read_operands(instruction);
    read(instruction);
    word += instruction.size();
  }
  check_complete();
}

uint32_t SpirvModule::checked(uint32_t id) const {
  if (id == 0 || id >= defined_.size()) {
    refuse("SPIR-V id ", id, " is outside the module's bound of ", defined_.size());
  }
  return id;
}

void SpirvModule::use(uint32_t id, bool counts) {
  if (!used_[checked(id)] && !defined_[id]) forward_uses_.push_back(id);
  used_[id] = true;
  if (counts && open_function_ && variable(id)) open_function_->variables.insert(id);
}

void SpirvModule::read_operands(const Instruction& instruction) {
  const uint32_t opcode = instruction.opcode();
  const char* pattern = opcode == kOpTypeUntypedPointer ? "RL"
                        : opcode == kOpUntypedVariable  ? "TRL*"
                                                        : spirv_operands(opcode);
  if (!pattern) {
    // From a newer compiler. Any of its words may name a variable, and to miss one would be worse
    // than to list one too many.
    has_unknown_opcodes_ = true;
    for (size_t word = 1; open_function_ && word < instruction.size(); ++word) {
      if (variable(instruction[word])) open_function_->variables.insert(instruction[word]);
    }
    return;
  }
  // Debug information names variables without using them.
  const bool counts = opcode != SpvOpExtInst || !non_semantic_sets_.contains(instruction[3]);
  size_t word = 1;
  for (const char letter : std::string_view(pattern)) {
    if (letter == '*') {
      while (word < instruction.size()) use(instruction[word++], counts);
    } else if (word >= instruction.size()) {
      if (letter < 'a') refuse("a SPIR-V instruction with opcode ", opcode, " lacks operands");
    } else if (letter == 'S' || letter == 's') {
      word = instruction.after_string(word);
    } else if (const uint32_t operand = instruction[word++]; letter == 'R') {
      if (defined_[checked(operand)]) refuse("SPIR-V id ", operand, " is defined twice");
      defined_[operand] = true;
      if (!open_function_ && opcode != SpvOpFunction) {
        global_indices_[operand] = globals_.size();
        globals_.push_back(instruction);
      }
    } else if (letter != 'L' && letter != 'l') {
      use(operand, counts);
    }
  }
}

void SpirvModule::decorate(const Instruction& instruction, uint32_t member, size_t word) {
  const Key key = {instruction[1], member, instruction[word]};
  const uint32_t operand = word + 1 < instruction.size() ? instruction[word + 1] : 0;
  if (key[2] == SpvDecorationLinkageAttributes) names_[key] = instruction.string(word + 1);
  // A parameter can have several attributes, of which only this one matters here.
  if (key[2] != SpvDecorationFuncParamAttr || operand == SpvFunctionParameterAttributeByVal) {
    decorations_[key] = operand;
  }
}

void SpirvModule::apply_group(const Instruction& instruction) {
  const bool members = instruction.opcode() == SpvOpGroupMemberDecorate;
  const uint32_t group = instruction[1];
  for (size_t word = 2; word < instruction.size(); word += members ? 2 : 1) {
    const uint32_t member = members ? instruction[word + 1] : kWhole;
    for (auto entry = decorations_.lower_bound({group, kWhole, 0});
         entry != decorations_.end() && entry->first[0] == group; ++entry) {
      budget_.spend(64);
      decorations_[{instruction[word], member, entry->first[2]}] = entry->second;
    }
  }
}

void SpirvModule::read(const Instruction& instruction) {
  const auto function = [&]() -> Function& {
    if (!open_function_) refuse("SPIR-V opcode ", instruction.opcode(), " is outside a function");
    return *open_function_;
  };
  switch (instruction.opcode()) {
    case SpvOpCapability:
      return capabilities_.push_back(instruction[1]);
    case SpvOpExtInstImport:
      if (instruction.string(2).starts_with("NonSemantic.")) {
        non_semantic_sets_.insert(instruction[1]);
      }
      return;
    case SpvOpSource:
      from_glsl_ =
          instruction[1] == SpvSourceLanguageGLSL || instruction[1] == SpvSourceLanguageESSL;
      break;
    case SpvOpMemoryModel:
      addressing_ = instruction[1];
      memory_model_ = instruction[2];
      return;
    case SpvOpEntryPoint:
      return entry_points_.push_back(instruction);
    case SpvOpExecutionMode:
    case SpvOpExecutionModeId:
      return execution_modes_[instruction[1]].push_back(instruction);
    case SpvOpName:
      names_[{instruction[1], kWhole, 0}] = instruction.string(2);
      return;
    case SpvOpMemberName:
      names_[{instruction[1], instruction[2], 0}] = instruction.string(3);
      return;
    case SpvOpDecorate:
      return decorate(instruction, kWhole, 2);
    case SpvOpMemberDecorate:
      return decorate(instruction, instruction[2], 3);
    case SpvOpGroupDecorate:
    case SpvOpGroupMemberDecorate:
      return apply_group(instruction);
    case SpvOpFunction:
      if (open_function_) refuse("a SPIR-V function begins inside another");
      open_function_ = &functions_[instruction[2]];
      return;
    case SpvOpFunctionParameter:
      return function().parameters.push_back(instruction);
    case SpvOpLabel:
      function().has_body = true;
      return;
    case SpvOpFunctionCall:
      function().callees.insert(instruction[3]);
      return;
    case SpvOpFunctionEnd:
      function();
      open_function_ = nullptr;
      return;
    default:
      return;
  }
}

void SpirvModule::check_complete() const {
  constexpr std::string_view kIncomplete = "the SPIR-V module is truncated or damaged: ";
  if (!memory_model_) refuse(kIncomplete, "it has no memory model");
  if (open_function_) refuse(kIncomplete, "its last function has no end");
  const bool library = std::ranges::count(capabilities_, uint32_t{SpvCapabilityLinkage}) != 0;
  if (entry_points_.empty() && !(library && !globals_.empty())) {
    refuse(kIncomplete, "it has no entry point");
  }
  for (const Instruction& entry : entry_points_) {
    const auto found = functions_.find(entry[2]);
    if (found == functions_.end() || !found->second.has_body) {
      refuse(kIncomplete, "entry point ", quote(entry.string(3)), " has no code");
    }
  }
  for (const auto& [id, function] : functions_) {
    for (const uint32_t callee : function.callees) {
      if (!functions_.contains(callee)) refuse(kIncomplete, "function ", callee, " is missing");
    }
  }
  // An unknown instruction may define any id.
  if (has_unknown_opcodes_) return;
  for (const uint32_t id : forward_uses_) {
    if (!defined_[id]) refuse(kIncomplete, "id ", id, " is used but never defined");
  }
}

const Instruction* SpirvModule::global(uint32_t id) const {
  const auto found = global_indices_.find(id);
  return found == global_indices_.end() ? nullptr : &globals_[found->second];
}

const Instruction* SpirvModule::variable(uint32_t id) const {
  const Instruction* found = global(id);
  const uint32_t opcode = found ? found->opcode() : 0;
  return opcode == SpvOpVariable || opcode == kOpUntypedVariable ? found : nullptr;
}

std::span<const Instruction> SpirvModule::execution_modes(uint32_t function) const {
  const auto found = execution_modes_.find(function);
  return found == execution_modes_.end() ? std::span<const Instruction>() : found->second;
}

std::string_view SpirvModule::name(uint32_t id, uint32_t member) const {
  const auto found = names_.find({id, member, 0});
  return found == names_.end() ? std::string_view() : found->second;
}

std::optional<uint32_t> SpirvModule::decoration(uint32_t id, SpvDecoration kind,
                                                uint32_t member) const {
  const auto found = decorations_.find({id, member, kind});
  return found == decorations_.end() ? std::nullopt : std::optional(found->second);
}

std::string_view SpirvModule::linkage_name(uint32_t id) const {
  const auto found = names_.find({id, kWhole, SpvDecorationLinkageAttributes});
  return found == names_.end() ? std::string_view() : found->second;
}

bool SpirvModule::is_by_value(uint32_t parameter) const {
  return decoration(parameter, SpvDecorationFuncParamAttr).has_value();
}

}  // namespace keel::codeobj
