// What the translator's C++ needs. See translate.h.
extern __shared__ __align__(128) char keel_local[];

namespace keel {

// Every work-item stores the same pointer here before it goes on.
__shared__ unsigned* services;

template <class T, unsigned long N> using Array = T[N];
template <class T> using OpenArray = T[];
template <class T> struct Box { T value; };
#pragma pack(1)
template <class T> struct Misaligned { T value; };
#pragma pack()
template <class T, int N> struct alignas(sizeof(T) * (N + (N == 3))) Vector { T s[N + (N == 3)]; };
struct Half { unsigned short bits; };

template <int Size> struct Integers;
template <> struct Integers<1> { using Signed = signed char; using Unsigned = unsigned char; using Wide = unsigned; };
template <> struct Integers<2> { using Signed = short; using Unsigned = unsigned short; using Wide = unsigned; };
template <> struct Integers<4> { using Signed = int; using Unsigned = unsigned; using Wide = unsigned; };
template <> struct Integers<8> { using Signed = long; using Unsigned = unsigned long; using Wide = unsigned long; };
template <class T> using Signed = typename Integers<sizeof(T)>::Signed;
template <class T> using Unsigned = typename Integers<sizeof(T)>::Unsigned;
// The type in which a vector's lanes are added and multiplied. For integers it wraps round.
template <class T> struct Arithmetic { using Type = typename Integers<sizeof(T)>::Wide; };
template <> struct Arithmetic<Half> { using Type = Half; };
template <> struct Arithmetic<float> { using Type = float; };
template <> struct Arithmetic<double> { using Type = double; };
template <class T> using Wrapping = typename Arithmetic<T>::Type;
template <class T> constexpr bool kIsReal = T(0.5) != T(0);
template <class T> constexpr T kHighest = Unsigned<T>(-1) >> (T(-1) < T(1));
template <class T> constexpr T kLowest = T(~kHighest<T>);

template <class To, class From> constexpr To as(From from) { return __builtin_bit_cast(To, from); }

inline float widen(Half x) { float wide; asm("cvt.f32.f16 %0, %1;" : "=f"(wide) : "h"(x.bits)); return wide; }
inline Half narrow(float x) { Half half; asm("cvt.rn.f16.f32 %0, %1;" : "=h"(half.bits) : "f"(x)); return half; }
inline Half narrow(double x) { Half half; asm("cvt.rn.f16.f64 %0, %1;" : "=h"(half.bits) : "d"(x)); return half; }
#define KEEL_HALF_OPERATOR(op, name)                                                     \
  inline Half operator op(Half x, Half y) {                                              \
    asm(name ".rn.f16 %0, %1, %2;" : "=h"(x.bits) : "h"(x.bits), "h"(y.bits));           \
    return x;                                                                            \
  }
KEEL_HALF_OPERATOR(+, "add") KEEL_HALF_OPERATOR(-, "sub") KEEL_HALF_OPERATOR(*, "mul")
inline Half operator/(Half x, Half y) { return narrow(__fdiv_rn(widen(x), widen(y))); }
constexpr Half operator-(Half x) { return {(unsigned short)(x.bits ^ 0x8000)}; }

inline float fused(float x, float y, float z) { return fmaf(x, y, z); }
inline double fused(double x, double y, double z) { return fma(x, y, z); }

// Gives a vector of N lanes of type R, in which lane `at` is `formula`.
#define KEEL_LANES(R, N, formula) \
  Vector<R, N> result{};          \
  _Pragma("unroll") for (int at = 0; at < N; ++at) result.s[at] = R(formula); \
  return result;
#define KEEL_OPERATOR(op, R, formula) \
  template <class T, int N> constexpr Vector<R, N> operator op(Vector<T, N> x, Vector<T, N> y) { KEEL_LANES(R, N, formula) }
#define KEEL_WRAPPING(op) KEEL_OPERATOR(op, T, Wrapping<T>(x.s[at]) op Wrapping<T>(y.s[at]))
#define KEEL_PLAIN(op) KEEL_OPERATOR(op, T, x.s[at] op y.s[at])
#define KEEL_COMPARISON(op)                                                     \
  inline bool operator op(Half x, Half y) { return widen(x) op widen(y); }      \
  KEEL_OPERATOR(op, Signed<T>, -int(x.s[at] op y.s[at]))
KEEL_WRAPPING(+) KEEL_WRAPPING(-) KEEL_WRAPPING(*)
KEEL_PLAIN(/) KEEL_PLAIN(%) KEEL_PLAIN(&) KEEL_PLAIN(|) KEEL_PLAIN(^)
KEEL_OPERATOR(<<, T, Wrapping<T>(x.s[at]) << (y.s[at] & 8 * sizeof(T) - 1))
KEEL_OPERATOR(>>, T, x.s[at] >> (y.s[at] & 8 * sizeof(T) - 1))
KEEL_COMPARISON(==) KEEL_COMPARISON(!=) KEEL_COMPARISON(<) KEEL_COMPARISON(<=) KEEL_COMPARISON(>) KEEL_COMPARISON(>=)
template <class T, int N> constexpr Vector<T, N> operator-(Vector<T, N> x) { KEEL_LANES(T, N, -Wrapping<T>(x.s[at])) }
template <class T, int N> constexpr Vector<T, N> operator~(Vector<T, N> x) { KEEL_LANES(T, N, ~x.s[at]) }
template <class T, int N> Vector<T, N> fused(Vector<T, N> x, Vector<T, N> y, Vector<T, N> z) {
  KEEL_LANES(T, N, fused(x.s[at], y.s[at], z.s[at]))
}
// Its arguments are evaluated in the order in which the source has them.
template <class T> T add_product(T z, T x, T y) { return fused(x, y, z); }
template <class Test, class T, int N> constexpr Vector<T, N> choose(Vector<Test, N> test, Vector<T, N> x, Vector<T, N> y) {
  KEEL_LANES(T, N, Signed<Test>(test.s[at]) < 0 ? x.s[at] : y.s[at])
}
template <int N, class T> constexpr Vector<T, N> splat(T x) { KEEL_LANES(T, N, x) }
template <int... Picked, class T, int N> constexpr Vector<T, sizeof...(Picked)> pick(Vector<T, N> x) { return {{x.s[Picked]...}}; }

template <class T> constexpr T* put(T* to, T part) { *to = part; return to + 1; }
template <class T, int N> constexpr T* put(T* to, Vector<T, N> part) {
  _Pragma("unroll") for (int at = 0; at < N; ++at) to[at] = part.s[at];
  return to + N;
}
template <class Whole, class... Parts> constexpr Whole join(Parts... parts) {
  Whole whole{};
  auto* to = whole.s;
  ((to = put(to, parts)), ...);
  return whole;
}

// `Rounding` is the last letter of _rte, _rtz, _rtp or _rtn.
template <class To, bool Saturates = false, char Rounding = 'z', class From> To convert(From x) {
  if constexpr (kIsReal<From> && !kIsReal<To>) x = Rounding == 'e' ? rint(x) : Rounding == 'p' ? ceil(x) : Rounding == 'n' ? floor(x) : x;
  if constexpr (!Saturates) return To(x);
  else if constexpr (kIsReal<From>) return x != x ? 0 : x >= From(kHighest<To>) ? kHighest<To> : x <= From(kLowest<To>) ? kLowest<To> : To(x);
  else if (x < From(1) && x != 0) return long(x) < long(kLowest<To>) ? kLowest<To> : To(x);
  else return (unsigned long)x > (unsigned long)kHighest<To> ? kHighest<To> : To(x);
}
template <class To, bool Saturates = false, char Rounding = 'z', class From, int N> Vector<To, N> convert(Vector<From, N> x) {
  KEEL_LANES(To, N, (convert<To, Saturates, Rounding>(x.s[at])))
}

// A volatile struct is copied in the widest words that its alignment allows.
template <class T> struct Words {
  using Word = typename Integers<(alignof(T) < 8 ? alignof(T) : 8)>::Unsigned;
  static constexpr int kCount = sizeof(T) / sizeof(Word);
  Word all[kCount];
};
template <class T> T load(const volatile T& from) {
  Words<T> words;
  for (int at = 0; at < words.kCount; ++at) words.all[at] = ((const volatile Words<T>&)from).all[at];
  return as<T>(words);
}
template <class T> void store(volatile T& to, T value) {
  const Words<T> words = as<Words<T>>(value);
  for (int at = 0; at < words.kCount; ++at) ((volatile Words<T>&)to).all[at] = words.all[at];
}

// With CUDA's own __isShared and the like, NVRTC 13.0 sometimes fails on its own output.
#define KEEL_TO_SPACE(name, space)                                                                             \
  template <class T> T* name(T* p) {                                                                           \
    unsigned is_there;                                                                                         \
    asm("{ .reg .pred p; isspacep." space " p, %1; selp.u32 %0, 1, 0, p; }" : "=r"(is_there) : "l"(p));        \
    return is_there ? p : nullptr;                                                                             \
  }
KEEL_TO_SPACE(to_global, "global") KEEL_TO_SPACE(to_local, "shared") KEEL_TO_SPACE(to_private, "local")

}  // namespace keel

