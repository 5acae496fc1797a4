// The maths functions that are written once, in terms of those that each route has.

//: own opencl_half: keel_ilogb keel_logb
#define KEEL_LOGB(T, I, unused)                                                                         \
  KEEL_HELPER int keel_ilogb(T x) {                                                                     \
    const ulong size = KEEL_AS(I, x) & KEEL_HIGHEST(I);                                                 \
    const int field = size >> KEEL_FRACTION_BITS(T);                                                    \
    return size == 0 ? FP_ILOGB0 : field > 2 * KEEL_EXPONENT_BIAS(T) ? INT_MAX                          \
           : (field > 0 ? field : 64 - (int)clz(size) - KEEL_FRACTION_BITS(T)) - KEEL_EXPONENT_BIAS(T); \
  }                                                                                                     \
  KEEL_HELPER T keel_logb(T x) {                                                                        \
    const int exponent = keel_ilogb(x);                                                                 \
    return exponent == FP_ILOGB0 ? (T)-INFINITY : exponent == INT_MAX ? (T)fabs(x * 1.0f) : (T)exponent; \
  }
KEEL_REALS(KEEL_LOGB, 0)

//: own opencl_half: ilogb
#define KEEL_ILOGB(T, I, unused) KEEL_WIDTHS(KEEL_MAP_1, int, ilogb, keel_ilogb, T)
KEEL_REALS(KEEL_ILOGB, 0)

//: own opencl_half: logb
KEEL_REALS(KEEL_UNARY, logb, keel_logb)

