// The built-ins that clang's routes get from libclc, for the route through NVRTC. A function with no
// body is CUDA's own, under the name that follows keel_cuda_, or is in support.cuh.

//: nvrtc: keel_formula
// Each defines a built-in of every width by a formula for one lane, in x, y and z.
#define KEEL_FORMULA_1(T, I, name, ...) KEEL_HELPER T keel_##name(T x) { return __VA_ARGS__; } KEEL_UNARY(T, I, name, keel_##name)
#define KEEL_FORMULA_2(T, I, name, ...) KEEL_HELPER T keel_##name(T x, T y) { return __VA_ARGS__; } KEEL_BINARY(T, I, name, keel_##name)
#define KEEL_FORMULA_3(T, I, name, ...) KEEL_HELPER T keel_##name(T x, T y, T z) { return __VA_ARGS__; } KEEL_TERNARY(T, I, name, keel_##name)
#define KEEL_PLAIN_NUMBERS(F, ...) KEEL_INTEGERS(F, __VA_ARGS__) KEEL_FLOATS(F, __VA_ARGS__)
// Each defines an overload in which a scalar stands for a whole vector.
#define KEEL_MIXED_2(n, T, name, X, Y) KEEL_BUILTIN(T##n, name)(X x, Y y) { return name((T##n)x, (T##n)y); }
#define KEEL_MIXED_3(n, T, name, X, Y, Z) KEEL_BUILTIN(T##n, name)(X x, Y y, Z z) { return name((T##n)x, (T##n)y, (T##n)z); }
#define KEEL_MIXED(T, I, F, name) KEEL_VECTOR_WIDTHS(F, T, name)
#define KEEL_SCALAR_SECOND(n, T, name) KEEL_MIXED_2(n, T, name, T##n, T)

//: nvrtc: acos acosh asin asinh atan atanh cbrt ceil cos cosh cospi erf erfc exp exp10 exp2 expm1 fabs floor
//: lgamma log log10 log1p log2 rint round rsqrt sin sinh sinpi sqrt tan tanh tgamma trunc
KEEL_HELPER float keel_cuda_$NAME(float x);
KEEL_HELPER double keel_cuda_$NAME(double x);
KEEL_FLOATS(KEEL_UNARY, $NAME, keel_cuda_$NAME)

//: nvrtc: atan2 copysign fdim fmax fmin fmod pow remainder
KEEL_HELPER float keel_cuda_$NAME(float x, float y);
KEEL_HELPER double keel_cuda_$NAME(double x, double y);
KEEL_FLOATS(KEEL_BINARY, $NAME, keel_cuda_$NAME)

//: nvrtc: fma mad
KEEL_HELPER float keel_cuda_fma(float x, float y, float z);
KEEL_HELPER double keel_cuda_fma(double x, double y, double z);
KEEL_FLOATS(KEEL_TERNARY, $NAME, keel_cuda_fma)

//: nvrtc: acospi asinpi atanpi
// With keel_formula.
#define KEEL_acospi acos
#define KEEL_asinpi asin
#define KEEL_atanpi atan
KEEL_FLOATS(KEEL_FORMULA_1, $NAME, KEEL_$NAME(x) / (__typeof__(x))M_PI)

//: nvrtc: atan2pi
// With keel_formula.
KEEL_FLOATS(KEEL_FORMULA_2, atan2pi, atan2(x, y) / (__typeof__(x))M_PI)

//: nvrtc: degrees radians
// With keel_formula.
#define KEEL_FACTOR_degrees (180 / M_PI)
#define KEEL_FACTOR_radians (M_PI / 180)
KEEL_FLOATS(KEEL_FORMULA_1, $NAME, x * (__typeof__(x))KEEL_FACTOR_$NAME)

//: nvrtc: sign
// With keel_formula.
KEEL_FLOATS(KEEL_FORMULA_1, sign, x > 0 ? 1 : x < 0 ? -1 : x == 0 ? x : 0)

//: nvrtc: hypot
// With keel_formula. CUDA's may round the largest number up to infinity.
KEEL_HELPER float keel_cuda_hypot(float x, float y);
KEEL_HELPER double keel_cuda_hypot(double x, double y);
KEEL_FLOATS(KEEL_FORMULA_2, hypot, fabs(x) * 0x1p-30f > fabs(y) ? fabs(x) : fabs(y) * 0x1p-30f > fabs(x) ? fabs(y) : keel_cuda_hypot(x, y))

