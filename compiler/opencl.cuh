// OpenCL C's types and built-ins, in CUDA C++. See cuda_dialect.h.
#pragma nv_diag_suppress 161, 177, 550, 1097, 2361
#define KEEL_TARGET_CUDA 1
#define __OPENCL_VERSION__ 120
#define __OPENCL_C_VERSION__ 120
#define __ENDIAN_LITTLE__ 1
#define CL_VERSION_1_0 100
#define CL_VERSION_1_1 110
#define CL_VERSION_1_2 120
#define cl_khr_fp64 1
#define CLK_LOCAL_MEM_FENCE 1
#define CLK_GLOBAL_MEM_FENCE 2
#define __typeof__(value) keel::Plain<decltype(value)>
#ifndef NULL
#define NULL 0
#endif
#define CHAR_BIT 8
#define CHAR_MAX 127
#define CHAR_MIN (-128)
#define SCHAR_MAX 127
#define SCHAR_MIN (-128)
#define UCHAR_MAX 255
#define SHRT_MAX 32767
#define SHRT_MIN (-32768)
#define USHRT_MAX 65535
#define INT_MAX 2147483647
#define INT_MIN (-INT_MAX - 1)
#define UINT_MAX 0xffffffffu
#define LONG_MAX 0x7fffffffffffffffl
#define LONG_MIN (-LONG_MAX - 1)
#define ULONG_MAX 0xfffffffffffffffful
#define FLT_MAX 0x1.fffffep127f
#define FLT_MIN 0x1p-126f
#define FLT_EPSILON 0x1p-23f
#define DBL_MAX 0x1.fffffffffffffp1023
#define DBL_MIN 0x1p-1022
#define DBL_EPSILON 0x1p-52
#define MAXFLOAT FLT_MAX
#define INFINITY __int_as_float(0x7f800000)
#define HUGE_VALF INFINITY
#define HUGE_VAL ((double)INFINITY)
#define NAN __int_as_float(0x7fffffff)
#define M_E 2.718281828459045235
#define M_LOG2E 1.442695040888963407
#define M_LOG10E 0.434294481903251828
#define M_LN2 0.693147180559945309
#define M_LN10 2.302585092994045684
#define M_PI 3.141592653589793238
#define M_PI_2 (M_PI / 2)
#define M_PI_4 (M_PI / 4)
#define M_1_PI 0.318309886183790672
#define M_2_PI (2 * M_1_PI)
#define M_2_SQRTPI 1.128379167095512574
#define M_SQRT2 1.414213562373095049
#define M_SQRT1_2 (M_SQRT2 / 2)
#define M_E_F ((float)M_E)
#define M_LOG2E_F ((float)M_LOG2E)
#define M_LOG10E_F ((float)M_LOG10E)
#define M_LN2_F ((float)M_LN2)
#define M_LN10_F ((float)M_LN10)
#define M_PI_F ((float)M_PI)
#define M_PI_2_F ((float)M_PI_2)
#define M_PI_4_F ((float)M_PI_4)
#define M_1_PI_F ((float)M_1_PI)
#define M_2_PI_F ((float)M_2_PI)
#define M_2_SQRTPI_F ((float)M_2_SQRTPI)
#define M_SQRT2_F ((float)M_SQRT2)
#define M_SQRT1_2_F ((float)M_SQRT1_2)

extern __shared__ __align__(128) char keel_local[];

