// The functions that maths.cl computes: each with its expression, the host's for a long double, and
// the error in ulps that OpenCL allows.
#define MATHS_FUNCTIONS(F)                                                  \
  F(0, exp(x), expl(x), 3)                                                  \
  F(1, exp2(x), exp2l(x), 3)                                                \
  F(2, exp10(x), exp10l(x), 3)                                              \
  F(3, expm1(x), expm1l(x), 3)                                              \
  F(4, log(x), logl(x), 3)                                                  \
  F(5, log2(x), log2l(x), 3)                                                \
  F(6, log10(x), log10l(x), 3)                                              \
  F(7, log1p(x), log1pl(x), 2)                                              \
  F(8, pow(x, y), powl(x, y), 16)                                           \
  F(9, sin(x), sinl(x), 4)                                                  \
  F(10, cos(x), cosl(x), 4)                                                 \
  F(11, tan(x), tanl(x), 5)                                                 \
  F(12, asin(x), asinl(x), 4)                                               \
  F(13, acos(x), acosl(x), 4)                                               \
  F(14, atan(x), atanl(x), 5)                                               \
  F(15, atan2(x, y), atan2l(x, y), 6)                                       \
  F(16, sinh(x), sinhl(x), 4)                                               \
  F(17, cosh(x), coshl(x), 4)                                               \
  F(18, tanh(x), tanhl(x), 5)                                               \
  F(19, asinh(x), asinhl(x), 4)                                             \
  F(20, acosh(x), acoshl(x), 4)                                             \
  F(21, atanh(x), atanhl(x), 5)                                             \
  F(22, cbrt(x), cbrtl(x), 2)                                               \
  F(23, hypot(x, y), hypotl(x, y), 4)                                       \
  F(24, erf(x), erfl(x), 16)                                                \
  F(25, erfc(x), erfcl(x), 16)                                              \
  F(26, sqrt(x), sqrtl(x), 3)                                               \
  F(27, fmod(x, y), fmodl(x, y), 0)                                         \
  F(28, round(x), roundl(x), 0)                                             \
  F(29, rint(x), rintl(x), 0)                                               \
  F(30, floor(x), floorl(x), 0)                                             \
  F(31, fmin(x, y), fminl(x, y), 0)                                         \
  F(32, ldexp(x, -7), ldexpl(x, -7), 0)                                     \
  F(33, ceil(x), ceill(x), 0)                                               \
  F(34, trunc(x), truncl(x), 0)                                             \
  F(35, pown(x, y < 0 ? -3 : 16777217), powl(x, y < 0 ? -3 : 16777217), 16) \
  F(36, powr(x, y), expl(y* logl(x)), 16)                                   \
  F(37, (x / y), x / y, 2.5)

// A second list, which keeps each kernel small.
#define MORE_MATHS_FUNCTIONS(F)                                                          \
  F(0, remainder(x, y), remainderl(x, y), 0)                                             \
  F(1, remquo(x, y, &quotient), remainderl(x, y), 0)                                     \
  F(2, isnan(remquo(x3, y3, &quotients).z) ? 0 : quotients.z % 8, low_quotient(x, y), 0) \
  F(3, logb(x), logbl(x), 0)                                                             \
  F(4, sinpi(x), sine_of_half_turns(x), 4)                                               \
  F(5, cospi(x), cosine_of_half_turns(x), 4)                                             \
  F(6, tanpi(x), sine_of_half_turns(x) / cosine_of_half_turns(x), 6)                     \
  F(7, tgamma(x), tgammal(x), 16)                                                        \
  F(8, rootn(x, 3), cbrtl(x), 16)                                                        \
  F(9, maxmag(x, y), fabsl(x) > fabsl(y) ? x : fabsl(y) > fabsl(x) ? y : fmaxl(x, y), 0)
