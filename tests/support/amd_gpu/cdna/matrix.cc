// The matrix instructions (MFMA) that add one square product to floats.
#include <algorithm>
#include <bit>
#include <cmath>

#include "tests/support/amd_gpu/cdna/instruction.h"

namespace keel::amd_gpu::cdna {
namespace {

// A short float (XF32) is a float that keeps only the first ten bits of its fraction.
enum class Element { kFloat, kShortFloat, kHalf, kBfloat };

constexpr uint32_t kNoOpcode = UINT32_MAX;

struct Product {
  // A lane holds this many elements of one row of A, or of one column of B.
  uint32_t per_lane() const {
    return element == Element::kFloat ? 1 : element == Element::kShortFloat ? 2 : 4;
  }

  uint32_t cdna2_opcode;
  uint32_t cdna3_opcode;
  uint32_t side;  // Of the result.
  Element element;
};

constexpr Product kProducts[] = {
    {0x44, 0x44, 32, Element::kFloat},
    {0x45, 0x45, 16, Element::kFloat},
    {0x4c, 0x4c, 32, Element::kHalf},
    {0x4d, 0x4d, 16, Element::kHalf},
    {0x66, 0x60, 32, Element::kBfloat},
    {0x67, 0x61, 16, Element::kBfloat},
    {kNoOpcode, 0x3f, 32, Element::kShortFloat},
    {kNoOpcode, 0x3e, 16, Element::kShortFloat},
};

uint32_t read_word(const Wave& wave, const Operand& operand, uint32_t word, uint32_t lane) {
  if (operand.kind != Operand::Kind::kVector) return operand.uniform(wave);
  const uint32_t index = operand.index + word;
  if (wave.poisoned_lanes[index] >> lane & 1) report_poison(wave, 'v', index);
  return wave.vectors[index][lane];
}

// Element `k` of a row of A or of a column of B.
float read_factor(const Wave& wave, const Product& product, const Operand& operand, uint32_t line,
                  uint32_t k) {
  const uint32_t place = k % product.per_lane();
  const uint32_t lane = line + k / product.per_lane() * product.side;
  if (product.element == Element::kShortFloat)
    return std::bit_cast<float>(read_word(wave, operand, place, lane) & 0xffffe000);
  const uint32_t word = read_word(wave, operand, place / 2, lane);
  const auto half = static_cast<uint16_t>(word >> 16 * (place % 2));
  if (product.element == Element::kHalf) return static_cast<float>(std::bit_cast<Half>(half));
  return std::bit_cast<float>(product.element == Element::kFloat ? word : uint32_t{half} << 16);
}

// A lane holds parts of one column of the result, four rows at a time.
void multiply(Wave& wave, const Product& product, const std::array<Operand, 3>& sources,
              uint32_t destination) {
  const uint32_t lane_groups = kLanes / product.side;
  const uint32_t words = product.side / lane_groups;
  std::array<Lanes, 16> result;
  for (uint32_t word = 0; word < words; ++word) {
    for (uint32_t lane = 0; lane < kLanes; ++lane) {
      const uint32_t row = (word / 4 * lane_groups + lane / product.side) * 4 + word % 4;
      auto sum = std::bit_cast<float>(read_word(wave, sources[2], word, lane));
      for (uint32_t k = 0; k < lane_groups * product.per_lane(); ++k) {
        sum = std::fma(read_factor(wave, product, sources[0], row, k),
                       read_factor(wave, product, sources[1], lane % product.side, k), sum);
      }
      result[word][lane] = std::bit_cast<uint32_t>(sum);
    }
  }
  std::copy_n(result.begin(), words, &wave.vectors[destination]);
  std::fill_n(&wave.poisoned_lanes[destination], words, 0);
}

}  // namespace

Execute decode_matrix(Encoding& encoding) {
  const uint32_t opcode = bits(encoding.first, 16, 7);
  const Product* product = std::ranges::find(
      kProducts, opcode, encoding.cdna3 ? &Product::cdna3_opcode : &Product::cdna2_opcode);
  if (product == std::end(kProducts)) return nullptr;
  if (bits(encoding.first, 8, 7) != 0 || bits(encoding.second, 29, 3) != 0) {
    encoding.unknown("broadcasting MFMA", opcode);
  }
  const uint32_t result_bank = kFirstAccumulator * bits(encoding.first, 15, 1);
  std::array<Operand, 3> sources;
  for (uint32_t position = 0; position < 3; ++position) {
    sources[position] = encoding.operand(bits(encoding.second, 9 * position, 9), Type::kFloat);
    sources[position].index +=
        position == 2 ? result_bank : kFirstAccumulator * bits(encoding.second, 27 + position, 1);
  }
  const uint32_t destination = result_bank + bits(encoding.first, 0, 8);
  return [=](Wave& wave) { multiply(wave, *product, sources, destination); };
}

}  // namespace keel::amd_gpu::cdna