namespace keel {

struct Local {
  template <class T> operator T*() const { return (T*)(keel_local + offset); }
  unsigned long offset;
};

template <class T> T copy_of(T);
template <class T> T&& some();
template <class T> using Plain = decltype(copy_of(some<T>()));
template <bool> struct Only {};
template <> struct Only<true> { using Then = int; };
template <int Size> struct Integers;
template <> struct Integers<1> { using Signed = char; using Unsigned = unsigned char; };
template <> struct Integers<2> { using Signed = short; using Unsigned = unsigned short; };
template <> struct Integers<4> { using Signed = int; using Unsigned = unsigned; };
template <> struct Integers<8> { using Signed = long; using Unsigned = unsigned long; };
template <class T> using Signed = typename Integers<sizeof(T)>::Signed;
template <class T> using Unsigned = typename Integers<sizeof(T)>::Unsigned;
template <class T> constexpr int kBits = 8 * sizeof(T);
template <class T> constexpr T kHighest = Unsigned<T>(-1) >> (T(-1) < T(1));
template <class T> constexpr T kLowest = T(~kHighest<T>);
template <class T> constexpr bool kIsReal = T(0.5) != T(0);

template <class T, int N> struct alignas(N * sizeof(T)) Lanes { T all[N]; };
template <class T> struct alignas(2 * sizeof(T)) Lanes<T, 2> { T x, y; };
template <class T> struct alignas(4 * sizeof(T)) Lanes<T, 3> { T x, y, z, unused; };
template <class T> struct alignas(4 * sizeof(T)) Lanes<T, 4> { T x, y, z, w; };

template <class T, int N> struct Vector;
template <class T, int N, int... Picked> struct Swizzle;
template <class T, int N> char (&width_of(const Vector<T, N>*))[N];
char (&width_of(const volatile void*))[1];
template <class T> constexpr int kWidth = sizeof(width_of((T*)0));
template <class T> auto lane(const T& value, int index) {
  if constexpr (kWidth<T> > 1) return value[index];
  else return value;
}

template <class T, int N> struct Vector : Lanes<T, N> {
  Vector() = default;
  template <class... Parts, typename Only<(kWidth<Parts> + ...) == N || (kWidth<Parts> + ...) == 1>::Then = 0>
  Vector(const Parts&... parts) {
    static_assert(((kWidth<Parts> == 1 || kIsReal<decltype(lane(parts, 0))> == kIsReal<T>) && ...), "use convert_ or as_");
    int at = 0;
    while (at < N) ([&] { for (int index = 0; index < kWidth<Parts>; ++index) (*this)[at++] = lane(parts, index); }(), ...);
  }
  T& operator[](int index) { return ((T*)this)[index]; }
  const T& operator[](int index) const { return ((const T*)this)[index]; }

  // The result is const, so that a write to one of its lanes, which would be lost, does not compile.
  template <int... Picked> const Swizzle<T, N, Picked...> swizzle() const { return {(Vector&)*this}; }
  template <int First, int Step, int... Picked> decltype(auto) half() const {
    if constexpr (N == 2) return ((Vector&)*this)[First];
    else if constexpr (sizeof...(Picked) == (N + 1) / 2) return swizzle<Picked...>();
    else return half<First, Step, Picked..., First + Step * sizeof...(Picked)>();
  }
  decltype(auto) lo() const { return half<0, 1>(); }
  decltype(auto) hi() const { return half<(N + 1) / 2, 1>(); }
  decltype(auto) even() const { return half<0, 2>(); }
  decltype(auto) odd() const { return half<1, 2>(); }
};

template <class T, int N, int... Picked> struct Swizzle : Vector<T, sizeof...(Picked)> {
  using Value = Vector<T, sizeof...(Picked)>;
  Swizzle(Vector<T, N>& whole) : Value(whole[Picked]...), whole(whole) {}
  Value operator=(const Value value) const {
    int at = 0;
    ((whole[Picked] = value[at++]), ...);
    return value;
  }
  Value operator=(const Swizzle& other) const { return *this = (const Value&)other; }
  Vector<T, N>& whole;
};

template <class... T> constexpr int widest() {
  int most = 1;
  ((most = kWidth<T> > most ? kWidth<T> : most), ...);
  return most;
}

// Applies `function` lane by lane. A scalar stands for all lanes.
template <class F, class... T> auto each(F function, const T&... values) {
  if constexpr (widest<T...>() == 1) {
    return function(values...);
  } else {
    Vector<decltype(function(lane(values, 0)...)), widest<T...>()> result;
    for (int index = 0; index < widest<T...>(); ++index) result[index] = function(lane(values, index)...);
    return result;
  }
}

// The type in which operands meet: that of the first vector's lanes, or else as in C.
template <class A, class... Rest> auto common(const A& a, const Rest&... rest) {
  if constexpr (kWidth<A> > 1 || sizeof...(Rest) == 0) return lane(a, 0);
  else if constexpr (widest<Rest...>() > 1) return common(rest...);
  else return true ? a : common(rest...);
}

template <class F, class... A> auto in_common(F function, const A&... values) {
  using T = decltype(common(values...));
  return each([&](auto... lanes) { return function(T(lanes)...); }, values...);
}

// True is 1 for scalars, and all bits for vectors.
template <class F, class... A> auto test(F function, const A&... values) {
  return in_common([&](auto a, auto... rest) {
    if constexpr (widest<A...>() == 1) return int(function(a, rest...));
    else return Signed<decltype(a)>(-int(function(a, rest...)));
  }, values...);
}

#define KEEL_FOR_VECTORS template <class A, class B, typename Only<(widest<A, B>() > 1)>::Then = 0>
#define KEEL_OPERATOR(op, formula)                                                                      \
  KEEL_FOR_VECTORS auto operator op(const A& x, const B& y) {                                           \
    return in_common([](auto a, auto b) { return decltype(a)(formula); }, x, y);                        \
  }                                                                                                     \
  template <class T, int N, class B> auto operator op##=(Vector<T, N>& x, const B& y) { return x = x op y; } \
  template <class T, int N, int... P, class B> auto operator op##=(const Swizzle<T, N, P...>& x, const B& y) { return x = x op y; }
KEEL_OPERATOR(+, a + b) KEEL_OPERATOR(-, a - b) KEEL_OPERATOR(*, a * b) KEEL_OPERATOR(/, a / b)
KEEL_OPERATOR(%, a % b) KEEL_OPERATOR(&, a & b) KEEL_OPERATOR(|, a | b) KEEL_OPERATOR(^, a ^ b)
KEEL_OPERATOR(<<, a << (b & kBits<decltype(a)> - 1)) KEEL_OPERATOR(>>, a >> (b & kBits<decltype(a)> - 1))
#define KEEL_RELATION(op) \
  KEEL_FOR_VECTORS auto operator op(const A& x, const B& y) { return test([](auto a, auto b) { return a op b; }, x, y); }
KEEL_RELATION(==) KEEL_RELATION(!=) KEEL_RELATION(<) KEEL_RELATION(<=) KEEL_RELATION(>) KEEL_RELATION(>=)
KEEL_RELATION(&&) KEEL_RELATION(||)
template <class T, int N> auto operator-(const Vector<T, N>& x) { return each([](T a) { return T(-a); }, x); }
template <class T, int N> auto operator~(const Vector<T, N>& x) { return each([](T a) { return T(~a); }, x); }
template <class T, int N> auto operator!(const Vector<T, N>& x) { return x == T(0); }

template <class To, class From> To reinterpret(const From& from) {
  const auto value = each([](auto a) { return a; }, from);
  static_assert(sizeof(To) == sizeof(value), "as_ needs types of one size");
  To to;
  memcpy(&to, &value, sizeof(to));
  return to;
}

template <class To, class From> To saturate(From a) {
  if constexpr (kIsReal<From>) return a != a ? 0 : a >= From(kHighest<To>) ? kHighest<To> : a <= From(kLowest<To>) ? kLowest<To> : To(a);
  else if (a < From(1) && a != 0) return long(a) < long(kLowest<To>) ? kLowest<To> : To(a);
  else return (unsigned long)a > (unsigned long)kHighest<To> ? kHighest<To> : To(a);
}

template <class T> T high_product(T a, T b) {
  if constexpr (sizeof(T) < 8) return (T(-1) < T(1) ? long(a) * b >> kBits<T> : (unsigned long)a * b >> kBits<T>);
  else return T(-1) < T(1) ? __mul64hi(a, b) : __umul64hi(a, b);
}

template <class T> T sum_of_lanes(T a) { return a; }
template <class T, int N> T sum_of_lanes(Vector<T, N> a) {
  for (int index = 1; index < N; ++index) a[0] += a[index];
  return a[0];
}

template <class T> auto* as_word(volatile T* address) {
  if constexpr (kIsReal<T> || sizeof(T) == 4) return (T*)address;
  else return (unsigned long long*)address;
}

}  // namespace keel