//: own opencl_half: nan
#define KEEL_NAN(T, I, unused)                                                                 \
  KEEL_HELPER T keel_nan(u##I code) {                                                          \
    return KEEL_AS(T, (I)((code | ULONG_MAX << (KEEL_FRACTION_BITS(T) - 1)) & KEEL_HIGHEST(I))); \
  }                                                                                            \
  KEEL_WIDTHS(KEEL_MAP_1, T, nan, keel_nan, u##I)
KEEL_REALS(KEEL_NAN, 0)

//: own opencl_half: nextafter
#define KEEL_NEXTAFTER(T, I, unused)                                                             \
  KEEL_HELPER T keel_nextafter(T x, T y) {                                                       \
    /* As integers that are in the numbers' order, since a device may take a tiny one for zero. */ \
    const I a = KEEL_AS(I, x), b = KEEL_AS(I, y);                                                \
    const I from = a < 0 ? -(a & KEEL_HIGHEST(I)) : a, to = b < 0 ? -(b & KEEL_HIGHEST(I)) : b;  \
    return isunordered(x * 1.0f, y * 1.0f) ? (T)NAN : from == to ? y                             \
           : from == 0 ? KEEL_AS(T, (I)((b & KEEL_LOWEST(I)) | 1))                               \
                       : keel_neighbour(x, (to > from) == (from > 0));                           \
  }
KEEL_REALS(KEEL_NEXTAFTER, 0)
KEEL_REALS(KEEL_BINARY, nextafter, keel_nextafter)

//: vulkan: fma
// Vulkan may round the product first. Unless the driver is known not to, the product and the sum are
// each split into a rounded part and its error, as Boldo and Melquiond describe.
#ifndef __FAST_RELAXED_MATH__
int keel_fma_is_fused(void);
#define KEEL_FMA(T, I, unused)                                                                     \
  KEEL_HELPER T keel_high_half(T x) {                                                              \
    const I unit = (I)1 << (KEEL_FRACTION_BITS(T) + 2) / 2;                                        \
    return KEEL_AS(T, KEEL_AS(I, x) + unit / 2 & -unit);                                           \
  }                                                                                                \
  KEEL_HELPER T keel_error_of_sum(T a, T b) {                                                      \
    const T sum = a + b, part = sum - a;                                                           \
    return (a - (sum - part)) + (b - part);                                                        \
  }                                                                                                \
  KEEL_HELPER int keel_exponent_of(T x) {                                                          \
    return (int)((KEEL_AS(I, x) & KEEL_HIGHEST(I)) >> KEEL_FRACTION_BITS(T)) - KEEL_EXPONENT_BIAS(T); \
  }                                                                                                \
  KEEL_HELPER T keel_significand(T x) {                                                            \
    return KEEL_AS(T, KEEL_AS(I, x) - ((I)keel_exponent_of(x) << KEEL_FRACTION_BITS(T)));          \
  }                                                                                                \
  KEEL_HELPER T keel_fma(T x, T y, T z) {                                                          \
    const T plain = mad(x, y, z);                                                                  \
    if (keel_fma_is_fused()) return plain;                                                         \
    /* All is scaled so that the factors are near 1. A tiny z then only tells on which side it is. */ \
    const int exponent = keel_exponent_of(x) + keel_exponent_of(y), gap = keel_exponent_of(z) - exponent; \
    const T a = keel_significand(x), b = keel_significand(y), product = a * b;                     \
    const T c = ldexp(z, max(gap, -3 * KEEL_FRACTION_BITS(T)) - keel_exponent_of(z));              \
    const T a1 = keel_high_half(a), a2 = a - a1, b1 = keel_high_half(b), b2 = b - b1;              \
    const T low = a1 * b1 - product + a1 * b2 + a2 * b1 + a2 * b2;                                 \
    const T high = c + product, middle = keel_error_of_sum(c, product);                            \
    /* An inexact rest gets an odd last bit, so that it makes no false tie. */                     \
    const T rest = middle + low, lost = keel_error_of_sum(middle, low);                            \
    const bool moves = (lost != 0) & (KEEL_AS(I, rest) % 2 == 0);                                  \
    const T result = ldexp(high + select(rest, keel_neighbour(rest, (lost > 0) == (rest > 0)), (I)moves), exponent); \
    const bool z_decides = !isfinite(z) | ((gap > KEEL_FRACTION_BITS(T) + 4) & (z != 0));          \
    return select(plain, select(result, z, (I)z_decides), (I)(isnormal(x) & isnormal(y)));         \
  }
KEEL_FLOATS(KEEL_FMA, 0)
KEEL_FLOATS(KEEL_TERNARY, fma, keel_fma)
#endif

//: vulkan nvrtc: maxmag minmag
#define KEEL_maxmag(x, y) (fabs(x) > fabs(y) ? x : fabs(y) > fabs(x) ? y : fmax(x, y))
#define KEEL_minmag(x, y) (fabs(x) < fabs(y) ? x : fabs(y) < fabs(x) ? y : fmin(x, y))
KEEL_FLOATS(KEEL_BINARY, $NAME, KEEL_$NAME)

//: own: keel_sinpi keel_cospi
// Whole turns are taken off exactly, which multiplying by pi first would not do.
#define KEEL_HALF_TURNS(T, I, unused)                                                      \
  KEEL_HELPER T keel_quarter_turns(T x, int more) {                                        \
    const T size = fabs(x), turn = size - 2 * floor(size / 2);                             \
    const T quarters = rint(2 * turn), angle = (turn - quarters / 2) * (T)KEEL_DOUBLE(3.141592653589793); \
    const int quadrant = (int)quarters + more;                                             \
    const T result = quadrant & 1 ? cos(angle) : sin(angle);                               \
    return !isfinite(x) ? (T)NAN : result == 0 ? (T)0 : quadrant & 2 ? -result : result;   \
  }                                                                                        \
  KEEL_HELPER T keel_cospi(T x) { return keel_quarter_turns(x, 1); }                       \
  KEEL_HELPER T keel_sinpi(T x) {                                                          \
    return KEEL_AS(T, KEEL_AS(I, keel_quarter_turns(x, 0)) ^ (KEEL_AS(I, x) & KEEL_LOWEST(I))); \
  }
KEEL_FLOATS(KEEL_HALF_TURNS, 0)

//: cuda amd vulkan: sinpi cospi
// libclc's give zeros the wrong sign.
KEEL_FLOATS(KEEL_UNARY, $NAME, keel_$NAME)

//: own: tanpi
#define KEEL_TANPI(x) (keel_sinpi(x) / keel_cospi(x))
KEEL_FLOATS(KEEL_UNARY, tanpi, KEEL_TANPI)

//: vulkan nvrtc: rootn
// 1 / n is inexact, which matters little once the whole part of the result's exponent is taken out.
#define KEEL_ROOTN(T, I, unused)                                                               \
  KEEL_HELPER T keel_rootn(T x, int n) {                                                       \
    if (n == 0 || (x < 0 && n % 2 == 0)) return NAN;                                           \
    const int whole = x != 0 && isfinite(x) ? keel_ilogb(x) / n : 0;                           \
    const T root = ldexp(pow(ldexp(fabs(x), -whole * n), 1 / (T)n), whole);                    \
    return n % 2 != 0 ? copysign(root, x) : root;                                              \
  }
KEEL_FLOATS(KEEL_ROOTN, 0)
KEEL_FLOATS(KEEL_WITH_INT, rootn, keel_rootn)

//: own: keel_gamma keel_log_gamma
// Stirling's series is exact enough from 12 on. Smaller numbers are moved there.
KEEL_HELPER KEEL_WIDEST keel_stirling(KEEL_WIDEST z) {
  const KEEL_WIDEST one = 1, w = 1 / (z * z);
  return (one / 12 - w * (one / 360 - w * (one / 1260 - w * (one / 1680 -
          w * (one / 1188 - w * (one * 691 / 360360 - w / 156)))))) / z;
}
KEEL_HELPER KEEL_WIDEST keel_gamma(KEEL_WIDEST x) {
  if (isnan(x) || (x < 0 && x == floor(x))) return NAN;
  KEEL_WIDEST z = fmin(fabs(x), KEEL_DOUBLE(200.0));  // Further out, the result is infinite or zero all the same.
  KEEL_WIDEST product = 1, lost = 0;
  if (z < 12) {
    int steps = 0;
    for (product = x; x + ++steps < 12;) product *= x + steps;
    z = x + steps;
    lost = x - (z - steps);
  }
  // The power comes in two halves, since all of it overflows before the result does.
  const KEEL_WIDEST root = pow(z, z / 2 - 0.25f);
  const KEEL_WIDEST rest = root * exp(-z) * exp(keel_stirling(z) + lost * log(z - 0.5f)) * KEEL_DOUBLE(2.5066282746310005);
  return x > -12 ? root * rest / product : -KEEL_DOUBLE(3.141592653589793) / (x * keel_sinpi(x)) / rest / root;
}
KEEL_HELPER KEEL_WIDEST keel_log_gamma(KEEL_WIDEST x) {
  const KEEL_WIDEST z = fabs(x);
  if (isinf(x) || (x <= 0 && x == floor(x))) return INFINITY;
  if (x == 1 || x == 2) return 0;
  if (z < 12) return z < 0x1p-60f ? -log(z) : log(fabs(keel_gamma(x)));
  const KEEL_WIDEST positive = (z - 0.5f) * (log(z) - 1) + KEEL_DOUBLE(0.4189385332046727) + keel_stirling(z);
  return x > 0 ? positive : log(KEEL_DOUBLE(3.141592653589793) / fabs(x * keel_sinpi(x))) - positive;
}

//: cuda amd vulkan: tgamma
// libclc's is the exponential of lgamma, which is inexact, and overflows for negative numbers.
KEEL_FLOATS(KEEL_UNARY, tgamma, keel_gamma)

//: vulkan: lgamma
KEEL_FLOATS(KEEL_UNARY, lgamma, keel_log_gamma)

//: own: keel_fmod
KEEL_HELPER float keel_fmod(float x, float y) { return fmod(x, y); }
#ifdef cl_khr_fp64
// libclc's overflows near the largest number. Scaling by a power of two is exact.
KEEL_HELPER double keel_fmod(double x, double y) {
#if !defined(KEEL_TARGET_VULKAN) && !defined(KEEL_WITHOUT_CLANG)
  if (fabs(x) >= KEEL_DOUBLE(0x1p990)) {
    if (fabs(y) > 1) return fmod(x * 0x1p-64, y * 0x1p-64) * 0x1p64;
    x = fmod(x * 0x1p-64, y) * 0x1p64;
  }
#endif
  return fmod(x, y);
}
#endif

//: own opencl_half: keel_remainder keel_quotient
#ifdef KEEL_TARGET_OPENCL
#define keel_fmod fmod
#endif
// OpenCL asks for seven bits of the quotient.
#define KEEL_DIVIDE(T, I, unused)                                                          \
  KEEL_HELPER T keel_divide_evenly(T x, T y, __private int* quotient) {                    \
    const T size = fabs(y);                                                                \
    T rest = keel_fmod(fabs(x), 128 * size);                                               \
    int count = 0;                                                                         \
    for (int bit = 64; bit > 0; bit /= 2) {                                                \
      if (rest >= bit * size) rest -= bit * size, count += bit;                            \
    }                                                                                      \
    if (rest > size - rest || (rest == size - rest && count % 2)) rest -= size, ++count;   \
    *quotient = signbit(x) == signbit(y) ? count % 128 : -(count % 128);                   \
    return signbit(x) ? -rest : rest;                                                      \
  }                                                                                        \
  KEEL_HELPER T keel_remainder(T x, T y) {                                                 \
    int quotient;                                                                          \
    return keel_divide_evenly(x, y, &quotient);                                            \
  }                                                                                        \
  KEEL_HELPER int keel_quotient(T x, T y) {                                                \
    int quotient;                                                                          \
    keel_divide_evenly(x, y, &quotient);                                                   \
    return quotient;                                                                       \
  }
KEEL_FLOATS(KEEL_DIVIDE, 0)

//: cuda amd vulkan: remainder
// libclc's for double overflows near the largest number.
KEEL_FLOATS(KEEL_BINARY, remainder, keel_remainder)

//: all: keel_two_results
// Defines a built-in that gives `first` of each lane, and stores `second`, which is an O. The
// functions get floats for halves.
#define KEEL_OF_WIDE_X(lane, index, T, function) (T)function(x lane * 1.0f)
#define KEEL_OF_WIDE_XY(lane, index, T, function) (T)function(x lane * 1.0f, y lane * 1.0f)
#define KEEL_TAKES_X(T) T x
#define KEEL_TAKES_XY(T) T x, T y
#define KEEL_STORING_IN(space, n, T, O, name, arguments, first, second)       \
  KEEL_BUILTIN(T##n, name)(KEEL_TAKES_##arguments(T##n), space O##n* out) {   \
    *out = (O##n)(KEEL_EACH##n(KEEL_OF_WIDE_##arguments, O, second));         \
    return (T##n)(KEEL_EACH##n(KEEL_OF_WIDE_##arguments, T, first));          \
  }
#define KEEL_STORING(n, ...) KEEL_SPACES(KEEL_STORING_IN, n, __VA_ARGS__)
#define KEEL_STORING_REALS(T, I, ...) KEEL_WIDTHS(KEEL_STORING, T, T, __VA_ARGS__)
#define KEEL_STORING_INTS(T, I, ...) KEEL_WIDTHS(KEEL_STORING, T, int, __VA_ARGS__)

//: own opencl_half: remquo
// With keel_two_results.
KEEL_REALS(KEEL_STORING_INTS, remquo, XY, keel_remainder, keel_quotient)

//: own opencl_half: sincos
// With keel_two_results.
#define KEEL_SINE(x) (x == 0 ? x : sin(x))
KEEL_REALS(KEEL_STORING_REALS, sincos, X, KEEL_SINE, cos)

//: own opencl_half: modf
// With keel_two_results.
#define KEEL_FRACTION_PART(x) copysign(isinf(x) ? 0 : x - trunc(x), x)
KEEL_REALS(KEEL_STORING_REALS, modf, X, KEEL_FRACTION_PART, trunc)

//: own opencl_half: fract
// With keel_two_results. The result stays below 1.
#define KEEL_FRACT(T, I, Wide)                                                                     \
  KEEL_HELPER Wide keel_fract_##T(Wide x) {                                                        \
    return isnan(x) || x == 0 ? x : isinf(x) ? copysign((Wide)0, x)                                \
                                             : fmin(x - floor(x), (Wide)keel_neighbour((T)1, false)); \
  }                                                                                                \
  KEEL_STORING_REALS(T, I, fract, X, keel_fract_##T, floor)
KEEL_HALF(KEEL_FRACT, float)
#ifndef KEEL_TARGET_OPENCL
KEEL_FRACT(float, int, float)
KEEL_IF_DOUBLE(KEEL_FRACT(double, long, double))
#endif

//: own opencl_half: frexp
// With keel_two_results.
#ifdef KEEL_TARGET_OPENCL
#define KEEL_EXPONENT(x) (x != 0 && isfinite(x) ? ilogb(x) + 1 : 0)
#else
#define KEEL_EXPONENT(x) (x != 0 && isfinite(x) ? keel_ilogb(x) + 1 : 0)
#endif
#define KEEL_MANTISSA(x) (isfinite(x) ? ldexp(x, -KEEL_EXPONENT(x)) : x)
KEEL_REALS(KEEL_STORING_INTS, frexp, X, KEEL_MANTISSA, KEEL_EXPONENT)

//: all: keel_gamma_sign
#define KEEL_GAMMA_SIGN(x) (x > 0 ? 1 : !(x != floor(x)) ? 0 : floor(x / 2) * 2 == floor(x) ? 1 : -1)

//: own opencl_half: lgamma_r
// With keel_two_results and keel_gamma_sign.
KEEL_REALS(KEEL_STORING_INTS, lgamma_r, X, lgamma, KEEL_GAMMA_SIGN)

//: vulkan nvrtc: keel_length
// The squares overflow or vanish long before the length does, so extreme vectors are scaled first.
#define KEEL_SHORT_WIDTHS(F, ...) F(, __VA_ARGS__) F(2, __VA_ARGS__) F(3, __VA_ARGS__) F(4, __VA_ARGS__)
#define KEEL_GEOMETRY(T, I, F) KEEL_SHORT_WIDTHS(F, T)
#define KEEL_LENGTH(n, T)                                                                         \
  KEEL_HELPER T keel_scale_for(T##n x) {                                                          \
    const T squares = dot(x, x), big = sizeof(T) == 4 ? (T)0x1p86f : (T)KEEL_DOUBLE(0x1p600);     \
    return isinf(squares) ? 1 / big : squares < 1 / big ? big : 1;                                \
  }                                                                                               \
  KEEL_HELPER T keel_length(T##n x) {                                                             \
    const T scale = keel_scale_for(x);                                                            \
    return sqrt(dot(x * scale, x * scale)) / scale;                                               \
  }
KEEL_FLOATS(KEEL_GEOMETRY, KEEL_LENGTH)

//: vulkan nvrtc: length
#define KEEL_DEFINE_LENGTH(n, T) KEEL_BUILTIN(T, length)(T##n x) { return keel_length(x); }
KEEL_FLOATS(KEEL_GEOMETRY, KEEL_DEFINE_LENGTH)

//: vulkan nvrtc: distance
#define KEEL_DISTANCE(n, T) KEEL_BUILTIN(T, distance)(T##n x, T##n y) { return keel_length(x - y); }
KEEL_FLOATS(KEEL_GEOMETRY, KEEL_DISTANCE)

//: vulkan nvrtc: normalize
// With keel_length. Infinite lanes count as 1, and the others beside them as 0. The scale comes in
// two steps, so that small lanes beside large ones do not vanish.
#define KEEL_UNIT(lane, index, T) (isinf(x lane) ? copysign((T)1, x lane) : x lane * 0)
#define KEEL_NORMALIZE(n, T)                                                   \
  KEEL_BUILTIN(T##n, normalize)(T##n x) {                                      \
    T scale = keel_scale_for(x);                                               \
    if (isinf(dot(x * scale, x * scale))) x = (T##n)(KEEL_EACH##n(KEEL_UNIT, T)), scale = 1; \
    const T size = sqrt(dot(x * scale, x * scale)), root = ldexp((T)1, keel_ilogb(scale) / 2); \
    return size == 0 ? x : x * root / size * root;                             \
  }
KEEL_FLOATS(KEEL_GEOMETRY, KEEL_NORMALIZE)
