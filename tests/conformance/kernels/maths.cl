// `out` gets one row for each function.
#include "maths.h"

#define ROW(index, expression, reference, ulps) out[index * get_global_size(0) + i] = expression;
#define MATHS(real)                                                                        \
  kernel void maths_##real(global real* out, global const real* xs, global const real* ys) { \
    const size_t i = get_global_id(0);                                                     \
    const real x = xs[i], y = ys[i];                                                       \
    MATHS_FUNCTIONS(ROW)                                                                   \
  }

MATHS(float)
MATHS(double)
