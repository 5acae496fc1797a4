// Compiled by Keel. The first two have twins in twins.cu.
#include <keel/kernel.h>

kernel void saxpy(global const float* x, global float* y, float a, uint count) {
  const uint i = get_global_id(0);
  if (i < count) y[i] += a * x[i];
}

kernel __attribute__((reqd_work_group_size(32, 32, 1))) void matmul(global const float* a, global const float* b, global float* c, uint size) {
  local float tile_a[32][32], tile_b[32][32];
  const uint x = get_local_id(0), y = get_local_id(1), column = get_global_id(0), row = get_global_id(1);
  float sum = 0;
  for (uint start = 0; start < size; start += 32) {
    tile_a[y][x] = a[row * size + start + x];
    tile_b[y][x] = b[(start + y) * size + column];
    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint k = 0; k < 32; ++k) sum += tile_a[y][k] * tile_b[k][x];
    barrier(CLK_LOCAL_MEM_FENCE);
  }
  c[row * size + column] = sum;
}

kernel void call_host(global ulong* out, uint calls, KEEL_SERVICES) {
  ulong value = 0;
  for (uint call = 0; call < calls; ++call) value = keel_call_host(0, value, 0, 0);
  *out = value;
}
