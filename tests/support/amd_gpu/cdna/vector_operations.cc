#include "tests/support/amd_gpu/cdna/vector_operations.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>

#include "tests/support/amd_gpu/cdna/arithmetic.h"

namespace keel::amd_gpu::cdna {
namespace {

using F16 = Half;
using F32 = float;
using F64 = double;

// An operation is a function of one lane. After its operands it may take one of these three.
struct MaskBit {
  bool set;
};
struct Lane {
  U32 index;
};
struct Opcode {
  U32 value;
};

// It gives a value, a bit of the output mask, or both.
template <typename T>
struct Flagged {
  T value;
  bool flag;
};

template <typename T>
struct Output {
  static constexpr bool kMask = std::same_as<T, bool>;
  using Value = T;
};
template <typename T>
struct Output<Flagged<T>> {
  static constexpr bool kMask = true;
  using Value = T;
};

template <typename T>
using BitsOf =
    std::conditional_t<sizeof(T) == 2, U16, std::conditional_t<sizeof(T) == 4, U32, U64>>;

template <typename T, size_t kPosition>
[[gnu::always_inline]] inline T input(const VectorFrame& frame, U32 lane) {
  if constexpr (std::same_as<T, MaskBit>) {
    return {(frame.mask_in >> lane & 1) != 0};
  } else if constexpr (std::same_as<T, Lane>) {
    return {lane};
  } else if constexpr (std::same_as<T, Opcode>) {
    return {frame.opcode};
  } else {
    U64 value = frame.sources[kPosition][0][lane];
    if constexpr (sizeof(T) == 8) value |= U64{frame.sources[kPosition][1][lane]} << 32;
    return std::bit_cast<T>(static_cast<BitsOf<T>>(value));
  }
}

template <typename T>
[[gnu::always_inline]] inline void output(VectorFrame& frame, U32 lane, T result) {
  if constexpr (std::same_as<T, bool>) {
    frame.mask_out |= U64{result} << lane;
  } else if constexpr (Output<T>::kMask) {
    output(frame, lane, result.value);
    output(frame, lane, result.flag);
  } else {
    const U64 value = std::bit_cast<BitsOf<T>>(result);
    frame.result[0][lane] = value;
    if constexpr (sizeof(T) == 8) frame.result[1][lane] = value >> 32;
  }
}

template <typename Function, typename... Inputs, size_t... kPositions>
void compute_lanes(VectorFrame& frame, std::index_sequence<kPositions...> /*positions*/) {
#pragma GCC ivdep
  for (U32 lane = 0; lane < kLanes; ++lane) {
    output(frame, lane, Function{}(input<Inputs, kPositions>(frame, lane)...));
  }
}

template <typename Function, typename Result, typename... Inputs>
constexpr VectorOperation describe(Result (Function::* /*signature*/)(Inputs...) const) {
  constexpr std::array<Type, 4> kTypes = {type_of<Inputs>()...};
  return {
      [](VectorFrame& frame) {
        compute_lanes<Function, Inputs...>(frame, std::index_sequence_for<Inputs...>());
      },
      type_of<typename Output<Result>::Value>(),
      {kTypes[0], kTypes[1], kTypes[2]},
      (std::same_as<Inputs, MaskBit> || ...),
      Output<Result>::kMask,
  };
}

struct Entry {
  template <typename Function>
  constexpr Entry(U32 opcode, Function /*function*/, bool moves = false)
      : opcode(opcode), operation(describe(&Function::operator())) {
    operation.moves = moves;
  }

