// Decodes gfx90a and gfx942 machine code into functions that execute it.
//
// The encodings are those of AMD's "Instruction Set Architecture" guides for Instinct MI200 and
// MI300.
#pragma once

#include <concepts>
#include <functional>
#include <string_view>

#include "tests/support/amd_gpu/cdna/wave.h"

namespace keel::amd_gpu::cdna {

struct Instruction {
  std::function<void(Wave&)> execute;
  uint32_t size = 0;  // In bytes.
};

// Reports an instruction that the interpreter does not know.
Instruction decode(uint32_t first_word, uint32_t second_word, bool cdna3);

// What follows is for the decoders of the families of encodings.

constexpr uint32_t bits(uint32_t word, uint32_t first, uint32_t count) {
  return word >> first & ((1u << count) - 1);
}

constexpr int32_t signed_bits(uint32_t word, uint32_t first, uint32_t count) {
  return static_cast<int32_t>(word << (32 - first - count)) >> (32 - count);
}

using Half = _Float16;

// How an instruction reads an operand, which decides what its constants mean.
enum class Type : uint8_t { kNone, kShort, kHalf, kWord, kFloat, kLong, kDouble };

constexpr bool is_wide(Type type) { return type >= Type::kLong; }

template <typename T>
constexpr Type type_of() {
  if (std::same_as<T, Half>) return Type::kHalf;
  if (std::floating_point<T>) return sizeof(T) == 4 ? Type::kFloat : Type::kDouble;
  if (!std::integral<T> || std::same_as<T, bool>) return Type::kNone;
  return sizeof(T) == 2 ? Type::kShort : sizeof(T) == 4 ? Type::kWord : Type::kLong;
}

struct Operand {
  enum class Kind : uint8_t { kConstant, kScalar, kVector };

  // The value of a constant or scalar operand. Reports poison.
  uint64_t uniform(const Wave& wave) const;
  uint64_t unchecked(const Wave& wave) const {
    return kind == Kind::kConstant ? constant : wide ? wave.pair(index) : wave.scalars[index];
  }

  Kind kind = Kind::kConstant;
  bool wide = false;
  uint32_t index = 0;
  uint64_t constant = 0;
};

inline constexpr uint32_t kLiteralCode = 255;
inline constexpr uint32_t kFirstVectorCode = 256;

struct Encoding {
  // Decodes a source field. A literal makes the instruction two words long.
  Operand operand(uint32_t code, Type type);
  [[noreturn]] void unknown(std::string_view family, uint32_t opcode) const;

  uint32_t first = 0;
  uint32_t second = 0;
  bool cdna3 = false;
  uint32_t size = 4;
};

[[noreturn]] void report_poison(const Wave& wave, char bank, uint32_t index);

using Execute = std::function<void(Wave&)>;
Execute decode_scalar(Encoding& encoding);
Execute decode_vector(Encoding& encoding);
Execute decode_packed(Encoding& encoding);
// Null unless it is one of the matrix instructions that are known.
Execute decode_matrix(Encoding& encoding);
Execute decode_scalar_memory(Encoding& encoding);
Execute decode_local_memory(Encoding& encoding);
Execute decode_flat_memory(Encoding& encoding);
Execute decode_buffer_memory(Encoding& encoding);

}  // namespace keel::amd_gpu::cdna
