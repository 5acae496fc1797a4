// `out` gets one row for each function.
#include "maths.h"

#ifdef MORE
#define FUNCTIONS MORE_MATHS_FUNCTIONS
#else
#define FUNCTIONS MATHS_FUNCTIONS
#endif

#define ROW(index, expression, reference, ulps) out[index * get_global_size(0) + i] = expression;
#define MATHS(real)                                                                        \
  kernel void maths_##real(global real* out, global const real* xs, global const real* ys) { \
    const size_t i = get_global_id(0);                                                     \
    const real x = xs[i], y = ys[i];                                                       \
    const real##3 x3 = (real##3)(1, 2, x), y3 = (real##3)(3, 4, y);                        \
    int quotient;                                                                          \
    int3 quotients;                                                                        \
    FUNCTIONS(ROW)                                                                   \
  }

MATHS(float)
MATHS(double)
