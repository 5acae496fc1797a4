// The integer types and bit operations that the scalar and the vector unit both have.
#pragma once

#include <bit>
#include <concepts>
#include <cstdint>
#include <type_traits>

namespace keel::amd_gpu::cdna {

// As the names of instructions spell them.
using I16 = int16_t;
using I32 = int32_t;
using I64 = int64_t;
using U16 = uint16_t;
using U32 = uint32_t;
using U64 = uint64_t;

template <typename T>
inline constexpr uint32_t kWidth = 8 * sizeof(T);

// Shift counts wrap at the width.
template <std::unsigned_integral T>
T shift_left(T value, uint32_t count) {
  return value << count % kWidth<T>;
}

template <std::integral T>
T shift_right(T value, uint32_t count) {
  return value >> count % kWidth<T>;
}

// Extends the field's sign if T is signed.
template <std::integral T>
T extract_field(T value, uint32_t offset, uint32_t width) {
  const T shifted = shift_right(value, offset);
  if (width == 0 || width >= kWidth<T>) return width == 0 ? 0 : shifted;
  const uint32_t spare = kWidth<T> - width;
  return static_cast<T>(static_cast<std::make_unsigned_t<T>>(shifted) << spare) >> spare;
}

template <std::unsigned_integral T>
T field_mask(uint32_t width, uint32_t offset) {
  return shift_left<T>(shift_left<T>(1, width) - 1, offset);
}

template <std::unsigned_integral T>
T reverse_bits(T value) {
  T reversed = 0;
  for (uint32_t bit = 0; bit < kWidth<T>; ++bit) reversed = reversed << 1 | (value >> bit & 1);
  return reversed;
}

// These three give -1 where they find nothing.
int32_t lowest_one(std::unsigned_integral auto value) {
  return value ? std::countr_zero(value) : -1;
}

int32_t leading_zeros(std::unsigned_integral auto value) {
  return value ? std::countl_zero(value) : -1;
}

template <std::signed_integral T>
int32_t leading_sign_bits(T value) {
  return leading_zeros(static_cast<std::make_unsigned_t<T>>(value < 0 ? ~value : value));
}

template <std::integral T>
T multiply_high(T a, T b) {
  using Wide = std::conditional_t<std::is_signed_v<T>, int64_t, uint64_t>;
  return Wide{a} * b >> 32;
}

// A condition has a bit for each of: less, equal, greater, unordered.
bool satisfies(uint32_t condition, auto a, auto b) {
  return condition & (a < b ? 1 : a == b ? 2 : a > b ? 4 : 8);
}

}  // namespace keel::amd_gpu::cdna