//: nvrtc: powr
// With keel_formula.
KEEL_FLOATS(KEEL_FORMULA_2, powr, !(x >= 0) || y != y || (y == 0 && (x == 0 || isinf(x))) || (x == 1 && isinf(y)) ? NAN : pow(fabs(x), y))

//: nvrtc: pown
// A float may not hold the whole exponent.
#define KEEL_POWN(T, I, unused) KEEL_HELPER T keel_pown(T x, int n) { return pow(x, (T)(n - n % 256)) * pow(x, (T)(n % 256)); }
KEEL_FLOATS(KEEL_POWN, 0)
KEEL_FLOATS(KEEL_WITH_INT, pown, keel_pown)

//: nvrtc: ldexp
// With keel_formula.
KEEL_HELPER float keel_cuda_ldexp(float x, int n);
KEEL_HELPER double keel_cuda_ldexp(double x, int n);
KEEL_FLOATS(KEEL_WITH_INT, ldexp, keel_cuda_ldexp)
#define KEEL_ONE_EXPONENT(n, T, name) KEEL_BUILTIN(T##n, name)(T##n x, int y) { return name(x, (int##n)y); }
KEEL_FLOATS(KEEL_MIXED, KEEL_ONE_EXPONENT, ldexp)

//: nvrtc: min max
// With keel_formula.
#define KEEL_CHOOSE_min y < x ? y : x
#define KEEL_CHOOSE_max x < y ? y : x
KEEL_INTEGERS(KEEL_FORMULA_2, $NAME, KEEL_CHOOSE_$NAME)
KEEL_FLOATS(KEEL_BINARY, $NAME, f$NAME)
KEEL_PLAIN_NUMBERS(KEEL_MIXED, KEEL_SCALAR_SECOND, $NAME)

//: nvrtc: fmin fmax
// With keel_formula.
KEEL_FLOATS(KEEL_MIXED, KEEL_SCALAR_SECOND, $NAME)

//: nvrtc: clamp
// With keel_formula.
KEEL_PLAIN_NUMBERS(KEEL_FORMULA_3, clamp, min(max(x, y), z))
#define KEEL_SCALAR_BOUNDS(n, T, name) KEEL_MIXED_3(n, T, name, T##n, T, T)
KEEL_PLAIN_NUMBERS(KEEL_MIXED, KEEL_SCALAR_BOUNDS, clamp)

//: nvrtc: mix
// With keel_formula.
KEEL_FLOATS(KEEL_FORMULA_3, mix, x + (y - x) * z)
#define KEEL_SCALAR_WEIGHT(n, T, name) KEEL_MIXED_3(n, T, name, T##n, T##n, T)
KEEL_FLOATS(KEEL_MIXED, KEEL_SCALAR_WEIGHT, mix)

//: nvrtc: step
// With keel_formula.
KEEL_FLOATS(KEEL_FORMULA_2, step, y < x ? 0 : 1)
#define KEEL_SCALAR_EDGE(n, T, name) KEEL_MIXED_2(n, T, name, T, T##n)
KEEL_FLOATS(KEEL_MIXED, KEEL_SCALAR_EDGE, step)

//: nvrtc: smoothstep
// With keel_formula.
KEEL_FLOATS(KEEL_FORMULA_3, smoothstep, z = (z - x) / (y - x), z = z > 1 ? 1 : z > 0 ? z : 0, z * z * (3 - 2 * z))
#define KEEL_SCALAR_EDGES(n, T, name) KEEL_MIXED_3(n, T, name, T, T, T##n)
KEEL_FLOATS(KEEL_MIXED, KEEL_SCALAR_EDGES, smoothstep)

//: nvrtc: native_cos native_exp native_exp10 native_log native_log10 native_log2 native_sin native_tan
float __$LASTf(float x);
KEEL_UNARY(float, int, $NAME, __$LASTf)

//: nvrtc: native_exp2 native_rsqrt native_sqrt half_cos half_exp half_exp10 half_exp2 half_log half_log10
//: half_log2 half_rsqrt half_sin half_sqrt half_tan
KEEL_UNARY(float, int, $NAME, $LAST)

//: nvrtc: native_powr half_powr
KEEL_BINARY(float, int, $NAME, powr)

//: nvrtc: native_divide half_divide
// With keel_formula.
KEEL_FORMULA_2(float, int, $NAME, x / y)

