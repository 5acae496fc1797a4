// The maths of OpenCL C. GLSL has none of this for double, and is too inexact for float. This text
// is included once for each type, with IS_DOUBLE set. The series are Taylor's, on a reduced range.
#if IS_DOUBLE
#define real double
#define real2 dvec2
#define word uint64_t
#define BITS(x) doubleBitsToUint64(x)
#define REAL(x) uint64BitsToDouble(x)
#define PICK(for_float, for_double) (for_double)
#define WHOLE(rounding, x) keel_##rounding(x)
#else
#define real float
#define real2 vec2
#define word uint
#define BITS(x) floatBitsToUint(x)
#define REAL(x) uintBitsToFloat(x)
#define PICK(for_float, for_double) (for_float)
#define WHOLE(rounding, x) rounding(x)
#endif

#ifndef FRACTION
#define FRACTION PICK(23, 52)
#define BIAS PICK(127, 1023)
#define SIGN (word(1) << PICK(31, 63))
#define INFINITE (word(2 * BIAS + 1) << FRACTION)
#define INF REAL(INFINITE)
#define NAN REAL(~SIGN)
#define POWER_OF_TWO(n) REAL(word((n) + BIAS) << FRACTION)
// Each constant in two parts. A whole exponent times the first part of LN2_SHORT is exact.
#define LN2_SHORT real2(PICK(0.693115234375, 0.69314718036912381649017333984375lf), PICK(3.1946184945e-05, 1.9082149292705877e-10lf))
#define LN2 real2(0.6931471805599453lf, PICK(-1.9046543e-09, 2.3190468138462996e-17lf))
#define LN10 real2(2.302585092994046lf, PICK(-3.1975437e-08, -2.1707562233822494e-16lf))
#define HALF_PI real2(1.5707963267948966lf, PICK(-4.3711390e-08, 6.123233995736766e-17lf))

// The bits of 2 / pi, after 64 zeros.
uint keel_two_over_pi[] = {
    0u, 0u, 0xa2f9836eu, 0x4e441529u, 0xfc2757d1u, 0xf534ddc0u, 0xdb629599u, 0x3c439041u, 0xfe5163abu,
    0xdebbc561u, 0xb7246e3au, 0x424dd2e0u, 0x06492eeau, 0x09d1921cu, 0xfe1deb1cu, 0xb129a73eu, 0xe88235f5u,
    0x2ebb4484u, 0xe99c7026u, 0xb45f7e41u, 0x3991d639u, 0x835339f4u, 0x9c845f8bu, 0xbdf9283bu, 0x1ff897ffu,
    0xde05980fu, 0xef2f118bu, 0x5a0a6d1fu, 0x6d367ecfu, 0x27cb09b7u, 0x4f463f66u, 0x9e5fea2du, 0x7527bac7u,
    0xebe5f17bu, 0x3d0739f7u, 0x8a5292eau, 0x6bfb5fb1u, 0x1f8d5d08u, 0x56033046u, 0xfc7b6babu, 0xf0cfbc20u};

uint64_t keel_two_over_pi_from(int bit) {
  int at = bit >> 5, shift = bit & 31;
  return packUint2x32(uvec2(keel_two_over_pi[at + 1], keel_two_over_pi[at])) << shift |
         uint64_t(keel_two_over_pi[at + 2]) >> 32 - shift;
}
#endif

// These go by bits, since a driver may assume that there is no NaN, infinity or negative zero.
bool keel_signbit(real x) { return (BITS(x) & SIGN) != word(0); }
bool keel_isnan(real x) { return (BITS(x) & ~SIGN) > INFINITE; }
bool keel_isinf(real x) { return (BITS(x) & ~SIGN) == INFINITE; }
bool keel_isfinite(real x) { return (BITS(x) & ~SIGN) < INFINITE; }
bool keel_isnormal(real x) { return keel_isfinite(x) && (BITS(x) & INFINITE) != word(0); }
real keel_copysign(real x, real y) { return REAL(BITS(x) & ~SIGN | BITS(y) & SIGN); }
real keel_negate_if(bool negates, real x) { return REAL(BITS(x) ^ (negates ? SIGN : word(0))); }
real keel_fmin(real x, real y) { return keel_isnan(x) ? y : keel_isnan(y) ? x : min(x, y); }
real keel_fmax(real x, real y) { return keel_isnan(x) ? y : keel_isnan(y) ? x : max(x, y); }

