// Kernels that the Vulkan driver changes before the vendor sees them.

typedef struct {
  uint words[1020];
} Large;

// 4,096 bytes of arguments.
kernel void most_arguments(global uint* out, uchar byte, ushort pair, Large large, uint last) {
  out[0] = out[0] * 3 + large.words[0] + byte;
  out[1] = out[1] * 3 + large.words[500] + pair;
  out[2] = out[2] * 3 + large.words[1019] + last;
}

kernel void too_many_arguments(global uint* out, Large large, ulong2 more) {
  *out = large.words[9] + more.y;
}

// `x` holds infinity, 0, -0 and the least subnormal number.
#define SPECIAL_VALUES(T)                  \
  kernel void special_##T(global T* x) {   \
    const T infinity = x[0], zero = x[1];  \
    x[0] = infinity * 0;                   \
    x[1] = zero * -1;                      \
    x[2] = x[2] + 0;                       \
    x[3] = x[3] * 3;                       \
    x[4] = infinity - infinity;            \
  }
SPECIAL_VALUES(float)
SPECIAL_VALUES(double)

kernel void any_bit(global ulong* x) {
  const size_t me = get_global_id(0);
  x[me] = 0 < (long)popcount(x[me]);
}
