// What only CUDA C++ can say.
#include <cooperative_groups.h>

#include "keel/kernel.h"

extern "C" __global__ void child(unsigned* out, unsigned value) { out[threadIdx.x] += value; }

extern "C" __global__ void parent(unsigned* out, unsigned value) { child<<<1, 4>>>(out, value); }

// Each workgroup reads what the next one wrote.
extern "C" __global__ void rotate_across_grid(unsigned* words) {
  const unsigned next = words[(blockIdx.x + 1) % gridDim.x];
  cooperative_groups::this_grid().sync();
  words[blockIdx.x] = next;
}

extern "C" __global__ void print_double(double value, KEEL_SERVICES) { printf("%.12f %d\n", value, blockDim.x); }