#if IS_DOUBLE
// Rounding to a whole number goes by bits too. Without AVX-512, lavapipe's trunc and roundEven leave
// a double above 2^24 as it is, and its roundEven(1.5) is 1.

// The bits of x that count for less than 1, if |x| is 1 or more.
word keel_fraction_mask(real x) {
  return (word(1) << FRACTION) - word(1) >> clamp(int((BITS(x) & INFINITE) >> FRACTION) - BIAS, 0, FRACTION);
}

// Adds `carry` to the bits and cuts the fraction off. Below 1, only bits above `threshold` give 1.
real keel_whole(real x, word carry, word threshold) {
  word magnitude = BITS(x) & ~SIGN, one = BITS(real(1));
  word whole = magnitude >= one ? magnitude + carry & ~keel_fraction_mask(x) : magnitude > threshold ? one : word(0);
  return REAL(whole | BITS(x) & SIGN);
}

real keel_directed(real x, bool outwards) {
  return keel_whole(x, outwards ? keel_fraction_mask(x) : word(0), outwards ? word(0) : INFINITE);
}

real keel_trunc(real x) { return keel_directed(x, false); }
real keel_floor(real x) { return keel_directed(x, keel_signbit(x)); }
real keel_ceil(real x) { return keel_directed(x, !keel_signbit(x)); }

real keel_roundEven(real x) {
  word mask = keel_fraction_mask(x);
  bool odd = (BITS(x) & mask + word(1)) != word(0);
  return keel_whole(x, mask + word(odd) >> 1 & mask, BITS(real(0.5)));
}
#endif

real keel_round(real x) {
  precise real whole = WHOLE(trunc, abs(x));
  precise real rest = abs(x) - whole;
  return keel_isfinite(x) ? keel_copysign(rest >= 0.5 ? whole + 1 : whole, x) : x;
}

// As frexp gives it.
int keel_exponent(real x) {
  word magnitude = BITS(x) & ~SIGN;
  if (magnitude == word(0) || !keel_isfinite(x)) return 0;
  return (keel_isnormal(x) ? int(magnitude >> FRACTION) : keel_highest_bit(magnitude) + 1 - FRACTION) + 1 - BIAS;
}

real keel_ldexp(real x, int n) {
  n = clamp(n, 12 - 3 * BIAS, 3 * BIAS - 12);
  precise real scaled = x * POWER_OF_TWO(n / 3) * POWER_OF_TWO(n / 3) * POWER_OF_TWO(n - n / 3 * 2);
  return scaled;
}

// The rounded result and its error. Vulkan does not promise that fma is fused.
real2 keel_exact_product(real a, real b) {
  const word kHigh = ~word(0) << PICK(12, 27);
  precise real a1 = REAL(BITS(a) & kHigh), a2 = a - a1, b1 = REAL(BITS(b) & kHigh), b2 = b - b1;
  precise real product = a * b, error = a1 * b1 - product + a1 * b2 + a2 * b1 + a2 * b2;
  return real2(product, error);
}

real2 keel_exact_sum(real a, real b) {
  precise real sum = a + b, part = sum - a, error = (a - (sum - part)) + (b - part);
  return real2(sum, error);
}

// exp(x.x + x.y) is 2^k (1 + the result).
real keel_exp_reduced(real2 x, out int k) {
  const real kLimit = PICK(110, 760);
  if (abs(x.x) > kLimit) x = real2(keel_copysign(kLimit, x.x), 0);
  precise real whole = WHOLE(roundEven, x.x * real(1.4426950408889634lf));
  precise real r = (x.x - whole * LN2_SHORT.x) + (x.y - whole * LN2_SHORT.y), series = 1;
  for (int n = PICK(8, 14); n > 2; --n) series = 1 + r * (real(1) / n) * series;
  k = int(whole);
  precise real result = r + r * r * 0.5 * series;
  return result;
}

