// What each vector instruction computes, apart from how it is encoded.
#pragma once

#include "tests/support/amd_gpu/cdna/instruction.h"

namespace keel::amd_gpu::cdna {

// The inputs and outputs of all lanes. 64-bit values have a low and a high word.
struct VectorFrame {
  std::array<std::array<const uint32_t*, 2>, 3> sources;
  uint64_t mask_in;
  uint32_t opcode;
  std::array<Lanes, 2> result;
  uint64_t mask_out;
};

struct VectorOperation {
  void (*compute)(VectorFrame&) = nullptr;
  Type result = Type::kNone;
  std::array<Type, 3> sources = {};
  bool reads_mask = false;
  bool writes_mask = false;
  bool moves = false;  // Passes poison on.
};

// Opcodes are VOP3's, which gives the shorter encodings these offsets.
inline constexpr uint32_t kVop2 = 0x100;
inline constexpr uint32_t kVop1 = 0x140;
// Added to the opcode of an integer operation that saturates.
inline constexpr uint32_t kSaturating = 0x1000;

// Null if unknown.
const VectorOperation* find_vector_operation(uint32_t opcode, bool cdna3);

}  // namespace keel::amd_gpu::cdna