  U32 opcode;
  VectorOperation operation;
};
constexpr bool kMoves = true;

Flagged<U32> with_carry(U64 sum) { return {static_cast<U32>(sum), sum >> 32 != 0}; }

template <std::integral T>
T saturate(I64 value) {
  return std::clamp<I64>(value, std::numeric_limits<T>::min(), std::numeric_limits<T>::max());
}

template <std::integral T>
T truncate_to(F64 value) {
  return std::isnan(value) ? 0 : saturate<T>(static_cast<I64>(std::clamp(value, -0x1p40, 0x1p40)));
}

I64 signed24(U32 value) { return signed_bits(value, 0, 24); }
U64 unsigned24(U32 value) { return value & 0xffffff; }

// A NaN loses to a number, and -0 is less than +0.
template <typename T>
T least(T a, T b) {
  if constexpr (std::integral<T>) return std::min(a, b);
  return std::isnan(F64(b)) || a < b || (a == b && std::signbit(F64(a))) ? a : b;
}

template <typename T>
T greatest(T a, T b) {
  if constexpr (std::integral<T>) return std::max(a, b);
  return std::isnan(F64(b)) || a > b || (a == b && !std::signbit(F64(a))) ? a : b;
}

template <typename T>
T median(T a, T b, T c) {
  if (std::isunordered(F64(a), F64(b)) || std::isnan(F64(c))) return least(least(a, b), c);
  return greatest(least(a, b), least(greatest(a, b), c));
}

template <typename T>
T fraction(T value) {
  return std::min(value - std::floor(value), std::nextafter(T{1}, T{0}));
}

template <typename T>
std::pair<T, I32> split_exponent(T value) {
  int exponent = 0;
  const T mantissa = std::isfinite(value) ? std::frexp(value, &exponent) : value;
  return {mantissa, exponent};
}

// The mask's bits: signalling NaN, quiet NaN, then from -infinity up to +infinity.
template <typename T, int kFractionBits>
bool in_class(T number, U32 mask) {
  const U64 pattern = std::bit_cast<BitsOf<T>>(number);
  const U64 magnitude = pattern & (~U64{0} >> (65 - kWidth<T>));
  const U64 infinity = ~U64{0} >> (65 - kWidth<T>) >> kFractionBits << kFractionBits;
  if (magnitude > infinity) return mask >> (magnitude >> (kFractionBits - 1) & 1) & 1;
  const int rank = magnitude == infinity ? 3 : magnitude >> kFractionBits ? 2 : magnitude != 0;
  return mask >> (pattern == magnitude ? 6 + rank : 5 - rank) & 1;
}

U32 permute_bytes(U32 high, U32 low, U32 selectors) {
  const U64 bytes = U64{high} << 32 | low;
  U32 result = 0;
  for (U32 position = 0; position < 32; position += 8) {
    const U32 selector = bits(selectors, position, 8);
    U32 byte = selector == 12 ? 0 : 0xff;
    if (selector < 8) byte = bytes >> 8 * selector & 0xff;
    if (selector - 8 < 4) byte *= bytes >> (16 * (selector - 8) + 15) & 1;
    result |= byte << position;
  }
  return result;
}

// Of the elements of kBits bits that two words hold.
template <typename T, U32 kBits>
U32 dot_product(T a, T b, U32 sum) {
  for (U32 offset = 0; offset < 32; offset += kBits) {
    sum += static_cast<U32>(extract_field(a, offset, kBits) * extract_field(b, offset, kBits));
  }
  return sum;
}

U32 lanes_below(U64 mask, Lane lane) { return std::popcount(mask & ((U64{1} << lane.index) - 1)); }

// A comparison is listed under the first opcode of its group. The low bits are the condition.
constexpr Entry kComparisons[] = {
    {0x10, [](F32 a, U32 b) { return in_class<F32, 23>(a, b); }},
    {0x12, [](F64 a, U32 b) { return in_class<F64, 52>(a, b); }},
    {0x14, [](F16 a, U32 b) { return in_class<F16, 10>(a, b); }},
    {0x20, [](F16 a, F16 b, Opcode c) { return satisfies(c.value & 15, a, b); }},
    {0x40, [](F32 a, F32 b, Opcode c) { return satisfies(c.value & 15, a, b); }},
    {0x60, [](F64 a, F64 b, Opcode c) { return satisfies(c.value & 15, a, b); }},
    {0xa0, [](I16 a, I16 b, Opcode c) { return satisfies(c.value, a, b); }},
    {0xa8, [](U16 a, U16 b, Opcode c) { return satisfies(c.value, a, b); }},
    {0xc0, [](I32 a, I32 b, Opcode c) { return satisfies(c.value, a, b); }},
    {0xc8, [](U32 a, U32 b, Opcode c) { return satisfies(c.value, a, b); }},
    {0xe0, [](I64 a, I64 b, Opcode c) { return satisfies(c.value, a, b); }},
    {0xe8, [](U64 a, U64 b, Opcode c) { return satisfies(c.value, a, b); }},
};

constexpr Entry kIntegers[] = {
    {0x100, [](U32 a, U32 b, MaskBit c) { return c.set ? b : a; }, kMoves},
    {0x106, [](U32 a, U32 b) -> U32 { return signed24(a) * signed24(b); }},
    {0x107, [](U32 a, U32 b) -> U32 { return signed24(a) * signed24(b) >> 32; }},
    {0x108, [](U32 a, U32 b) -> U32 { return unsigned24(a) * unsigned24(b); }},
    {0x109, [](U32 a, U32 b) -> U32 { return unsigned24(a) * unsigned24(b) >> 32; }},
    {0x10c, [](I32 a, I32 b) { return least(a, b); }},
    {0x10d, [](I32 a, I32 b) { return greatest(a, b); }},
    {0x10e, [](U32 a, U32 b) { return least(a, b); }},
    {0x10f, [](U32 a, U32 b) { return greatest(a, b); }},
    {0x110, [](U32 a, U32 b) { return shift_right(b, a); }},
    {0x111, [](U32 a, I32 b) { return shift_right(b, a); }},
    {0x112, [](U32 a, U32 b) { return shift_left(b, a); }},
    {0x113, [](U32 a, U32 b) { return a & b; }},
    {0x114, [](U32 a, U32 b) { return a | b; }},
    {0x115, [](U32 a, U32 b) { return a ^ b; }},
    {0x119, [](U32 a, U32 b) { return with_carry(U64{a} + b); }},
    {0x11a, [](U32 a, U32 b) { return with_carry(U64{a} - b); }},
    {0x11b, [](U32 a, U32 b) { return with_carry(U64{b} - a); }},
    {0x11c, [](U32 a, U32 b, MaskBit c) { return with_carry(U64{a} + b + c.set); }},
    {0x11d, [](U32 a, U32 b, MaskBit c) { return with_carry(U64{a} - b - c.set); }},
    {0x11e, [](U32 a, U32 b, MaskBit c) { return with_carry(U64{b} - a - c.set); }},
    {0x134, [](U32 a, U32 b) { return a + b; }},
    {0x135, [](U32 a, U32 b) { return a - b; }},
    {0x136, [](U32 a, U32 b) { return b - a; }},
    {0x138, [](I32 a, I32 b, U32 c) { return dot_product<I32, 16>(a, b, c); }},
    {0x139, [](I32 a, I32 b, U32 c) { return dot_product<I32, 8>(a, b, c); }},
    {0x13d, [](U32 a, U32 b) { return ~(a ^ b); }},
    {0x141, [](U32 a) { return a; }, kMoves},
    {0x16b, [](U32 a) { return ~a; }},
    {0x16c, [](U32 a) { return reverse_bits(a); }},
    {0x16d, [](U32 a) { return leading_zeros(a); }},
    {0x16e, [](U32 a) { return lowest_one(a); }},
    {0x16f, [](I32 a) { return leading_sign_bits(a); }},
    {0x1c2, [](U32 a, U32 b, U32 c) -> U32 { return signed24(a) * signed24(b) + c; }},
    {0x1c3, [](U32 a, U32 b, U32 c) -> U32 { return unsigned24(a) * unsigned24(b) + c; }},
    {0x1c8, [](U32 a, U32 b, U32 c) { return extract_field(a, b, c & 31); }},
    {0x1c9, [](I32 a, U32 b, U32 c) { return extract_field(a, b, c & 31); }},
    {0x1ca, [](U32 a, U32 b, U32 c) { return (a & b) | (~a & c); }},
    {0x1ce, [](U32 a, U32 b, U32 c) -> U32 { return (U64{a} << 32 | b) >> (c & 31); }},
    {0x1cf, [](U32 a, U32 b, U32 c) -> U32 { return (U64{a} << 32 | b) >> 8 * (c & 3); }},
    {0x1d1, [](I32 a, I32 b, I32 c) { return least(least(a, b), c); }},
    {0x1d2, [](U32 a, U32 b, U32 c) { return least(least(a, b), c); }},
    {0x1d4, [](I32 a, I32 b, I32 c) { return greatest(greatest(a, b), c); }},
    {0x1d5, [](U32 a, U32 b, U32 c) { return greatest(greatest(a, b), c); }},
    {0x1d7, [](I32 a, I32 b, I32 c) { return median(a, b, c); }},
    {0x1d8, [](U32 a, U32 b, U32 c) { return median(a, b, c); }},
    {0x1dc, [](U32 a, U32 b, U32 c) { return greatest(a, b) - least(a, b) + c; }},
    {0x1e8, [](U32 a, U32 b, U64 c) { return Flagged<U64>{U64{a} * b + c, U64{a} * b > ~c}; }},
    {0x1e9,
     [](I32 a, I32 b, I64 c) {
       const __int128 sum = static_cast<__int128>(a) * b + c;
       return Flagged<U64>{static_cast<U64>(sum), sum < 0};
     }},
    {0x1ed, [](U32 a, U32 b, U32 c) { return permute_bytes(a, b, c); }},
    {0x1f1, [](U16 a, U16 b, U32 c) { return U32{a} * b + c; }},
    {0x1f2, [](I16 a, I16 b, U32 c) { return a * b + c; }},
    {0x1f3, [](U32 a, U32 b, U32 c) { return (a ^ b) + c; }},
    {0x1fd, [](U32 a, U32 b, U32 c) { return shift_left(a, b) + c; }},
    {0x1fe, [](U32 a, U32 b, U32 c) { return shift_left(a + b, c); }},
    {0x1ff, [](U32 a, U32 b, U32 c) { return a + b + c; }},
    {0x200, [](U32 a, U32 b, U32 c) { return shift_left(a, b) | c; }},
    {0x201, [](U32 a, U32 b, U32 c) { return (a & b) | c; }},
    {0x202, [](U32 a, U32 b, U32 c) { return a | b | c; }},
    {0x285, [](U32 a, U32 b) { return a * b; }},
    {0x286, [](U32 a, U32 b) { return multiply_high(a, b); }},
    {0x287, [](I32 a, I32 b) { return multiply_high(a, b); }},
    {0x28b, [](U32 a, U32 b) { return std::popcount(a) + b; }},
    {0x28c, [](U32 a, U32 b, Lane lane) { return lanes_below(a, lane) + b; }},
    {0x28d, [](U32 a, U32 b, Lane lane) { return lanes_below(U64{a} << 32, lane) + b; }},
    {0x28f, [](U32 a, U64 b) { return shift_left(b, a); }},
    {0x290, [](U32 a, U64 b) { return shift_right(b, a); }},
    {0x291, [](U32 a, I64 b) { return shift_right(b, a); }},
    {0x293, [](U32 a, U32 b) { return field_mask<U32>(a, b); }},
    {0x297, [](U32 a, U32 b) { return saturate<U16>(a) | U32{saturate<U16>(b)} << 16; }},
    {0x298, [](I32 a, I32 b) { return U16(saturate<I16>(a)) | U32(saturate<I16>(b)) << 16; }},
    {0x29c, [](U32 a, U32 b) { return a + b; }},
    {0x29d, [](U32 a, U32 b) { return a - b; }},
    {0x3a6, [](I32 a, I32 b, U32 c) { return dot_product<I32, 16>(a, b, c); }},
    {0x3a7, [](U32 a, U32 b, U32 c) { return dot_product<U32, 16>(a, b, c); }},
    {0x3a8, [](I32 a, I32 b, U32 c) { return dot_product<I32, 8>(a, b, c); }},
    {0x3a9, [](U32 a, U32 b, U32 c) { return dot_product<U32, 8>(a, b, c); }},
    {kSaturating + 0x134, [](U32 a, U32 b) { return saturate<U32>(I64{a} + b); }},
    {kSaturating + 0x135, [](U32 a, U32 b) { return saturate<U32>(I64{a} - b); }},
    {kSaturating + 0x136, [](U32 a, U32 b) { return saturate<U32>(I64{b} - a); }},
    {kSaturating + 0x29c, [](I32 a, I32 b) { return saturate<I32>(I64{a} + b); }},
    {kSaturating + 0x29d, [](I32 a, I32 b) { return saturate<I32>(I64{a} - b); }},
};

constexpr Entry kShorts[] = {
    {0x126, [](U16 a, U16 b) -> U16 { return a + b; }},
    {0x127, [](U16 a, U16 b) -> U16 { return a - b; }},
    {0x128, [](U16 a, U16 b) -> U16 { return b - a; }},
    {0x129, [](U16 a, U16 b) -> U16 { return U32{a} * b; }},
    {0x12a, [](U16 a, U16 b) { return shift_left(b, a); }},
    {0x12b, [](U16 a, U16 b) { return shift_right(b, a); }},
    {0x12c, [](U16 a, I16 b) { return shift_right(b, a); }},
    {0x12f, [](U16 a, U16 b) { return greatest(a, b); }},
    {0x130, [](I16 a, I16 b) { return greatest(a, b); }},
    {0x131, [](U16 a, U16 b) { return least(a, b); }},
    {0x132, [](I16 a, I16 b) { return least(a, b); }},
    {0x1eb, [](U16 a, U16 b, U16 c) -> U16 { return U32{a} * b + c; }},
    {0x1ec, [](I16 a, I16 b, I16 c) -> U16 { return a * b + c; }},
    {0x1f5, [](I16 a, I16 b, I16 c) { return least(least(a, b), c); }},
    {0x1f6, [](U16 a, U16 b, U16 c) { return least(least(a, b), c); }},
    {0x1f8, [](I16 a, I16 b, I16 c) { return greatest(greatest(a, b), c); }},
    {0x1f9, [](U16 a, U16 b, U16 c) { return greatest(greatest(a, b), c); }},
    {0x1fb, [](I16 a, I16 b, I16 c) { return median(a, b, c); }},
    {0x1fc, [](U16 a, U16 b, U16 c) { return median(a, b, c); }},
    {0x204, [](U16 a, U16 b, U16 c) -> U16 { return U32{a} * b + c; }},
    {0x205, [](I16 a, I16 b, I16 c) -> U16 { return a * b + c; }},
    {0x29e, [](I16 a, I16 b) -> U16 { return a + b; }},
    {0x29f, [](I16 a, I16 b) -> U16 { return a - b; }},
    {kSaturating + 0x126, [](U16 a, U16 b) { return saturate<U16>(a + b); }},
    {kSaturating + 0x127, [](U16 a, U16 b) { return saturate<U16>(a - b); }},
    {kSaturating + 0x128, [](U16 a, U16 b) { return saturate<U16>(b - a); }},
    {kSaturating + 0x29e, [](I16 a, I16 b) { return saturate<I16>(a + b); }},
    {kSaturating + 0x29f, [](I16 a, I16 b) { return saturate<I16>(a - b); }},
};

// Where hardware approximates, these round correctly. A division is a sequence from div_scale to
// div_fixup; here the last step divides, so the first need not scale.
constexpr Entry kFloats[] = {
    {0x101, [](F32 a, F32 b) { return a + b; }},
    {0x102, [](F32 a, F32 b) { return a - b; }},
    {0x103, [](F32 a, F32 b) { return b - a; }},
    {0x105, [](F32 a, F32 b) { return a * b; }},
    {0x10a, [](F32 a, F32 b) { return least(a, b); }},
    {0x10b, [](F32 a, F32 b) { return greatest(a, b); }},
    {0x13b, [](F32 a, F32 b, F32 c) { return std::fma(a, b, c); }},
    {0x15b, [](F32 a) { return fraction(a); }},
    {0x15c, [](F32 a) { return std::trunc(a); }},
    {0x15d, [](F32 a) { return std::ceil(a); }},
    {0x15e, [](F32 a) { return std::nearbyint(a); }},
    {0x15f, [](F32 a) { return std::floor(a); }},
    {0x160, [](F32 a) { return std::exp2(a); }},
    {0x161, [](F32 a) { return std::log2(a); }},
    {0x162, [](F32 a) { return 1 / a; }},
    {0x163, [](F32 a) { return 1 / a; }},
    {0x164, [](F32 a) -> F32 { return 1 / std::sqrt(F64{a}); }},
    {0x167, [](F32 a) { return std::sqrt(a); }},
    {0x169, [](F32 a) -> F32 { return std::sin(2 * std::numbers::pi * a); }},
    {0x16a, [](F32 a) -> F32 { return std::cos(2 * std::numbers::pi * a); }},
    {0x173, [](F32 a) { return split_exponent(a).second; }},
    {0x174, [](F32 a) { return split_exponent(a).first; }},
    {0x1cb, [](F32 a, F32 b, F32 c) { return std::fma(a, b, c); }},
    {0x1d0, [](F32 a, F32 b, F32 c) { return least(least(a, b), c); }},
    {0x1d3, [](F32 a, F32 b, F32 c) { return greatest(greatest(a, b), c); }},
    {0x1d6, [](F32 a, F32 b, F32 c) { return median(a, b, c); }},
    {0x1de, [](F32, F32 b, F32 c) { return c / b; }},
    {0x1e0, [](F32 a, F32, F32) { return Flagged<F32>{a, false}; }},
    {0x1e2, [](F32 a, F32 b, F32 c) { return std::fma(a, b, c); }},
    {0x288, [](F32 a, I32 b) { return std::ldexp(a, b); }},
};

constexpr Entry kDoubles[] = {
    {0x104, [](F64 a, F64 b, F64 c) { return std::fma(a, b, c); }},
    {0x157, [](F64 a) { return std::trunc(a); }},
    {0x158, [](F64 a) { return std::ceil(a); }},
    {0x159, [](F64 a) { return std::nearbyint(a); }},
    {0x15a, [](F64 a) { return std::floor(a); }},
    {0x165, [](F64 a) { return 1 / a; }},
    {0x166, [](F64 a) { return 1 / std::sqrt(a); }},
    {0x168, [](F64 a) { return std::sqrt(a); }},
    {0x170, [](F64 a) { return split_exponent(a).second; }},
    {0x171, [](F64 a) { return split_exponent(a).first; }},
    {0x172, [](F64 a) { return fraction(a); }},
    {0x1cc, [](F64 a, F64 b, F64 c) { return std::fma(a, b, c); }},
    {0x1df, [](F64, F64 b, F64 c) { return c / b; }},
    {0x1e1, [](F64 a, F64, F64) { return Flagged<F64>{a, false}; }},
    {0x1e3, [](F64 a, F64 b, F64 c) { return std::fma(a, b, c); }},
    {0x280, [](F64 a, F64 b) { return a + b; }},
    {0x281, [](F64 a, F64 b) { return a * b; }},
    {0x282, [](F64 a, F64 b) { return least(a, b); }},
    {0x283, [](F64 a, F64 b) { return greatest(a, b); }},
    {0x284, [](F64 a, I32 b) { return std::ldexp(a, b); }},
};

constexpr Entry kHalves[] = {
    {0x11f, [](F16 a, F16 b) -> F16 { return a + b; }},
    {0x120, [](F16 a, F16 b) -> F16 { return a - b; }},
    {0x121, [](F16 a, F16 b) -> F16 { return b - a; }},
    {0x122, [](F16 a, F16 b) -> F16 { return a * b; }},
    {0x12d, [](F16 a, F16 b) { return greatest(a, b); }},
    {0x12e, [](F16 a, F16 b) { return least(a, b); }},
    {0x133, [](F16 a, I16 b) { return F16(std::ldexp(F64(a), b)); }},
    {0x17d, [](F16 a) { return F16(1 / F32(a)); }},
    {0x17e, [](F16 a) { return F16(std::sqrt(F32(a))); }},
    {0x17f, [](F16 a) { return F16(1 / std::sqrt(F32(a))); }},
    {0x180, [](F16 a) { return F16(std::log2(F32(a))); }},
    {0x181, [](F16 a) { return F16(std::exp2(F32(a))); }},
    {0x184, [](F16 a) { return F16(std::floor(F32(a))); }},
    {0x185, [](F16 a) { return F16(std::ceil(F32(a))); }},
    {0x186, [](F16 a) { return F16(std::trunc(F32(a))); }},
    {0x187, [](F16 a) { return F16(std::nearbyint(F32(a))); }},
    {0x1ee, [](F16 a, F16 b, F16 c) { return F16(std::fma(F64(a), F64(b), F64(c))); }},
    {0x1ef, [](F16, F16 b, F16 c) -> F16 { return c / b; }},
    {0x1f4, [](F16 a, F16 b, F16 c) { return least(least(a, b), c); }},
    {0x1f7, [](F16 a, F16 b, F16 c) { return greatest(greatest(a, b), c); }},
    {0x1fa, [](F16 a, F16 b, F16 c) { return median(a, b, c); }},
    {0x206, [](F16 a, F16 b, F16 c) { return F16(std::fma(F64(a), F64(b), F64(c))); }},
    {0x207, [](F16, F16 b, F16 c) -> F16 { return c / b; }},
    {0x2a0, [](F16 a, F16 b) { return std::bit_cast<U16>(a) | U32{std::bit_cast<U16>(b)} << 16; }},
    {0x3a0, [](F32 a, F32 b, F32 c) { return std::fma(a, b, c); }},
    {0x3a1, [](F32 a, F32 b, F32 c) { return F16(std::fma(a, b, c)); }},
    {0x3a2, [](F32 a, F32 b, F32 c) { return F16(std::fma(a, b, c)); }},
};

constexpr Entry kConversions[] = {
    {0x143, [](F64 a) { return truncate_to<I32>(a); }},
    {0x144, [](I32 a) -> F64 { return a; }},
    {0x145, [](I32 a) -> F32 { return a; }},
    {0x146, [](U32 a) -> F32 { return a; }},
    {0x147, [](F32 a) { return truncate_to<U32>(a); }},
    {0x148, [](F32 a) { return truncate_to<I32>(a); }},
    {0x14a, [](F32 a) { return F16(a); }},
    {0x14b, [](F16 a) { return F32(a); }},
    {0x14c, [](F32 a) { return truncate_to<I32>(std::floor(a + 0.5)); }},
    {0x14d, [](F32 a) { return truncate_to<I32>(std::floor(a)); }},
    {0x14f, [](F64 a) -> F32 { return a; }},
    {0x150, [](F32 a) -> F64 { return a; }},
    {0x151, [](U32 a) -> F32 { return bits(a, 0, 8); }},
    {0x152, [](U32 a) -> F32 { return bits(a, 8, 8); }},
    {0x153, [](U32 a) -> F32 { return bits(a, 16, 8); }},
    {0x154, [](U32 a) -> F32 { return bits(a, 24, 8); }},
    {0x155, [](F64 a) { return truncate_to<U32>(a); }},
    {0x156, [](U32 a) -> F64 { return a; }},
    {0x179, [](U16 a) { return F16(a); }},
    {0x17a, [](I16 a) { return F16(a); }},
    {0x17b, [](F16 a) { return truncate_to<U16>(F64(a)); }},
    {0x17c, [](F16 a) { return truncate_to<I16>(F64(a)); }},
};

// CDNA 3 has no multiply-add that rounds twice.
constexpr Entry kOnlyCdna2[] = {
    {0x116, [](F32 a, F32 b, F32 c) { return a * b + c; }},
    {0x117, [](F32 a, F32 b, F32 c) { return a * c + b; }},
    {0x118, [](F32 a, F32 b, F32 c) { return a * b + c; }},
    {0x1c1, [](F32 a, F32 b, F32 c) { return a * b + c; }},
};

constexpr Entry kOnlyCdna3[] = {
    {0x117, [](F32 a, F32 b, F32 c) { return std::fma(a, c, b); }},
    {0x118, [](F32 a, F32 b, F32 c) { return std::fma(a, b, c); }},
    {0x178, [](U64 a) { return a; }, kMoves},
    {0x208, [](U64 a, U32 b, U64 c) { return (a << (b & 7)) + c; }},
};

// Leaves out the forms that also write EXEC, which compilers do not use on this processor.
U32 comparison_group(U32 opcode) {
  if (opcode < 0x20) return opcode;
  return opcode & (opcode < 0xa0 ? 0xf0 : 0xf8);
}

}  // namespace

const VectorOperation* find_vector_operation(uint32_t opcode, bool cdna3) {
  if (opcode < kVop2) opcode = comparison_group(opcode);
  const std::span<const Entry> own = cdna3 ? std::span<const Entry>(kOnlyCdna3) : kOnlyCdna2;
  for (const auto table : std::initializer_list<std::span<const Entry>>{
           kComparisons, kIntegers, kShorts, kFloats, kDoubles, kHalves, kConversions, own}) {
    const auto entry = std::ranges::find(table, opcode, &Entry::opcode);
    if (entry != table.end()) return &entry->operation;
  }
  return nullptr;
}

}  // namespace keel::amd_gpu::cdna
