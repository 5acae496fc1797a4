// The built-ins for half. Most compute in float and round once, so all devices agree but for the
// rare result that lies within a float's error of a tie.

//: half: keel_widen_half
#define KEEL_AS_FLOAT(lane, index, unused) (float)x lane
#define KEEL_AS_HALF(lane, index, unused) (half)x lane
#define KEEL_HALF_CASTS(n, unused)                                                                     \
  KEEL_HELPER float##n keel_widen_half(half##n x) { return (float##n)(KEEL_EACH##n(KEEL_AS_FLOAT, 0)); } \
  KEEL_HELPER half##n keel_to_half(float##n x) { return (half##n)(KEEL_EACH##n(KEEL_AS_HALF, 0)); }
KEEL_WIDTHS(KEEL_HALF_CASTS, 0)
// Each defines one overload, of width n, that calls the same name for float.
#define KEEL_HALF_1(n, name) \
  KEEL_BUILTIN(half##n, name)(half##n x) { return keel_to_half(name(keel_widen_half(x))); }
#define KEEL_HALF_OF_2(n, name, X, Y) \
  KEEL_BUILTIN(half##n, name)(X x, Y y) { return keel_to_half(name(keel_widen_half(x), keel_widen_half(y))); }
#define KEEL_HALF_OF_3(n, name, X, Y, Z)                                                   \
  KEEL_BUILTIN(half##n, name)(X x, Y y, Z z) {                                             \
    return keel_to_half(name(keel_widen_half(x), keel_widen_half(y), keel_widen_half(z))); \
  }
#define KEEL_HALF_2(n, name) KEEL_HALF_OF_2(n, name, half##n, half##n)
#define KEEL_HALF_3(n, name) KEEL_HALF_OF_3(n, name, half##n, half##n, half##n)

//: half: acos acosh acospi asin asinh asinpi atan atanh atanpi cbrt ceil cos cosh cospi degrees erf erfc
//: exp exp10 exp2 expm1 fabs floor lgamma log log10 log1p log2 radians rint round rsqrt sign sin sinh
//: sinpi sqrt tan tanh tanpi tgamma trunc
// With keel_widen_half.
KEEL_WIDTHS(KEEL_HALF_1, $NAME)

//: half: atan2 atan2pi copysign fdim fmax fmin fmod hypot max maxmag min minmag pow powr remainder step
// With keel_widen_half.
KEEL_WIDTHS(KEEL_HALF_2, $NAME)

//: half: clamp mix smoothstep
// With keel_widen_half.
KEEL_WIDTHS(KEEL_HALF_3, $NAME)

//: half: fmax fmin max min
#define KEEL_HALF_AND_SCALAR(n, name) KEEL_HALF_OF_2(n, name, half##n, half)
KEEL_VECTOR_WIDTHS(KEEL_HALF_AND_SCALAR, $NAME)

//: half: step
#define KEEL_HALF_STEP(n, name) KEEL_HALF_OF_2(n, name, half, half##n)
KEEL_VECTOR_WIDTHS(KEEL_HALF_STEP, step)

//: half: clamp mix smoothstep
#define KEEL_HALF_clamp(n, name) KEEL_HALF_OF_3(n, name, half##n, half, half)
#define KEEL_HALF_mix(n, name) KEEL_HALF_OF_3(n, name, half##n, half##n, half)
#define KEEL_HALF_smoothstep(n, name) KEEL_HALF_OF_3(n, name, half, half, half##n)
KEEL_VECTOR_WIDTHS(KEEL_HALF_$NAME, $NAME)

//: half: ldexp pown rootn
#define KEEL_HALF_AND_INTS(n, name) \
  KEEL_BUILTIN(half##n, name)(half##n x, int##n y) { return keel_to_half(name(keel_widen_half(x), y)); }
KEEL_WIDTHS(KEEL_HALF_AND_INTS, $NAME)

//: half: ldexp
#define KEEL_HALF_AND_INT(n, name) \
  KEEL_BUILTIN(half##n, name)(half##n x, int y) { return keel_to_half(name(keel_widen_half(x), y)); }
KEEL_VECTOR_WIDTHS(KEEL_HALF_AND_INT, ldexp)

//: half: keel_half_fma
#if defined(KEEL_TARGET_VULKAN) || defined(KEEL_TARGET_OPENCL) || defined(KEEL_WITHOUT_CLANG)
// The product is exact as a float. An inexact sum gets an odd last bit, so that it is no false tie.
KEEL_HELPER half keel_half_fma(half x, half y, half z) {
  const float product = (float)x * (float)y, sum = product + (float)z, part = sum - product;
  const float error = (product - (sum - part)) + ((float)z - part);
  const int bits = KEEL_AS(int, sum);
  const bool moves = isfinite(sum) && error != 0 && bits % 2 == 0;
  return (half)KEEL_AS(float, moves ? bits + ((error > 0) == (sum > 0) ? 1 : -1) : bits);
}
#else
#define keel_half_fma __builtin_elementwise_fma
#endif

//: half: fma mad
KEEL_TERNARY(half, short, $NAME, keel_half_fma)

//: half: keel_half_test
// A scalar test gives 1 as an int, and a vector one -1 in each short.
#define KEEL_TEST_X(lane, index, test) (short)-test((float)x lane)
#define KEEL_TEST_XY(lane, index, test) (short)-test((float)x lane, (float)y lane)
#define KEEL_HALF_TEST_1(n, name, test) \
  KEEL_BUILTIN(short##n, name)(half##n x) { return (short##n)(KEEL_EACH##n(KEEL_TEST_X, test)); }
#define KEEL_HALF_TEST_2(n, name) \
  KEEL_BUILTIN(short##n, name)(half##n x, half##n y) { return (short##n)(KEEL_EACH##n(KEEL_TEST_XY, name)); }

//: half: isfinite isinf isnan signbit
// With keel_half_test.
KEEL_BUILTIN(int, $NAME)(half x) { return $NAME((float)x); }
KEEL_VECTOR_WIDTHS(KEEL_HALF_TEST_1, $NAME, $NAME)

//: half: isnormal
// With keel_half_test.
#define KEEL_IS_NORMAL_HALF(x) (fabs(x) >= 0x1p-14f && isfinite(x))
KEEL_BUILTIN(int, isnormal)(half x) { return KEEL_IS_NORMAL_HALF((float)x); }
KEEL_VECTOR_WIDTHS(KEEL_HALF_TEST_1, isnormal, KEEL_IS_NORMAL_HALF)

//: half: isequal isgreater isgreaterequal isless islessequal islessgreater isnotequal isordered isunordered
// With keel_half_test.
KEEL_BUILTIN(int, $NAME)(half x, half y) { return $NAME((float)x, (float)y); }
KEEL_VECTOR_WIDTHS(KEEL_HALF_TEST_2, $NAME)

//: half: select
#define KEEL_HALF_SELECT(n, Test)                                                      \
  KEEL_BUILTIN(half##n, select)(half##n x, half##n y, Test##n z) {                     \
    return KEEL_AS(half##n, select(KEEL_AS(short##n, x), KEEL_AS(short##n, y), z));    \
  }
KEEL_WIDTHS(KEEL_HALF_SELECT, short)
KEEL_WIDTHS(KEEL_HALF_SELECT, ushort)

//: half: bitselect
#define KEEL_HALF_BITSELECT(n, unused)                                                                    \
  KEEL_BUILTIN(half##n, bitselect)(half##n x, half##n y, half##n z) {                                     \
    return KEEL_AS(half##n, bitselect(KEEL_AS(short##n, x), KEEL_AS(short##n, y), KEEL_AS(short##n, z))); \
  }
KEEL_WIDTHS(KEEL_HALF_BITSELECT, 0)

//: half: dot distance
#define KEEL_HALF_OF_PAIR(n, name) \
  KEEL_BUILTIN(half, name)(half##n x, half##n y) { return (half)name(keel_widen_half(x), keel_widen_half(y)); }
KEEL_HALF_OF_PAIR(, $NAME) KEEL_HALF_OF_PAIR(2, $NAME) KEEL_HALF_OF_PAIR(3, $NAME) KEEL_HALF_OF_PAIR(4, $NAME)

//: half: length
#define KEEL_HALF_LENGTH(n) KEEL_BUILTIN(half, length)(half##n x) { return (half)length(keel_widen_half(x)); }
KEEL_HALF_LENGTH() KEEL_HALF_LENGTH(2) KEEL_HALF_LENGTH(3) KEEL_HALF_LENGTH(4)

//: half: normalize
// With keel_widen_half.
KEEL_HALF_1(, normalize) KEEL_HALF_1(2, normalize) KEEL_HALF_1(3, normalize) KEEL_HALF_1(4, normalize)

//: half: cross
// With keel_widen_half.
KEEL_HALF_2(3, cross) KEEL_HALF_2(4, cross)

//: half: convert_char* convert_uchar* convert_short* convert_ushort* convert_int* convert_uint*
//: convert_long* convert_ulong* convert_float* convert_double*
KEEL_BUILTIN($TYPE$N, $NAME)(half$N x) { return $NAME(keel_widen_half(x)); }
