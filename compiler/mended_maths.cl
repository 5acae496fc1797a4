// The maths that libclc does slowly or wrongly on AMD and NVIDIA GPUs. It follows builtins.cl.
#pragma clang diagnostic push
#pragma clang diagnostic ignored "-Weverything"

// These replace every overload of a function. They are no macros, which would also rename the
// source's own kernels and parameters, so they reach the library's by its symbols.
#ifdef cl_khr_fp16
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
#define KEEL_IF_HALF(...) __VA_ARGS__
#else
#define KEEL_IF_HALF(...)
#endif
#define KEEL_FLOATS(F, name) KEEL_IF_HALF(F(name, half)) F(name, float) F(name, double)
#define KEEL_LIBRARY(name, symbol, code, ...)                               \
  float keel_float_##name(float, ##__VA_ARGS__) __asm__(#symbol "f" code); \
  double keel_double_##name(double, ##__VA_ARGS__) __asm__(#symbol "d" code);
#define KEEL_WIDTHS(F, name, T) \
  F(name, T, 2, lo, hi) F(name, T, 3, s01, s2) F(name, T, 4, lo, hi) F(name, T, 8, lo, hi) F(name, T, 16, lo, hi)
#define KEEL_HALVES(name, T, n, a, b) KEEL_BUILTIN T##n name(T##n x) { return (T##n)(name(x.a), name(x.b)); }
#define KEEL_VECTORS(name, T) KEEL_WIDTHS(KEEL_HALVES, name, T)
#define KEEL_UNARY(name, symbol, for_float, for_double)              \
  KEEL_LIBRARY(name, symbol, "")                                     \
  KEEL_BUILTIN float name(float x) { return for_float; }             \
  KEEL_BUILTIN double name(double x) { return for_double; }          \
  KEEL_IF_HALF(KEEL_BUILTIN half name(half x) { return name((float)x); }) \
  KEEL_FLOATS(KEEL_VECTORS, name)

// A double, even under -cl-single-precision-constant.
#define KEEL_DOUBLE(number) ((double)number##L)

// libclc may do this in software.
#define KEEL_FMA(name, T, n, ...) \
  KEEL_BUILTIN T##n name(T##n a, T##n b, T##n c) { return __builtin_elementwise_fma(a, b, c); }
#define KEEL_FMAS(name, T) KEEL_FMA(name, T, ) KEEL_WIDTHS(KEEL_FMA, name, T)
KEEL_FLOATS(KEEL_FMAS, fma)

// libclc's for float is off by more than the 16 ulps that OpenCL allows.
KEEL_UNARY(erfc, _Z4erfc, keel_double_erfc(x), keel_double_erfc(x))

