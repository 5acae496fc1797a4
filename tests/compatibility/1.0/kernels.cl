// The source of kernels.bundle, which `keel compile` 1.0 wrote for its usual targets.
#include <keel/kernel.h>

kernel void saxpy(float a, global const float* x, global float* y, uint count) {
  const uint index = get_global_id(0);
  if (index < count) y[index] += a * x[index];
}

kernel __attribute__((reqd_work_group_size(32, 1, 1)))
void reverse(global float* x, local float* tile) {
  tile[get_local_id(0)] = x[get_global_id(0)];
  barrier(CLK_LOCAL_MEM_FENCE);
  x[get_global_id(0)] = tile[31 - get_local_id(0)];
}

kernel void report(int whole, float real, KEEL_SERVICES) {
  if (assert(whole < 0)) printf("%d and %.2f\n", whole, real);
}

kernel void ask(global ulong* out, KEEL_SERVICES) { *out = keel_call_host(7, 1, 20, 1ul << 40); }
