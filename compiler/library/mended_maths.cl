// The maths that libclc does slowly or wrongly on AMD and NVIDIA GPUs. A call in the library still
// reaches libclc's own.

//: cuda amd: fma
// libclc may do this in software.
KEEL_FLOATS(KEEL_TERNARY, fma, __builtin_elementwise_fma)

//: cuda amd: erfc
// libclc's for float is off by more than the 16 ulps that OpenCL allows.
#define KEEL_ERFC(x) erfc((double)x)
KEEL_FLOATS(KEEL_UNARY, erfc, KEEL_ERFC)

//: cuda amd: asin atan erf expm1 sin tan
// libclc's for double turn -0 into +0.
KEEL_HELPER double keel_signed_$NAME(double x) { return x == 0 ? x : $NAME(x); }
KEEL_UNARY(double, long, $NAME, keel_signed_$NAME)

//: cuda amd: pow powr
// That of libclc 22 for double overflows inside if y is huge. Past 2^64, the result stays the same.
#if __clang_major__ > 20
KEEL_HELPER double keel_bounded_$NAME(double x, double y) {
  return $NAME(x, isfinite(y) && fabs(y) > 0x1p64f ? copysign((double)0x1p64f, y) : y);
}
KEEL_BINARY(double, long, $NAME, keel_bounded_$NAME)
#endif

//: cuda amd: ldexp
// libclc's for double turns NaN and infinity into numbers.
#define KEEL_LDEXP(x, n) (isfinite(x) ? ldexp(x, n) : x)
#define KEEL_OF_X_AND_ALL(lane, index, function) function(x lane, y)
#define KEEL_LDEXP_BY_ONE(n, T) \
  KEEL_BUILTIN(T##n, ldexp)(T##n x, int y) { return (T##n)(KEEL_EACH##n(KEEL_OF_X_AND_ALL, KEEL_LDEXP)); }
KEEL_FLOATS(KEEL_WITH_INT, ldexp, KEEL_LDEXP)
KEEL_VECTOR_WIDTHS(KEEL_LDEXP_BY_ONE, float)
KEEL_VECTOR_WIDTHS(KEEL_LDEXP_BY_ONE, double)

//: cuda amd: fmod
KEEL_BINARY(double, long, fmod, keel_fmod)

//: cuda: lgamma
// That of libclc 22 calls these. See libdevice.cl.
#if __clang_major__ > 20
float __nv_sinpif(float x) { return keel_sinpi(x); }
double __nv_sinpi(double x) { return keel_sinpi(x); }
#endif

//: cuda: native_cos native_exp native_exp2 native_exp10 native_log native_log2 native_log10 native_sin
//: native_tan
// libclc's are intrinsics that NVPTX lacks.
KEEL_UNARY(float, int, $NAME, $LAST)

//: cuda: native_rsqrt
// libclc's takes an exact root and divides by it, where the GPU has one instruction.
KEEL_UNARY(float, int, native_rsqrt, __nvvm_rsqrt_approx_f)

//: cuda: native_powr
KEEL_BINARY(float, int, native_powr, powr)

//: cuda amd: mad_hi
// libclc has this only in its header.
#define KEEL_MAD_HI(T, I, unused) KEEL_HELPER T keel_mad_hi(T x, T y, T z) { return (ulong)mul_hi(x, y) + z; }
KEEL_INTEGERS(KEEL_MAD_HI, 0)
KEEL_INTEGERS(KEEL_TERNARY, mad_hi, keel_mad_hi)

//: cuda amd: smoothstep
// libclc lacks these overloads.
#define KEEL_SMOOTHSTEP(n, T) KEEL_BUILTIN(T##n, smoothstep)(T x, T y, T##n z) { return smoothstep((T##n)x, (T##n)y, z); }
KEEL_VECTOR_WIDTHS(KEEL_SMOOTHSTEP, double)
