// The macros that every paragraph of the library is written with. See compiler/library.h.
#define KEEL_HELPER static inline __attribute__((overloadable))

// Starts the definition of a built-in. Where Keel runs clang, declaring one overload would hide all
// of clang's own, so the definition has a prefix and Keel points the source's calls at it.
#if defined(KEEL_TARGET_OPENCL) || defined(KEEL_WITHOUT_CLANG)
#define KEEL_BUILTIN(result, name) KEEL_HELPER result name
#else
#define KEEL_BUILTIN(result, name) __attribute__((overloadable, always_inline)) result keel_builtin_##name
#endif

#if __OPENCL_C_VERSION__ >= 200
#define KEEL_VERSION_2
#endif
// What Keel adds to a vendor's OpenCL depends on what that lacks.
#ifndef KEEL_TARGET_OPENCL
#define KEEL_ADDS_HALF
#define KEEL_ADDS_SUBGROUPS
#ifdef KEEL_VERSION_2
#define KEEL_ADDS_FLOAT_ATOMICS
#endif
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
#endif

#ifdef cl_khr_fp64
#define KEEL_IF_DOUBLE(...) __VA_ARGS__
#define KEEL_WIDEST double
#else
#define KEEL_IF_DOUBLE(...)
#define KEEL_WIDEST float
#endif
// A double, even under -cl-single-precision-constant.
#define KEEL_DOUBLE(number) ((KEEL_WIDEST)number##L)

// The bits of x as a T, which may be a pasted or an expanded name.
#ifdef KEEL_WITHOUT_CLANG
#define KEEL_AS(T, x) KEEL_PASTE(as_, T)(x)
#define KEEL_PASTE(a, b) a##b
#else
#define KEEL_AS(T, x) __builtin_astype((x), T)
#endif

// Each list calls F with a type and the signed integer of its size.
#define KEEL_INTEGERS(F, ...)                                                                       \
  F(char, char, __VA_ARGS__) F(uchar, char, __VA_ARGS__) F(short, short, __VA_ARGS__)               \
  F(ushort, short, __VA_ARGS__) F(int, int, __VA_ARGS__) F(uint, int, __VA_ARGS__)                  \
  F(long, long, __VA_ARGS__) F(ulong, long, __VA_ARGS__)
#define KEEL_FLOATS(F, ...) F(float, int, __VA_ARGS__) KEEL_IF_DOUBLE(F(double, long, __VA_ARGS__))
#define KEEL_HALF(F, ...) F(half, short, __VA_ARGS__)
// These two are the types that Keel has to serve. A vendor's compiler serves all but half.
#ifdef KEEL_TARGET_OPENCL
#define KEEL_REALS KEEL_HALF
#define KEEL_NUMBERS KEEL_HALF
#else
#define KEEL_REALS(F, ...) KEEL_HALF(F, __VA_ARGS__) KEEL_FLOATS(F, __VA_ARGS__)
#define KEEL_NUMBERS(F, ...) KEEL_INTEGERS(F, __VA_ARGS__) KEEL_REALS(F, __VA_ARGS__)
#endif
#define KEEL_FRACTION_BITS(T) (sizeof(T) == 2 ? 10 : sizeof(T) == 4 ? 23 : 52)
#define KEEL_EXPONENT_BIAS(T) (sizeof(T) == 2 ? 15 : sizeof(T) == 4 ? 127 : 1023)
#define KEEL_HIGHEST(T) \
  ((T)0.5f != 0 ? (T)INFINITY : (T)-1 > 0 ? (T)-1 : (T)(ULONG_MAX >> (65 - 8 * sizeof(T))))
#define KEEL_LOWEST(T) ((T)-1 > 0 ? (T)0 : (T)(-KEEL_HIGHEST(T) - 1))

// Each list calls F with a width, which is empty for a scalar.
#define KEEL_VECTOR_WIDTHS(F, ...) \
  F(2, __VA_ARGS__) F(3, __VA_ARGS__) F(4, __VA_ARGS__) F(8, __VA_ARGS__) F(16, __VA_ARGS__)
#define KEEL_WIDTHS(F, ...) F(, __VA_ARGS__) KEEL_VECTOR_WIDTHS(F, __VA_ARGS__)