// The functions that the library declares and CUDA lacks.
inline unsigned* keel_services_of_launch() { return keel::services; }
#define KEEL_AXIS(name, vector, otherwise) \
  inline unsigned name(unsigned axis) { return axis == 0 ? vector.x : axis == 1 ? vector.y : axis == 2 ? vector.z : otherwise; }
KEEL_AXIS(get_local_id, threadIdx, 0) KEEL_AXIS(get_group_id, blockIdx, 0)
KEEL_AXIS(get_local_size, blockDim, 1) KEEL_AXIS(get_num_groups, gridDim, 1)
// CUDA has its atomics for `long long`, which is another type than `long`, and not for volatile.
template <class T> T* keel_word(volatile T* p) { return (T*)p; }
inline long long* keel_word(volatile long* p) { return (long long*)p; }
inline unsigned long long* keel_word(volatile unsigned long* p) { return (unsigned long long*)p; }
#define KEEL_ATOMIC(name, function, Word) \
  template <class T, class... More> T keel_fetch_##name(volatile T* p, More... more) { return function(keel_word((volatile Word*)p), more...); }
KEEL_ATOMIC(add, atomicAdd, keel::Unsigned<T>) KEEL_ATOMIC(xchg, atomicExch, keel::Unsigned<T>)
KEEL_ATOMIC(cmpxchg, atomicCAS, keel::Unsigned<T>) KEEL_ATOMIC(and, atomicAnd, keel::Unsigned<T>)
KEEL_ATOMIC(or, atomicOr, keel::Unsigned<T>) KEEL_ATOMIC(xor, atomicXor, keel::Unsigned<T>)
KEEL_ATOMIC(min, atomicMin, T) KEEL_ATOMIC(max, atomicMax, T)
