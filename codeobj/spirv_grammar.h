// Facts of SPIR-V. spirv_grammar.py writes the tables from Khronos's grammar.
#pragma once

#include <cstdint>

namespace keel::codeobj {

// A letter for each leading operand, or null for an unknown opcode. Upper case is required and
// lower case optional: T result type, R result, I id, L one-word literal, S string. A final `*`
// stands for any number of ids. Whatever follows the letters is not described.
const char* spirv_operands(uint32_t opcode);

// Null for a capability that is newer than the grammar.
const char* spirv_capability_name(uint32_t capability);

}  // namespace keel::codeobj
