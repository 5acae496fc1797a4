// The kernels of the launch chains and the array cases. All take two buffers and two words.

#define STEP(name, factor)                                            \
  kernel void name(global uint* a, global uint* b, uint p, uint q) { \
    if (get_global_id(0) == 0) a[q] = a[q] * factor + b[q] + p;   \
  }

STEP(step0, 3)
STEP(step1, 5)
STEP(step2, 7)
STEP(step3, 9)

kernel void saxpy(global const float* x, global float* y, uint a, uint count) {
  const uint i = get_global_id(0);
  if (i < count) y[i] += as_float(a) * x[i];
}

// The edge stays at zero.
kernel void heat(global const float* from, global float* to, uint rate, uint size) {
  const uint i = get_global_id(0), x = i % size, y = i / size;
  if (x == 0 || y == 0 || x >= size - 1 || y >= size - 1) return;
  to[i] = from[i] + as_float(rate) * (from[i - 1] + from[i + 1] + from[i - size] + from[i + size] - 4 * from[i]);
}
