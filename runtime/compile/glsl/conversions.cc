#include "runtime/compile/glsl/conversions.h"

#include <algorithm>
#include <cstdint>
#include <vector>

#include "codeobj/spirv_module.h"

namespace keel::compile::glsl {

std::string keep_conversions(std::string spirv) {
  const codeobj::Bytes image = codeobj::as_bytes(spirv);
  size_t types = image.size() / 4;  // The decorations end where these start.
  std::vector<uint32_t> decorations;
  for (size_t word = codeobj::kSpirvHeaderWords; word < image.size() / 4;) {
    const auto instruction = codeobj::Instruction::at(image, word);
    const uint32_t opcode = instruction.opcode();
    if (opcode >= SpvOpTypeVoid && opcode <= SpvOpTypeForwardPointer) types = std::min(types, word);
    if (opcode == SpvOpConvertSToF || opcode == SpvOpConvertUToF || opcode == SpvOpFConvert) {
      decorations.insert(decorations.end(), {3 << SpvWordCountShift | SpvOpDecorate, instruction[2],
                                             SpvDecorationNoContraction});
    }
    word += instruction.size();
  }
  spirv.insert(types * 4, reinterpret_cast<const char*>(decorations.data()),
               decorations.size() * 4);
  return spirv;
}

}  // namespace keel::compile::glsl