real keel_exp_scaled(real2 x, int scale) {
  int k;
  precise real mantissa = 1 + keel_exp_reduced(x, k);
  return keel_isnan(x.x) ? NAN : keel_ldexp(mantissa, k + scale);
}

real keel_exp_of_product(real x, real2 y) {
  real2 product = keel_exact_product(x, y.x);
  return keel_exp_scaled(real2(product.x, product.y + x * y.y), 0);
}

real keel_exp(real x) { return keel_exp_scaled(real2(x, 0), 0); }
real keel_exp2(real x) { return keel_exp_of_product(x, LN2); }
real keel_exp10(real x) { return keel_exp_of_product(x, LN10); }

real keel_expm1(real x) {
  int k;
  real rest = keel_exp_reduced(real2(x, 0), k);
  if (keel_isnan(x) || x == 0) return x;
  if (k > 60) return keel_ldexp(1 + rest, k);
  precise real scale = POWER_OF_TWO(max(k, -100)), result = (scale - 1) + scale * rest;
  return result;
}

// In two parts, for a positive, finite x. With s = (m - 1) / (m + 1), log m is 2 atanh s.
real2 keel_log_extended(real x) {
  int e = keel_exponent(x);
  precise real m = keel_ldexp(x, -e);
  if (m < 0.70710678) {
    m *= 2;
    --e;
  }
  real2 divisor = keel_exact_sum(m, real(1));
  precise real s = (m - 1) / divisor.x, z = s * s, series = 0;
  real2 back = keel_exact_product(s, divisor.x);
  precise real s_low = ((m - 1) - back.x - back.y - s * divisor.y) / divisor.x;
  for (int n = PICK(13, 25); n > 1; n -= 2) series = z * (real(2) / n + series);
  real2 head = keel_exact_sum(e * LN2_SHORT.x, 2 * s);
  precise real tail = s * series + (2 * s_low * (1 + z) + e * LN2_SHORT.y + head.y);
  return keel_exact_sum(head.x, tail);
}

real keel_log_or_special(real x, real ordinary) {
  return keel_isnan(x) || x < 0 ? NAN : x == 0 ? REAL(INFINITE | SIGN) : keel_isinf(x) ? x : ordinary;
}

real keel_log_to_base(real x, real2 base) {
  real2 natural = keel_log_extended(x);
  precise real quotient = natural.x / base.x;
  real2 back = keel_exact_product(quotient, base.x);
  quotient += (natural.x - back.x - back.y + natural.y - quotient * base.y) / base.x;
  return keel_log_or_special(x, quotient);
}

real keel_log(real x) { return keel_log_or_special(x, keel_log_extended(x).x); }
real keel_log2(real x) { return keel_log_to_base(x, LN2); }
real keel_log10(real x) { return keel_log_to_base(x, LN10); }

real keel_log1p(real x) {
  real2 sum = keel_exact_sum(real(1), x);
  return sum.x == 1 ? x : keel_log_or_special(sum.x, keel_log_extended(sum.x).x + sum.y / sum.x);
}

real keel_pow(real x, real y) {
  bool whole = keel_isinf(y) || WHOLE(trunc, y) == y;
  bool odd = whole && keel_isfinite(y) && WHOLE(trunc, y * 0.5) * 2 != y;
  real a = abs(x);
  if (y == 0 || x == 1) return real(1);
  if (keel_isnan(x) || keel_isnan(y) || (x < 0 && !whole && keel_isfinite(x))) return NAN;
  real magnitude = a == 1 ? real(1)
                   : a == 0 || keel_isinf(a) || keel_isinf(y) ? (a > 1 == y > 0 ? INF : real(0))
                                                              : keel_exp_of_product(y, keel_log_extended(a));
  return keel_negate_if(odd && keel_signbit(x), magnitude);
}

// A float cannot hold every int, but it holds both of these parts.
real keel_pown(real x, int n) {
  int high = n / 256 * 256;
  return keel_pow(x, real(high)) * keel_pow(x, real(n - high));
}

real keel_powr(real x, real y) {
  bool undefined = x < 0 || (y == 0 && (x == 0 || keel_isinf(x))) || (x == 1 && keel_isinf(y));
  return undefined || keel_isnan(x) || keel_isnan(y) ? NAN : keel_pow(abs(x), y);
}