// Each list calls F with an address space that a built-in's pointer can be in.
#if defined(KEEL_WITHOUT_CLANG)
#define KEEL_SPACES(F, ...) F(, __VA_ARGS__)
#define KEEL_READABLE_SPACES KEEL_SPACES
#define KEEL_ATOMIC_SPACES KEEL_SPACES
#else
#if defined(__opencl_c_generic_address_space) || (defined(__NV_CL_C_VERSION) && defined(KEEL_VERSION_2))
#define KEEL_IF_GENERIC(...) __VA_ARGS__
#else
#define KEEL_IF_GENERIC(...)
#endif
#define KEEL_ATOMIC_SPACES(F, ...) F(__global, __VA_ARGS__) F(__local, __VA_ARGS__) KEEL_IF_GENERIC(F(__generic, __VA_ARGS__))
#if defined(__opencl_c_generic_address_space) && !defined(KEEL_TARGET_OPENCL)
#define KEEL_SPACES(F, ...) F(__generic, __VA_ARGS__)
#else
#define KEEL_SPACES(F, ...) KEEL_ATOMIC_SPACES(F, __VA_ARGS__) F(__private, __VA_ARGS__)
#endif
#define KEEL_READABLE_SPACES(F, ...) KEEL_SPACES(F, __VA_ARGS__) F(__constant, __VA_ARGS__)
#endif

// A list with commas, of F for each lane. F gets what selects the lane, and its number.
#define KEEL_EACH(F, ...) F(, 0, __VA_ARGS__)
#define KEEL_EACH2(F, ...) F(.s0, 0, __VA_ARGS__), F(.s1, 1, __VA_ARGS__)
#define KEEL_EACH3(F, ...) KEEL_EACH2(F, __VA_ARGS__), F(.s2, 2, __VA_ARGS__)
#define KEEL_EACH4(F, ...) KEEL_EACH3(F, __VA_ARGS__), F(.s3, 3, __VA_ARGS__)
#define KEEL_EACH8(F, ...) \
  KEEL_EACH4(F, __VA_ARGS__), F(.s4, 4, __VA_ARGS__), F(.s5, 5, __VA_ARGS__), F(.s6, 6, __VA_ARGS__), F(.s7, 7, __VA_ARGS__)
#define KEEL_EACH16(F, ...)                                                                                   \
  KEEL_EACH8(F, __VA_ARGS__), F(.s8, 8, __VA_ARGS__), F(.s9, 9, __VA_ARGS__), F(.sa, 10, __VA_ARGS__),        \
      F(.sb, 11, __VA_ARGS__), F(.sc, 12, __VA_ARGS__), F(.sd, 13, __VA_ARGS__), F(.se, 14, __VA_ARGS__),     \
      F(.sf, 15, __VA_ARGS__)
#define KEEL_OF_X(lane, index, function) function(x lane)
#define KEEL_OF_XY(lane, index, function) function(x lane, y lane)
#define KEEL_OF_XYZ(lane, index, function) function(x lane, y lane, z lane)

// Each defines a built-in of one width that applies a scalar function lane by lane. R is the type of
// the result's lanes.
#define KEEL_MAP_1(n, R, name, function, X) \
  KEEL_BUILTIN(R##n, name)(X##n x) { return (R##n)(KEEL_EACH##n(KEEL_OF_X, function)); }
#define KEEL_MAP_2(n, R, name, function, X, Y) \
  KEEL_BUILTIN(R##n, name)(X##n x, Y##n y) { return (R##n)(KEEL_EACH##n(KEEL_OF_XY, function)); }
#define KEEL_MAP_3(n, R, name, function, X) \
  KEEL_BUILTIN(R##n, name)(X##n x, X##n y, X##n z) { return (R##n)(KEEL_EACH##n(KEEL_OF_XYZ, function)); }
// The same in every width, where all have one type. They fit the lists of types.
#define KEEL_UNARY(T, I, name, function) KEEL_WIDTHS(KEEL_MAP_1, T, name, function, T)
#define KEEL_BINARY(T, I, name, function) KEEL_WIDTHS(KEEL_MAP_2, T, name, function, T, T)
#define KEEL_TERNARY(T, I, name, function) KEEL_WIDTHS(KEEL_MAP_3, T, name, function, T)
// The second argument is an int for each lane.
#define KEEL_WITH_INT(T, I, name, function) KEEL_WIDTHS(KEEL_MAP_2, T, name, function, T, int)