namespace opencl {

using uchar = unsigned char;
using ushort = unsigned short;
using uint = unsigned;
using ulong = unsigned long;
using intptr_t = long;
using uintptr_t = ulong;
using cl_mem_fence_flags = uint;

#define KEEL_CONVERT(name, T, suffix, rounded)                                       \
  template <class A> auto convert_##name##suffix(const A& x) {                       \
    return keel::each([](auto a) {                                                   \
      if constexpr (keel::kIsReal<decltype(a)> && !keel::kIsReal<T>) a = rounded(a); \
      if constexpr (keel::kIsReal<T> || (#suffix "  ")[1] != 's') return T(a);       \
      else return keel::saturate<T>(a);                                              \
    }, x);                                                                           \
  }
#define KEEL_REAL(name, T) \
  template <class A> name as_##name(const A& x) { return keel::reinterpret<name>(x); } \
  KEEL_CONVERT(name, T, , ) KEEL_CONVERT(name, T, _rte, ::rint)
#define KEEL_INTEGER(name, T)                                                                          \
  KEEL_REAL(name, T) KEEL_CONVERT(name, T, _rtz, ) KEEL_CONVERT(name, T, _rtp, ::ceil)                 \
  KEEL_CONVERT(name, T, _rtn, ::floor) KEEL_CONVERT(name, T, _sat, ) KEEL_CONVERT(name, T, _sat_rtz, ) \
  KEEL_CONVERT(name, T, _sat_rte, ::rint) KEEL_CONVERT(name, T, _sat_rtp, ::ceil) KEEL_CONVERT(name, T, _sat_rtn, ::floor)
#define KEEL_WIDTH(kind, T, N) using T##N = keel::Vector<T, N>; kind(T##N, T)
#define KEEL_TYPES(kind, T) \
  kind(T, T) KEEL_WIDTH(kind, T, 2) KEEL_WIDTH(kind, T, 3) KEEL_WIDTH(kind, T, 4) KEEL_WIDTH(kind, T, 8) KEEL_WIDTH(kind, T, 16)
KEEL_TYPES(KEEL_INTEGER, char) KEEL_TYPES(KEEL_INTEGER, uchar) KEEL_TYPES(KEEL_INTEGER, short) KEEL_TYPES(KEEL_INTEGER, ushort)
KEEL_TYPES(KEEL_INTEGER, int) KEEL_TYPES(KEEL_INTEGER, uint) KEEL_TYPES(KEEL_INTEGER, long) KEEL_TYPES(KEEL_INTEGER, ulong)
KEEL_TYPES(KEEL_REAL, float) KEEL_TYPES(KEEL_REAL, double)

#define KEEL_AXIS(name, vector, otherwise) \
  inline size_t name(uint axis) { return axis == 0 ? vector.x : axis == 1 ? vector.y : axis == 2 ? vector.z : otherwise; }
KEEL_AXIS(get_local_id, threadIdx, 0) KEEL_AXIS(get_group_id, blockIdx, 0)
KEEL_AXIS(get_local_size, blockDim, 1) KEEL_AXIS(get_num_groups, gridDim, 1)
inline size_t get_global_id(uint axis) { return get_group_id(axis) * get_local_size(axis) + get_local_id(axis); }
inline size_t get_global_size(uint axis) { return get_num_groups(axis) * get_local_size(axis); }
inline size_t get_global_offset(uint) { return 0; }
inline void barrier(uint) { __syncthreads(); }
inline void mem_fence(uint flags) { flags & CLK_GLOBAL_MEM_FENCE ? __threadfence_system() : __threadfence_block(); }
inline void read_mem_fence(uint flags) { mem_fence(flags); }
inline void write_mem_fence(uint flags) { mem_fence(flags); }
inline void prefetch(const void*, size_t) {}

#define KEEL_ATOMIC(name, parameters, function, ...)                                                       \
  template <class T> T atomic_##name parameters { return function(keel::as_word(p), __VA_ARGS__); }        \
  template <class T> T atom_##name parameters { return function(keel::as_word(p), __VA_ARGS__); }
#define KEEL_UPDATE(name, function, sign) KEEL_ATOMIC(name, (volatile T* p, keel::Plain<T> a), function, sign a)
KEEL_UPDATE(add, atomicAdd, +) KEEL_UPDATE(sub, atomicAdd, -) KEEL_UPDATE(xchg, atomicExch, +)
KEEL_UPDATE(and, atomicAnd, +) KEEL_UPDATE(or, atomicOr, +) KEEL_UPDATE(xor, atomicXor, +)
KEEL_ATOMIC(inc, (volatile T* p), atomicAdd, T(1)) KEEL_ATOMIC(dec, (volatile T* p), atomicAdd, T(-1))
KEEL_ATOMIC(cmpxchg, (volatile T* p, keel::Plain<T> a, keel::Plain<T> b), atomicCAS, a, b)
template <class T> T atomic_min(volatile T* p, keel::Plain<T> a) { return atomicMin((T*)p, a); }
template <class T> T atomic_max(volatile T* p, keel::Plain<T> a) { return atomicMax((T*)p, a); }
template <class T> T atom_min(volatile T* p, keel::Plain<T> a) { return atomic_min(p, a); }
template <class T> T atom_max(volatile T* p, keel::Plain<T> a) { return atomic_max(p, a); }

#define KEEL_FUNCTION_OF(how, name, parameters, formula)         \
  template <class... A> auto name(const A&... x) {               \
    return keel::how([] parameters { using T = decltype(a); return formula; }, x...); \
  }
#define KEEL_1(name, formula) KEEL_FUNCTION_OF(in_common, name, (auto a), T(formula))
#define KEEL_2(name, formula) KEEL_FUNCTION_OF(in_common, name, (auto a, auto b), T(formula))
#define KEEL_3(name, formula) KEEL_FUNCTION_OF(in_common, name, (auto a, auto b, auto c), T(formula))
#define KEEL_SAME(name) KEEL_FUNCTION_OF(in_common, name, (auto a, auto... rest), T(::name(a, rest...)))
KEEL_SAME(acos) KEEL_SAME(acosh) KEEL_SAME(asin) KEEL_SAME(asinh) KEEL_SAME(atan) KEEL_SAME(atan2) KEEL_SAME(atanh)
KEEL_SAME(cbrt) KEEL_SAME(ceil) KEEL_SAME(copysign) KEEL_SAME(cos) KEEL_SAME(cosh) KEEL_SAME(cospi) KEEL_SAME(erf)
KEEL_SAME(erfc) KEEL_SAME(exp) KEEL_SAME(exp10) KEEL_SAME(exp2) KEEL_SAME(expm1) KEEL_SAME(fabs) KEEL_SAME(fdim)
KEEL_SAME(floor) KEEL_SAME(fma) KEEL_SAME(fmax) KEEL_SAME(fmin) KEEL_SAME(fmod) KEEL_SAME(lgamma)
KEEL_SAME(log) KEEL_SAME(log10) KEEL_SAME(log1p) KEEL_SAME(log2) KEEL_SAME(logb) KEEL_SAME(max) KEEL_SAME(min)
KEEL_SAME(nextafter) KEEL_SAME(pow) KEEL_SAME(remainder) KEEL_SAME(rint) KEEL_SAME(round) KEEL_SAME(rsqrt)
KEEL_SAME(sin) KEEL_SAME(sinh) KEEL_SAME(sinpi) KEEL_SAME(sqrt) KEEL_SAME(tan) KEEL_SAME(tanh) KEEL_SAME(tgamma) KEEL_SAME(trunc)
KEEL_1(acospi, ::acos(a) / T(M_PI)) KEEL_1(asinpi, ::asin(a) / T(M_PI)) KEEL_1(atanpi, ::atan(a) / T(M_PI))
KEEL_2(atan2pi, ::atan2(a, b) / T(M_PI)) KEEL_1(degrees, a * T(180 / M_PI)) KEEL_1(radians, a * T(M_PI / 180))
KEEL_1(sign, a != a ? 0 : a == 0 ? a : ::copysign(T(1), a)) KEEL_2(step, b < a ? 0 : 1)
// CUDA's may round the largest number up to infinity.
KEEL_2(hypot, ::fabs(a) * T(0x1p-30) > ::fabs(b) ? ::fabs(a) : ::fabs(b) * T(0x1p-30) > ::fabs(a) ? ::fabs(b) : ::hypot(a, b))
KEEL_2(powr, !(a >= 0) || b != b || (b == 0 && (a == 0 || ::isinf(a))) || (a == 1 && ::isinf(b)) ? NAN : ::pow(::fabs(a), b))
KEEL_3(mad, a * b + c) KEEL_3(mix, a + (b - a) * c)
KEEL_3(clamp, ::min(::max(a, b), c))
KEEL_3(smoothstep, (c = ::min(::max((c - a) / (b - a), T(0)), T(1)), c * c * (3 - 2 * c)))
KEEL_FUNCTION_OF(each, pown, (auto a, int n), ::pow(a, T(n - n % 256)) * ::pow(a, T(n % 256)))
KEEL_FUNCTION_OF(each, ldexp, (auto a, int n), ::ldexp(a, n))
#define KEEL_FAST(name, formula) KEEL_FUNCTION_OF(in_common, native_##name, (auto a, auto... b), formula) \
                                 KEEL_FUNCTION_OF(in_common, half_##name, (auto a, auto... b), formula)
KEEL_FAST(cos, __cosf(a)) KEEL_FAST(sin, __sinf(a)) KEEL_FAST(tan, __tanf(a)) KEEL_FAST(exp, __expf(a))
KEEL_FAST(exp2, exp2f(a)) KEEL_FAST(exp10, __exp10f(a)) KEEL_FAST(log, __logf(a)) KEEL_FAST(log2, __log2f(a))
KEEL_FAST(log10, __log10f(a)) KEEL_FAST(powr, __powf(a, b...)) KEEL_FAST(divide, __fdividef(a, b...))
KEEL_FAST(recip, __fdividef(1, a)) KEEL_FAST(rsqrt, rsqrtf(a)) KEEL_FAST(sqrt, sqrtf(a))

KEEL_FUNCTION_OF(each, abs, (auto a), keel::Unsigned<T>(a < T(1) ? 0 - keel::Unsigned<T>(a) : a))
KEEL_FUNCTION_OF(in_common, abs_diff, (auto a, auto b), keel::Unsigned<T>(keel::Unsigned<T>(::max(a, b)) - ::min(a, b)))
KEEL_1(clz, __clzll(keel::Unsigned<T>(a)) - 64 + keel::kBits<T>) KEEL_1(popcount, __popcll(keel::Unsigned<T>(a)))
KEEL_2(hadd, (a >> 1) + (b >> 1) + (a & b & 1)) KEEL_2(rhadd, (a >> 1) + (b >> 1) + ((a | b) & 1))
KEEL_2(add_sat, b > 0 ? ::min(a, T(keel::kHighest<T> - b)) + b : ::max(a, T(keel::kLowest<T> - b)) + b)
KEEL_2(sub_sat, b > 0 ? ::max(a, T(keel::kLowest<T> + b)) - b : ::min(a, T(keel::kHighest<T> + b)) - b)
KEEL_2(mul24, a * b) KEEL_3(mad24, a * b + c) KEEL_2(mul_hi, keel::high_product(a, b)) KEEL_3(mad_hi, keel::high_product(a, b) + c)
KEEL_2(rotate, keel::Unsigned<T>(a) << (b & keel::kBits<T> - 1) | keel::Unsigned<T>(a) >> (-b & keel::kBits<T> - 1))

#define KEEL_TEST_1(name, formula) KEEL_FUNCTION_OF(test, name, (auto a), bool(formula))
#define KEEL_TEST_2(name, formula) KEEL_FUNCTION_OF(test, name, (auto a, auto b), bool(formula))
KEEL_TEST_1(isnan, ::isnan(a)) KEEL_TEST_1(isinf, ::isinf(a)) KEEL_TEST_1(isfinite, ::isfinite(a)) KEEL_TEST_1(signbit, ::signbit(a))
KEEL_TEST_1(isnormal, ::isfinite(a) && ::fabs(a) >= T(sizeof(T) == 4 ? FLT_MIN : DBL_MIN))
KEEL_TEST_2(isequal, a == b) KEEL_TEST_2(isnotequal, a != b) KEEL_TEST_2(isgreater, a > b) KEEL_TEST_2(isgreaterequal, a >= b)
KEEL_TEST_2(isless, a < b) KEEL_TEST_2(islessequal, a <= b) KEEL_TEST_2(islessgreater, a < b || a > b)
KEEL_TEST_2(isordered, a == a && b == b) KEEL_TEST_2(isunordered, a != a || b != b)

template <class A, class B, class C> auto select(const A& x, const B& y, const C& z) {
  using T = decltype(keel::common(x, y));
  return keel::each([](T a, T b, auto c) { return (keel::kWidth<C> > 1 ? keel::Signed<decltype(c)>(c) < 0 : c != 0) ? b : a; }, x, y, z);
}
template <class... A> auto bitselect(const A&... x) {
  return keel::in_common([](auto a, auto b, auto c) {
    using U = keel::Unsigned<decltype(a)>;
    const U mask = keel::reinterpret<U>(c);
    return keel::reinterpret<decltype(a)>(U((keel::reinterpret<U>(a) & ~mask) | (keel::reinterpret<U>(b) & mask)));
  }, x...);
}
template <class A> int any(const A& x) { return keel::sum_of_lanes(keel::each([](auto a) { return int(a < 0); }, x)) > 0; }
template <class A> int all(const A& x) { return !opencl::any(keel::each([](auto a) { return ~a; }, x)); }

template <class A, class B> auto dot(const A& x, const B& y) { return keel::sum_of_lanes(x * y); }
template <class A> auto length(const A& x) { return ::sqrt(dot(x, x)); }
template <class A, class B> auto distance(const A& x, const B& y) { return length(x - y); }
template <class A> auto normalize(const A& x) { return x / (length(x) == 0 ? 1 : length(x)); }
template <class A> auto fast_length(const A& x) { return length(x); }
template <class A, class B> auto fast_distance(const A& x, const B& y) { return distance(x, y); }
template <class A> auto fast_normalize(const A& x) { return normalize(x); }
template <class T, int N> auto cross(const keel::Vector<T, N>& a, const keel::Vector<T, N>& b) {
  keel::Vector<T, N> result(0);
  for (int axis = 0; axis < 3; ++axis) result[axis] = a[(axis + 1) % 3] * b[(axis + 2) % 3] - a[(axis + 2) % 3] * b[(axis + 1) % 3];
  return result;
}

template <class A, class P> auto sincos(const A& x, P* cosine) { return *cosine = opencl::cos(x), opencl::sin(x); }
template <class A, class P> auto modf(const A& x, P* whole) {
  return *whole = opencl::trunc(x), keel::each([](auto a) { return ::modf(a, &a); }, x);
}
template <class A, class P> auto fract(const A& x, P* whole) {
  return *whole = opencl::floor(x), keel::each([](auto a) {
    using T = decltype(a);
    return ::isinf(a) ? ::copysign(T(0), a) : a != a ? a : ::fmin(a - ::floor(a), ::nextafter(T(1), T(0)));
  }, x);
}
template <class A, class P> auto frexp(const A& x, P* exponent) {
  int e = 0;
  *exponent = keel::each([&](auto a) { return ::frexp(a, &e), e; }, x);
  return keel::each([&](auto a) { return ::frexp(a, &e); }, x);
}

#define KEEL_ACCESS(N)                                                               \
  template <class T> auto vload##N(size_t offset, const T* from) {                   \
    keel::Vector<T, N> result;                                                       \
    for (int index = 0; index < N; ++index) result[index] = from[N * offset + index]; \
    return result;                                                                   \
  }                                                                                  \
  template <class T> void vstore##N(const keel::Vector<T, N>& value, size_t offset, T* to) { \
    for (int index = 0; index < N; ++index) to[N * offset + index] = value[index];   \
  }
KEEL_ACCESS(2) KEEL_ACCESS(3) KEEL_ACCESS(4) KEEL_ACCESS(8) KEEL_ACCESS(16)

}  // namespace opencl
