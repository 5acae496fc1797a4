// The integer functions that some route lacks.

//: all: keel_mad_sat
// The sum has twice the bits, in `high` and `low`. It fits if `high` only extends the sign.
#define KEEL_MAD_SAT(T, I, unused)                                                      \
  KEEL_HELPER T keel_mad_sat(T x, T y, T z) {                                           \
    const u##I low = (ulong)x * (ulong)y + (ulong)z;                                    \
    const T high = (ulong)mul_hi(x, y) + (low < (u##I)z) - (z < 0);                     \
    return high == (T)((T)low < 0 ? -1 : 0) ? (T)low : high < 0 ? KEEL_LOWEST(T) : KEEL_HIGHEST(T); \
  }
KEEL_INTEGERS(KEEL_MAD_SAT, 0)

//: own: mad_sat
// libclc's is wrong for some signed numbers.
KEEL_INTEGERS(KEEL_TERNARY, mad_sat, keel_mad_sat)

//: own: ctz
#define KEEL_CTZ(T, I, unused) \
  KEEL_HELPER T keel_ctz(T x) { return popcount((T)(~(ulong)x & ((ulong)x - 1))); }
KEEL_INTEGERS(KEEL_CTZ, 0)
KEEL_INTEGERS(KEEL_UNARY, ctz, keel_ctz)