// libclc's for double turn -0 into +0.
#define KEEL_SIGNED(name, symbol) \
  KEEL_UNARY(name, symbol, keel_float_##name(x), x == 0 ? x : keel_double_##name(x))
KEEL_SIGNED(atan, _Z4atan)
KEEL_SIGNED(erf, _Z3erf)
KEEL_SIGNED(expm1, _Z5expm1)
KEEL_SIGNED(sin, _Z3sin)
KEEL_SIGNED(tan, _Z3tan)

// libclc's for double turns NaN and infinity into numbers.
KEEL_LIBRARY(ldexp, _Z5ldexp, "i", int)
KEEL_BUILTIN float ldexp(float x, int n) { return isfinite(x) ? keel_float_ldexp(x, n) : x; }
KEEL_BUILTIN double ldexp(double x, int n) { return isfinite(x) ? keel_double_ldexp(x, n) : x; }
KEEL_IF_HALF(KEEL_BUILTIN half ldexp(half x, int n) { return ldexp((float)x, n); })
#define KEEL_LDEXP(name, T, n, a, b)                                                          \
  KEEL_BUILTIN T##n name(T##n x, int##n k) { return (T##n)(name(x.a, k.a), name(x.b, k.b)); } \
  KEEL_BUILTIN T##n name(T##n x, int k) { return name(x, (int##n)k); }
#define KEEL_LDEXPS(name, T) KEEL_WIDTHS(KEEL_LDEXP, name, T)
KEEL_FLOATS(KEEL_LDEXPS, ldexp)

// libclc's for double overflows near the largest number. Scaling by a power of two is exact.
float keel_float_fmod(float, float) __asm__("_Z4fmodff");
double keel_double_fmod(double, double) __asm__("_Z4fmoddd");
KEEL_BUILTIN float fmod(float x, float y) { return keel_float_fmod(x, y); }
KEEL_BUILTIN double fmod(double x, double y) {
  if (fabs(x) < KEEL_DOUBLE(0x1p990)) return keel_double_fmod(x, y);
  if (fabs(y) > 1) return keel_double_fmod(x * 0x1p-64, y * 0x1p-64) * 0x1p64;
  return keel_double_fmod(keel_double_fmod(x * 0x1p-64, y) * 0x1p64, y);
}
KEEL_IF_HALF(KEEL_BUILTIN half fmod(half x, half y) { return fmod((float)x, (float)y); })
#define KEEL_PAIR(name, T, n, a, b) \
  KEEL_BUILTIN T##n name(T##n x, T##n y) { return (T##n)(name(x.a, y.a), name(x.b, y.b)); }
#define KEEL_PAIRS(name, T) KEEL_WIDTHS(KEEL_PAIR, name, T)
KEEL_FLOATS(KEEL_PAIRS, fmod)

// So do its remainder and remquo. OpenCL asks for seven bits of the quotient.
KEEL_BUILTIN double keel_remquo(double x, double y, private int* quotient) {
  const double step = fabs(y);
  double rest = fmod(fabs(x), 128 * step);
  int count = 0;
  for (int bit = 64; bit > 0; bit /= 2) {
    if (rest >= bit * step) rest -= bit * step, count += bit;
  }
  if (rest > step - rest || (rest == step - rest && count % 2)) rest -= step, ++count;
  *quotient = signbit(x) == signbit(y) ? count % 128 : -(count % 128);
  return signbit(x) ? -rest : rest;
}
#define KEEL_REMAINDER(name, T)    \
  KEEL_BUILTIN T name(T x, T y) {  \
    int quotient;                  \
    return keel_remquo(x, y, &quotient); \
  }
KEEL_FLOATS(KEEL_REMAINDER, remainder)
KEEL_FLOATS(KEEL_PAIRS, remainder)
#define KEEL_REMQUO_OF(space, T, n, ...)                                \
  KEEL_BUILTIN T##n remquo(T##n x, T##n y, space int##n* quotients) {   \
    int##n all = 0;                                                     \
    for (int lane = 0, quotient; lane < n; all[lane++] = quotient)      \
      x[lane] = keel_remquo(x[lane], y[lane], &quotient);               \
    *quotients = all;                                                   \
    return x;                                                           \
  }
#define KEEL_REMQUO(space, T)                        \
  KEEL_BUILTIN T remquo(T x, T y, space int* place) { \
    int quotient;                                    \
    x = keel_remquo(x, y, &quotient);                \
    *place = quotient;                               \
    return x;                                        \
  }                                                  \
  KEEL_WIDTHS(KEEL_REMQUO_OF, space, T)
#ifdef __opencl_c_generic_address_space
KEEL_FLOATS(KEEL_REMQUO, generic)
#else
KEEL_FLOATS(KEEL_REMQUO, global)
KEEL_FLOATS(KEEL_REMQUO, local)
KEEL_FLOATS(KEEL_REMQUO, private)
#endif

// libclc's tgamma is the exponential of lgamma, which is inexact, and overflows for negative numbers.
// This is Stirling's series, which is exact enough from 12 on. Smaller numbers are moved there.
KEEL_BUILTIN double keel_gamma(double x) {
  if (isnan(x) || (x < 0 && x == floor(x))) return NAN;
  double z = fmin(fabs(x), KEEL_DOUBLE(200.0));  // Further out, the result is infinite or zero all the same.
  double product = 1, lost = 0;
  if (z < 12) {
    int steps = 0;
    for (product = x; x + ++steps < 12;) product *= x + steps;
    z = x + steps;
    lost = x - (z - steps);
  }
  const double w = 1 / (z * z);
  const double one = 1;
  const double series = (one / 12 - w * (one / 360 - w * (one / 1260 - w * (one / 1680 -
                         w * (one / 1188 - w * (one * 691 / 360360 - w / 156)))))) / z;
  // The power comes in two halves, since all of it overflows before the result does.
  const double root = pow(z, z / 2 - 0.25);
  const double rest = root * exp(-z) * exp(series + lost * log(z - 0.5)) * KEEL_DOUBLE(2.5066282746310005);
  return x > -12 ? root * rest / product : -KEEL_DOUBLE(3.141592653589793) / (x * sinpi(x)) / rest / root;
}
KEEL_UNARY(tgamma, _Z6tgamma, keel_gamma(x), keel_gamma(x))
#ifdef cl_khr_fp16
#pragma OPENCL EXTENSION cl_khr_fp16 : disable
#endif
#pragma clang diagnostic pop
