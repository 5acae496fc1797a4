// Conversions to floating-point types that round in a chosen direction. Each takes the nearest
// number, and moves to its neighbour if it lies on the wrong side of the exact one.

//: own opencl_half: keel_neighbour
#define KEEL_NEIGHBOUR(T, I, unused) \
  KEEL_HELPER T keel_neighbour(T x, bool outwards) { return KEEL_AS(T, (I)(KEEL_AS(I, x) + (outwards ? 1 : -1))); }
KEEL_REALS(KEEL_NEIGHBOUR, 0)

//: own opencl_half: keel_rounded
// The side of the exact number on which the result must lie, by the sign of the result.
#define KEEL_SIDE_rte(negative) 0
#define KEEL_SIDE_rtz(negative) (negative ? 1 : -1)
#define KEEL_SIDE_rtp(negative) 1
#define KEEL_SIDE_rtn(negative) -1
// An integer is compared as one, unless the nearest number is beyond its type. Each side has a
// test of its own: NVIDIA's Vulkan fails to compile this with one three-way comparison for both.
#define KEEL_ROUNDED_FROM(From, unused, T, I)                                                           \
  KEEL_HELPER T keel_rounded(T like, From x, int side_if_positive, int side_if_negative) {              \
    const T nearest = (T)x;                                                                             \
    const bool is_real = (From)0.5f != 0, negative = is_real ? KEEL_AS(I, nearest) < 0 : x < 0;         \
    const int side = negative ? side_if_negative : side_if_positive;                                    \
    const bool over = !is_real && nearest >= (KEEL_HIGHEST(From) / 2 + 1) * 2.0f;                       \
    const bool under = !is_real && negative && nearest < (float)KEEL_LOWEST(From);                      \
    if (side < 0 && (is_real ? nearest > x : over || (!under && (From)nearest > x)))                    \
      return keel_neighbour(nearest, negative);                                                         \
    if (side > 0 && (is_real ? nearest < x : under || (!over && (From)nearest < x)))                    \
      return keel_neighbour(nearest, !negative);                                                        \
    return nearest;                                                                                     \
  }
#define KEEL_SOURCES(F, ...) KEEL_INTEGERS(F, __VA_ARGS__) KEEL_HALF(F, __VA_ARGS__) KEEL_FLOATS(F, __VA_ARGS__)
KEEL_SOURCES(KEEL_ROUNDED_FROM, half, short)
#ifndef KEEL_TARGET_OPENCL
KEEL_SOURCES(KEEL_ROUNDED_FROM, float, int)
KEEL_IF_DOUBLE(KEEL_SOURCES(KEEL_ROUNDED_FROM, double, long))
#endif
#define KEEL_ROUND(lane, index, T, mode) keel_rounded((T)0, x lane, KEEL_SIDE##mode(0), KEEL_SIDE##mode(1))
#define KEEL_CONVERT_FROM(From, unused, n, T, name, mode) \
  KEEL_BUILTIN(T##n, name)(From##n x) { return (T##n)(KEEL_EACH##n(KEEL_ROUND, T, mode)); }

//: own opencl_half: convert_half*
// With keel_rounded.
KEEL_SOURCES(KEEL_CONVERT_FROM, $N, half, $NAME, $ROUNDING)

//: own: convert_float*_rtz convert_float*_rtp convert_float*_rtn convert_double*_rtz
//: convert_double*_rtp convert_double*_rtn
// With keel_rounded.
KEEL_INTEGERS(KEEL_CONVERT_FROM, $N, $TYPE, $NAME, $ROUNDING)
KEEL_FLOATS(KEEL_CONVERT_FROM, $N, $TYPE, $NAME, $ROUNDING)