real keel_cbrt(real x) {
  if (x == 0 || !keel_isfinite(x)) return x;
  int third = keel_exponent(x) / 3;
  precise real a = keel_ldexp(abs(x), -3 * third), root = real(pow(float(a), 1.0 / 3));
  for (int n = 0; n < PICK(1, 2); ++n) root -= (root - a / (root * root)) / 3;
  return keel_copysign(keel_ldexp(root, third), x);
}

real keel_hypot(real x, real y) {
  int e = keel_exponent(max(abs(x), abs(y)));
  precise real a = keel_ldexp(x, -e), b = keel_ldexp(y, -e);
  return keel_isinf(x) || keel_isinf(y) ? INF : keel_ldexp(sqrt(a * a + b * b), e);
}

// The magnitude is this times 2^(keel_exponent(x) - FRACTION - 1).
uint64_t keel_mantissa(real x) {
  word magnitude = BITS(x) & ~SIGN;
  const word kLead = word(1) << FRACTION;
  return uint64_t(magnitude < kLead ? magnitude << FRACTION - keel_highest_bit(magnitude) : magnitude & kLead - word(1) | kLead);
}

real keel_fmod(real x, real y) {
  if (!keel_isfinite(x) || keel_isnan(y) || y == 0) return NAN;
  if (abs(x) < abs(y)) return x;
  const int kStep = 63 - FRACTION;
  uint64_t divisor = keel_mantissa(y), rest = keel_mantissa(x) % divisor;
  for (int left = keel_exponent(x) - keel_exponent(y); left > 0; left -= kStep) rest = (rest << min(left, kStep)) % divisor;
  return keel_copysign(keel_ldexp(real(rest), keel_exponent(y) - FRACTION - 1), x);
}

// |x| is `quadrant` times pi / 2, plus the result. By Payne and Hanek's method, exact for any x.
real keel_reduce_angle(real x, out uint quadrant) {
  quadrant = 0u;
  if (abs(x) < 0.786 || !keel_isfinite(x)) return keel_isfinite(x) ? abs(x) : NAN;
  int first = keel_exponent(x) - FRACTION + 61;
  uint64_t m = keel_mantissa(x), second = keel_two_over_pi_from(first + 64);
  uint64_t low = m * second + PICK(0ul, keel_mul_hi(m, keel_two_over_pi_from(first + 128), 64));
  uint64_t high = m * keel_two_over_pi_from(first) + keel_mul_hi(m, second, 64) + uint64_t(low < m * second);
  quadrant = uint(high + (1ul << 61) >> 62);
  int64_t turn = int64_t(high << 2 | low >> 62);
  real2 sum = keel_exact_sum(real(turn >> 40) * POWER_OF_TWO(40), real(turn >> 16 & 0xffffffl) * 65536);
  precise real rest = sum.y + (real(turn & 0xffffl) + real(low << 2 >> 11) * POWER_OF_TWO(-53));
  real2 product = keel_exact_product(sum.x, HALF_PI.x);
  precise real r = (product.x + (product.y + sum.x * HALF_PI.y + rest * HALF_PI.x)) * POWER_OF_TWO(-64);
  return r;
}

real keel_sine_in(uint quadrant, real r) {
  bool cosine = (quadrant & 1u) != 0u;
  precise real z = r * r, lead = cosine ? real(1) : r, series = 0;
  for (int n = PICK(10, 18); n > 0; n -= 2)
    series = -z * (cosine ? real(1) / (n * (n - 1)) : real(1) / (n * (n + 1))) * (1 + series);
  precise real result = lead + lead * series;
  return keel_negate_if((quadrant & 2u) != 0u, result);
}

real keel_sin(real x) {
  uint quadrant;
  real r = keel_reduce_angle(x, quadrant);
  return keel_negate_if(keel_signbit(x), keel_sine_in(quadrant, r));
}

real keel_cos(real x) {
  uint quadrant;
  real r = keel_reduce_angle(x, quadrant);
  return keel_sine_in(quadrant + 1u, r);
}