//: nvrtc: native_recip half_recip
// With keel_formula.
KEEL_FORMULA_1(float, int, $NAME, 1 / x)

//: nvrtc: abs
#define KEEL_ABS(T, I, unused)                                    \
  KEEL_HELPER u##I keel_abs(T x) { return x < 0 ? -(u##I)x : x; } \
  KEEL_WIDTHS(KEEL_MAP_1, u##I, abs, keel_abs, T)
KEEL_INTEGERS(KEEL_ABS, 0)

//: nvrtc: abs_diff
#define KEEL_ABS_DIFF(T, I, unused)                                                                  \
  KEEL_HELPER u##I keel_abs_diff(T x, T y) { return x < y ? (u##I)y - (u##I)x : (u##I)x - (u##I)y; } \
  KEEL_WIDTHS(KEEL_MAP_2, u##I, abs_diff, keel_abs_diff, T, T)
KEEL_INTEGERS(KEEL_ABS_DIFF, 0)

//: nvrtc: clz popcount
// With keel_formula.
int __clz(int x), __clzll(long x), __popc(uint x), __popcll(ulong x);
#define KEEL_clz(U) sizeof(U) == 8 ? __clzll(x) : __clz((U)x) - 32 + 8 * (int)sizeof(U)
#define KEEL_popcount(U) sizeof(U) == 8 ? __popcll(x) : __popc((U)x)
#define KEEL_COUNT_BITS(T, I, name) KEEL_FORMULA_1(T, I, name, KEEL_##name(u##I))
KEEL_INTEGERS(KEEL_COUNT_BITS, $NAME)

//: nvrtc: hadd rhadd
// With keel_formula.
#define KEEL_CARRY_hadd x & y
#define KEEL_CARRY_rhadd x | y
KEEL_INTEGERS(KEEL_FORMULA_2, $NAME, (x >> 1) + (y >> 1) + ((KEEL_CARRY_$NAME) & 1))

//: nvrtc: add_sat sub_sat
// With keel_formula.
#define KEEL_add_sat(T) (y > 0 ? min(x, (T)(KEEL_HIGHEST(T) - y)) : max(x, (T)(KEEL_LOWEST(T) - y))) + y
#define KEEL_sub_sat(T) (y > 0 ? max(x, (T)(KEEL_LOWEST(T) + y)) : min(x, (T)(KEEL_HIGHEST(T) + y))) - y
KEEL_INTEGERS(KEEL_FORMULA_2, $NAME, KEEL_$NAME(__typeof__(x)))

//: nvrtc: mul_hi
// With keel_formula.
long __mul64hi(long x, long y);
ulong __umul64hi(ulong x, ulong y);
KEEL_INTEGERS(KEEL_FORMULA_2, mul_hi,
              sizeof(x) < 8 ? (ulong)x * (ulong)y >> 8 * sizeof(x) : (__typeof__(x))-1 < 0 ? __mul64hi(x, y) : __umul64hi(x, y))

//: nvrtc: mad_hi
// With keel_formula.
KEEL_INTEGERS(KEEL_FORMULA_3, mad_hi, (ulong)mul_hi(x, y) + z)

//: nvrtc: mul24
// With keel_formula.
int __mul24(int x, int y);
uint __umul24(uint x, uint y);
KEEL_FORMULA_2(int, int, mul24, __mul24(x, y))
KEEL_FORMULA_2(uint, int, mul24, __umul24(x, y))

//: nvrtc: mad24
// With keel_formula.
KEEL_FORMULA_3(int, int, mad24, (uint)mul24(x, y) + z)
KEEL_FORMULA_3(uint, int, mad24, mul24(x, y) + z)

//: nvrtc: rotate
// With keel_formula.
#define KEEL_ROTATE(T, I, unused) \
  KEEL_FORMULA_2(T, I, rotate, (u##I)x << (y & 8 * sizeof(T) - 1) | (u##I)x >> (-(u##I)y & 8 * sizeof(T) - 1))
KEEL_INTEGERS(KEEL_ROTATE, 0)

//: nvrtc: upsample
#define KEEL_UPSAMPLE(R, T, U)                                                    \
  KEEL_HELPER R keel_upsample(T x, U y) { return (ulong)x << 8 * sizeof(T) | y; } \
  KEEL_WIDTHS(KEEL_MAP_2, R, upsample, keel_upsample, T, U)
KEEL_UPSAMPLE(short, char, uchar) KEEL_UPSAMPLE(ushort, uchar, uchar) KEEL_UPSAMPLE(int, short, ushort)
KEEL_UPSAMPLE(uint, ushort, ushort) KEEL_UPSAMPLE(long, int, uint) KEEL_UPSAMPLE(ulong, uint, uint)

//: nvrtc: isfinite isinf isnan isnormal signbit isequal isnotequal isgreater isgreaterequal isless islessequal
//: islessgreater isordered isunordered
// The operators give what these must: 1 for a scalar, and -1 in a vector's lane.
#define KEEL_TEST_isfinite(T, Bits, V) (V x) { return fabs(x) < (T)INFINITY; }
#define KEEL_TEST_isinf(T, Bits, V) (V x) { return fabs(x) == (T)INFINITY; }
#define KEEL_TEST_isnan(T, Bits, V) (V x) { return x != x; }
#define KEEL_TEST_isnormal(T, Bits, V) (V x) { return fabs(x) < (T)INFINITY && fabs(x) >= (T)(sizeof(T) == 4 ? FLT_MIN : DBL_MIN); }
#define KEEL_TEST_signbit(T, Bits, V) (V x) { return KEEL_AS(Bits, x) < 0; }
#define KEEL_TEST_isequal(T, Bits, V) (V x, V y) { return x == y; }
#define KEEL_TEST_isnotequal(T, Bits, V) (V x, V y) { return x != y; }
#define KEEL_TEST_isgreater(T, Bits, V) (V x, V y) { return x > y; }
#define KEEL_TEST_isgreaterequal(T, Bits, V) (V x, V y) { return x >= y; }
#define KEEL_TEST_isless(T, Bits, V) (V x, V y) { return x < y; }
#define KEEL_TEST_islessequal(T, Bits, V) (V x, V y) { return x <= y; }
#define KEEL_TEST_islessgreater(T, Bits, V) (V x, V y) { return x < y || x > y; }
#define KEEL_TEST_isordered(T, Bits, V) (V x, V y) { return x == x && y == y; }
#define KEEL_TEST_isunordered(T, Bits, V) (V x, V y) { return x != x || y != y; }
#define KEEL_VECTOR_TEST(n, T, I, name) KEEL_BUILTIN(I##n, name) KEEL_TEST_##name(T, I##n, T##n)
#define KEEL_TESTS(T, I, name) KEEL_BUILTIN(int, name) KEEL_TEST_##name(T, I, T) KEEL_VECTOR_WIDTHS(KEEL_VECTOR_TEST, T, I, name)
KEEL_FLOATS(KEEL_TESTS, $NAME)

//: nvrtc: select
// With keel_formula.
#define KEEL_SELECT_BY(n, T, Test) KEEL_BUILTIN(T##n, select)(T##n x, T##n y, Test##n z) { return z ? y : x; }
#define KEEL_SELECT(T, I, unused) KEEL_WIDTHS(KEEL_SELECT_BY, T, I) KEEL_WIDTHS(KEEL_SELECT_BY, T, u##I)
KEEL_PLAIN_NUMBERS(KEEL_SELECT, 0)

//: nvrtc: bitselect
// With keel_formula.
#define KEEL_BITSELECT(T, I, unused) \
  KEEL_FORMULA_3(T, I, bitselect, KEEL_AS(T, (I)(KEEL_AS(I, x) & ~KEEL_AS(I, z) | KEEL_AS(I, y) & KEEL_AS(I, z))))
KEEL_PLAIN_NUMBERS(KEEL_BITSELECT, 0)

//: nvrtc: any all
#define KEEL_FOLD_any(lane, index, unused) bits |= x lane
#define KEEL_FOLD_all(lane, index, unused) bits &= x lane
#define KEEL_START_any 0
#define KEEL_START_all -1
#define KEEL_TOP_BITS(n, T, name) \
  KEEL_BUILTIN(int, name)(T##n x) { T bits = KEEL_START_##name; KEEL_EACH##n(KEEL_FOLD_##name, 0); return bits < 0; }
KEEL_WIDTHS(KEEL_TOP_BITS, char, $NAME) KEEL_WIDTHS(KEEL_TOP_BITS, short, $NAME)
KEEL_WIDTHS(KEEL_TOP_BITS, int, $NAME) KEEL_WIDTHS(KEEL_TOP_BITS, long, $NAME)

//: nvrtc: dot
#define KEEL_DOT(T, I, unused)                                                       \
  KEEL_BUILTIN(T, dot)(T x, T y) { return x * y; }                                   \
  KEEL_BUILTIN(T, dot)(T##2 x, T##2 y) { return x.x * y.x + x.y * y.y; }             \
  KEEL_BUILTIN(T, dot)(T##3 x, T##3 y) { return x.x * y.x + x.y * y.y + x.z * y.z; } \
  KEEL_BUILTIN(T, dot)(T##4 x, T##4 y) { return x.x * y.x + x.y * y.y + x.z * y.z + x.w * y.w; }
KEEL_FLOATS(KEEL_DOT, 0)

//: nvrtc: cross
#define KEEL_CROSS(T, I, unused)                                                      \
  KEEL_BUILTIN(T##3, cross)(T##3 x, T##3 y) { return x.yzx * y.zxy - x.zxy * y.yzx; } \
  KEEL_BUILTIN(T##4, cross)(T##4 x, T##4 y) { return (T##4)(cross(x.xyz, y.xyz), 0); }
KEEL_FLOATS(KEEL_CROSS, 0)

//: nvrtc: fast_length fast_distance fast_normalize
#define KEEL_FAST_length(V, name) KEEL_BUILTIN(float, name)(V x) { return sqrt(dot(x, x)); }
#define KEEL_FAST_distance(V, name) KEEL_BUILTIN(float, name)(V x, V y) { return sqrt(dot(x - y, x - y)); }
#define KEEL_FAST_normalize(V, name) KEEL_BUILTIN(V, name)(V x) { return dot(x, x) == 0 ? x : x * rsqrt(dot(x, x)); }
KEEL_FAST_$LAST(float, $NAME) KEEL_FAST_$LAST(float2, $NAME) KEEL_FAST_$LAST(float3, $NAME) KEEL_FAST_$LAST(float4, $NAME)

//: nvrtc: keel_relaxed atom_add atom_sub atom_inc atom_dec atom_xchg atom_cmpxchg atom_min atom_max atom_and
//: atom_or atom_xor atomic_add atomic_sub atomic_inc atomic_dec atomic_xchg atomic_cmpxchg atomic_min
//: atomic_max atomic_and atomic_or atomic_xor
#define KEEL_FETCH(prefix, name, T)                        \
  KEEL_HELPER T keel_fetch_##name(volatile T* p, T value); \
  KEEL_HELPER T prefix##name(volatile T* p, T value) { return keel_fetch_##name(p, value); }
#define KEEL_ATOMICS(prefix, T, U)                                                                                     \
  KEEL_FETCH(prefix, add, T) KEEL_FETCH(prefix, xchg, T) KEEL_FETCH(prefix, min, T) KEEL_FETCH(prefix, max, T)         \
  KEEL_FETCH(prefix, and, T) KEEL_FETCH(prefix, or, T) KEEL_FETCH(prefix, xor, T)                                      \
  KEEL_HELPER T keel_fetch_cmpxchg(volatile T* p, T expected, T value);                                                \
  KEEL_HELPER T prefix##cmpxchg(volatile T* p, T expected, T value) { return keel_fetch_cmpxchg(p, expected, value); } \
  KEEL_HELPER T prefix##sub(volatile T* p, T value) { return keel_fetch_add(p, (T)-(U)value); }                        \
  KEEL_HELPER T prefix##inc(volatile T* p) { return keel_fetch_add(p, (T)1); }                                         \
  KEEL_HELPER T prefix##dec(volatile T* p) { return keel_fetch_add(p, (T)-1); }
KEEL_ATOMICS(atomic_, int, uint) KEEL_ATOMICS(atomic_, uint, uint) KEEL_ATOMICS(atom_, int, uint)
KEEL_ATOMICS(atom_, uint, uint) KEEL_ATOMICS(atom_, long, ulong) KEEL_ATOMICS(atom_, ulong, ulong)
KEEL_HELPER float atomic_xchg(volatile float* p, float value) { return as_float(atomic_xchg((volatile uint*)p, as_uint(value))); }
KEEL_HELPER float atomicAdd(float* p, float value);
KEEL_HELPER double atomicAdd(double* p, double value);

//: nvrtc: get_fence
KEEL_BUILTIN(cl_mem_fence_flags, get_fence)(const void* p) { return to_local(p) ? CLK_LOCAL_MEM_FENCE : CLK_GLOBAL_MEM_FENCE; }
