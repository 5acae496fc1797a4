// What every shader gets.

// Vulkan's division may multiply by a reciprocal, which an extreme divisor does not have.
float keel_divide(float x, float y) {
  float scale = abs(y) > 8.5e37 ? 0.25 : abs(y) < 1.17549435e-38 ? 16777216.0 : 1.0;
  precise float quotient = (x * scale) / (y * scale);
  return quotient;
}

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
