// What every shader gets.

// Vulkan's division may multiply by a reciprocal, which an extreme divisor does not have.
float keel_divide(float x, float y) {
  float scale = abs(y) > 8.5e37 ? 0.25 : abs(y) < 1.17549435e-38 ? 16777216.0 : 1.0;
  precise float quotient = (x * scale) / (y * scale);
  return quotient;
}

// NVIDIA divides in too few bits if x is a small negative number that was converted.
uint keel_divide(uint x, uint y) {
  uint quotient = (x >> 1) / y << 1;
  return quotient + uint(x - quotient * y >= y);
}

// A half is held as the float of the same value. GLSL's own conversions may round either way and
// flush subnormal numbers, so these go by bits. Adding `big` leaves a half's precision.
float keel_round_half(float x) {
  uint size = floatBitsToUint(x) & 0x7fffffffu;
  float big = uintBitsToFloat(max(size & 0x7f800000u, 0x38800000u) + (13u << 23));
  precise float rounded = (abs(x) + big) - big;
  uint bits = size > 0x7f800000u ? 0x7fc00000u : size >= 0x477ff000u ? 0x7f800000u : floatBitsToUint(rounded);
  return uintBitsToFloat(bits | floatBitsToUint(x) & 0x80000000u);
}

// An inexact float gets an odd last bit, so that it is no false tie.
float keel_round_half(double x) {
  float near = float(x);
  uint bits = floatBitsToUint(near) - uint(abs(double(near)) > abs(x));
  return keel_round_half(uintBitsToFloat(bits | uint(double(near) != x)));
}

uint keel_half_bits(float x) {
  uint size = floatBitsToUint(x) & 0x7fffffffu;
  uint bits = size >= 0x7f800000u ? size >> 13 & 0x7fffu : size >= 0x38800000u ? size - (112u << 23) >> 13 : uint(abs(x) * 16777216.0);
  return bits | floatBitsToUint(x) >> 16 & 0x8000u;
}

float keel_half_of_bits(uint bits) {
  uint size = bits & 0x7fffu;
  uint wide = size < 0x400u ? floatBitsToUint(float(size) * (1.0 / 16777216.0)) : (size << 13) + ((size >= 0x7c00u ? 224u : 112u) << 23);
  return uintBitsToFloat(wide | (bits & 0x8000u) << 16);
}

// Vulkan's quotient may be on the wrong side of a tie. `near` has 12 bits, so it is a half or a tie,
// and its product with y is exact and tells the side.
float keel_divide_half(float x, float y) {
  precise float quotient = x / y;
  uint bits = floatBitsToUint(quotient);
  if ((bits & 0x7f800000u) == 0x7f800000u || quotient == 0) return keel_round_half(quotient);
  uint near = bits + 0x800u & ~0xfffu;
  precise float rest = abs(x) - abs(uintBitsToFloat(near) * y);
  return keel_round_half(uintBitsToFloat(near + uint(int(sign(rest)))));
}

#ifdef KEEL_HAS_WIDE_LOCAL
// atomicCompSwap on one half of a 64-bit word.
uint keel_swap_word(uint index, uint expected, uint wanted) {
  uint shift = index % 2u * 32u;
  uint64_t old = atomicOr(keel_local[index >> 1], 0ul);
  while (uint(old >> shift) == expected) {
    uint64_t seen = atomicCompSwap(keel_local[index >> 1], old, old ^ uint64_t(expected ^ wanted) << shift);
    if (seen == old) break;
    old = seen;
  }
  return uint(old >> shift);
}
#endif

// `bits` is the width of the type in OpenCL C.
uint keel_low_bits(uint x, int bits) { return x & ~0u >> 32 - bits; }
uint64_t keel_low_bits(uint64_t x, int bits) { return x; }

int keel_highest_bit(uint x) { return findMSB(x); }
int keel_highest_bit(uint64_t x) { return x >> 32 != 0ul ? 32 + findMSB(uint(x >> 32)) : findMSB(uint(x)); }

int keel_count_bits(uint x) { return bitCount(x); }
int keel_count_bits(uint64_t x) { return bitCount(uint(x)) + bitCount(uint(x >> 32)); }

int keel_mul_hi(int a, int b, int bits) { return int(int64_t(a) * int64_t(b) >> bits); }
uint keel_mul_hi(uint a, uint b, int bits) { return uint(uint64_t(a) * uint64_t(b) >> bits); }

uint64_t keel_mul_hi(uint64_t a, uint64_t b, int bits) {
  const uint64_t kLow = 0xfffffffful;
  uint64_t middle = (a >> 32) * (b & kLow) + ((a & kLow) * (b & kLow) >> 32);
  uint64_t other = (a & kLow) * (b >> 32) + (middle & kLow);
  return (a >> 32) * (b >> 32) + (middle >> 32) + (other >> 32);
}

int64_t keel_mul_hi(int64_t a, int64_t b, int bits) {
  return int64_t(keel_mul_hi(uint64_t(a), uint64_t(b), bits)) - (a >> 63 & b) - (b >> 63 & a);
}

#define keel_pi 3.14159265358979323846lf