real keel_tan(real x) {
  uint quadrant;
  real r = keel_reduce_angle(x, quadrant);
  return keel_negate_if(keel_signbit(x), keel_sine_in(quadrant, r) / keel_sine_in(quadrant + 1u, r));
}

real keel_atan2(real y, real x) {
  if (keel_isnan(x) || keel_isnan(y)) return NAN;
  bool steep = abs(y) > abs(x);
  real low = abs(steep ? x : y), high = abs(steep ? y : x);
  precise real t = y == 0 ? real(0) : low == high ? real(1) : PICK(keel_divide(low, high), low / high);
  precise real quarters = t > 0.5 ? real(0.5) : real(0), series = 0;
  if (t > 0.5) t = (t - 1) / (t + 1);
  for (int n = PICK(23, 51); n > 1; n -= 2) series = -t * t * (real(1) / n + series);
  t += t * series;
  if (steep) quarters = 1 - quarters;
  if (keel_signbit(x)) quarters = 2 - quarters;
  precise real angle = quarters * HALF_PI.x + (quarters * HALF_PI.y + keel_negate_if(steep != keel_signbit(x), t));
  return keel_copysign(angle, y);
}

real keel_atan(real x) { return keel_atan2(x, real(1)); }

real keel_other_leg(real x) {
  precise real square = (1 - x) * (1 + x);
  return square >= 0 ? sqrt(square) : NAN;
}

real keel_asin(real x) { return keel_atan2(x, keel_other_leg(x)); }
real keel_acos(real x) { return keel_atan2(keel_other_leg(x), x); }

real keel_sinh(real x) {
  precise real e = keel_expm1(abs(x)), near = 0.5 * (e + e / (e + 1));
  return keel_copysign(abs(x) < 20 ? near : keel_exp_scaled(real2(abs(x), 0), -1), x);
}

real keel_cosh(real x) {
  precise real rising = keel_exp_scaled(real2(abs(x), 0), -1), sum = rising + 0.25 / rising;
  return sum;
}

real keel_tanh(real x) {
  precise real e = keel_expm1(2 * abs(x)), near = e / (e + 2);
  return keel_copysign(abs(x) > 20 ? real(1) : near, x);
}

real keel_asinh(real x) {
  precise real a = abs(x), near = a + a * a / (1 + sqrt(1 + a * a));
  return keel_copysign(a > 1e9 ? keel_log(a) + LN2.x : keel_log1p(near), x);
}

real keel_acosh(real x) {
  precise real t = x - 1, near = t + sqrt(2 * t + t * t);
  return x < 1 ? NAN : x > 1e9 ? keel_log(x) + LN2.x : keel_log1p(near);
}

real keel_atanh(real x) {
  precise real a = abs(x), ratio = 2 * a / (1 - a);
  return a > 1 ? NAN : keel_copysign(a == 1 ? INF : 0.5 * keel_log1p(ratio), x);
}

// For |x| below 1.
real keel_erf_near(real x) {
  precise real series = 0;
  for (int n = PICK(11, 19); n > 0; --n) series = -x * x * (real(1) / n) * (real(1) / (2 * n + 1) + series);
  precise real result = x + x * (real(0.12837916709551257lf) + real(1.1283791670955126lf) * series);
  return result;
}

// For x from 1 on, by a continued fraction.
real keel_erfc_far(real x) {
  if (x > 30) return real(0);
  real2 square = keel_exact_product(x, x);
  precise real rest = 0;
  for (int n = PICK(28, 110); n > 0; --n) rest = n * (n - real(0.5)) / (square.x + (2 * n + real(0.5)) - rest);
  return keel_exp_scaled(-square, 0) * (real(0.5641895835477563lf) * x / (square.x + 0.5 - rest));
}

real keel_erf(real x) { return keel_copysign(abs(x) < 1 ? keel_erf_near(x) : 1 - keel_erfc_far(abs(x)), x); }

real keel_erfc(real x) {
  if (abs(x) < 1) return 1 - keel_erf_near(x);
  real far = keel_erfc_far(abs(x));
  return x < 0 ? 2 - far : far;
}

#undef real
#undef real2
#undef word
#undef BITS
#undef REAL
#undef PICK
#undef WHOLE
