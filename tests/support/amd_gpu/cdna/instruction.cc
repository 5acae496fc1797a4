#include "tests/support/amd_gpu/cdna/instruction.h"

#include <bit>

#include "tests/support/amd_gpu/machine.h"

namespace keel::amd_gpu::cdna {
namespace {

uint64_t float_constant(double value, Type type) {
  if (is_wide(type)) return std::bit_cast<uint64_t>(value);
  if (type == Type::kHalf) return std::bit_cast<uint16_t>(static_cast<Half>(value));
  return std::bit_cast<uint32_t>(static_cast<float>(value));
}

Execute decode_family(Encoding& encoding) {
  const uint32_t word = encoding.first;
  if (word >> 31 == 0) return decode_vector(encoding);
  if (word >> 30 == 2) return decode_scalar(encoding);
  encoding.size = 8;
  switch (word >> 26) {
    case 0x30:
      return decode_scalar_memory(encoding);
    case 0x34:
      return word >> 23 == 0x1a7 ? decode_packed(encoding) : decode_vector(encoding);
    case 0x36:
      return decode_local_memory(encoding);
    case 0x37:
      return decode_flat_memory(encoding);
    case 0x38:
      return decode_buffer_memory(encoding);
    default:
      encoding.unknown("encoding", word >> 26);
  }
}

}  // namespace

Instruction decode(uint32_t first_word, uint32_t second_word, bool cdna3) {
  Encoding encoding{first_word, second_word, cdna3};
  Execute execute = decode_family(encoding);
  return {std::move(execute), encoding.size};
}

Operand Encoding::operand(uint32_t code, Type type) {
  static constexpr std::array kFloats = {
      0.5, -0.5, 1.0, -1.0, 2.0, -2.0, 4.0, -4.0, 0x1.45f306dc9c882p-3};  // The last is 1/(2 pi).
  const bool wide = is_wide(type);
  const auto constant = [&](uint64_t value) {
    return Operand{.wide = wide, .constant = wide ? value : static_cast<uint32_t>(value)};
  };
  if (type == Type::kNone) return {};
  if (code >= kFirstVectorCode) return {Operand::Kind::kVector, wide, code - kFirstVectorCode};
  if (code < 128) return {Operand::Kind::kScalar, wide, code};
  if (code <= 192) return constant(code - 128);
  if (code <= 208) return constant(uint64_t{192} - code);
  if (code == 235) return constant(kLocalAperture);
  if (code == 237) return constant(kScratchAperture);
  if (code - 240 < kFloats.size()) return constant(float_constant(kFloats[code - 240], type));
  if (code != kLiteralCode) unknown("operand", code);
  size = 8;
  return constant(type == Type::kDouble ? uint64_t{second} << 32 : second);
}

void Encoding::unknown(std::string_view family, uint32_t opcode) const {
  report("unknown opcode: ", family, ' ', base::hex(opcode), " in the words ", base::hex(first),
         ' ', base::hex(second));
}

uint64_t Operand::uniform(const Wave& wave) const {
  if (kind == Kind::kScalar) {
    for (uint32_t word = index; word <= index + wide; ++word) {
      if (wave.poisoned_scalars[word]) report_poison(wave, 's', word);
    }
  }
  return unchecked(wave);
}

void report_poison(const Wave& wave, char bank, uint32_t index) {
  report("poisoned value: the instruction before ", base::hex(wave.program_counter), " uses ", bank,
         index, ", which comes from an unset kernel argument or from memory that nobody wrote");
}

}  // namespace keel::amd_gpu::cdna
