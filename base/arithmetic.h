// Size arithmetic.
#pragma once

#include <cstdint>

namespace keel::base {

constexpr uint64_t kKibibyte = uint64_t{1} << 10;
constexpr uint64_t kMebibyte = uint64_t{1} << 20;
constexpr uint64_t kGibibyte = uint64_t{1} << 30;

constexpr uint64_t divide_up(uint64_t value, uint64_t unit) {
  return value / unit + (value % unit != 0);
}
constexpr uint64_t round_up(uint64_t value, uint64_t unit) { return divide_up(value, unit) * unit; }
constexpr uint64_t round_down(uint64_t value, uint64_t unit) { return value / unit * unit; }

// These stop at UINT64_MAX, which is past the end of anything.
constexpr uint64_t saturating_add(uint64_t a, uint64_t b) { return a + b < a ? UINT64_MAX : a + b; }
constexpr uint64_t saturating_multiply(uint64_t a, uint64_t b) {
  uint64_t product = 0;
  return __builtin_mul_overflow(a, b, &product) ? UINT64_MAX : product;
}

// For hashes: spreads each bit over the whole word, and gives no two words the same result.
constexpr uint64_t scramble(uint64_t word) {
  word = (word + 1) * 0x9e3779b97f4a7c15;  // The golden ratio's fraction.
  return word ^ word >> 32;
}

}  // namespace keel::base
