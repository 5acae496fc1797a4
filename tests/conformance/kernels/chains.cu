// The kernels of chains.h as CUDA C++, and more of the kind that only CUDA C++ can say.
using uint = unsigned;

#define KERNEL extern "C" __global__
#define FUNCTION static __device__ inline
#define NOINLINE static __device__ __noinline__
#define GLOBAL
#define LOCAL __shared__
#define RESTRICT __restrict__
#define BARRIER __syncthreads()
#define ITEM (blockIdx.x * blockDim.x + threadIdx.x)
#define ITEMS (gridDim.x * blockDim.x)
#define GROUP blockIdx.x
#define GROUPS gridDim.x

#include "chains.h"

#define LDG(index) __ldg(from + (index))

KERNEL void gather_with_ldg(PARAMETERS) {
  GATHER(to, LDG);
}

NOINLINE uint fetch_with_ldg(const uint* from, uint index) { return LDG(index); }
#define FETCH_WITH_LDG(index) fetch_with_ldg(from, index)

KERNEL void gather_with_ldg_in_call(PARAMETERS) {
  GATHER(to, FETCH_WITH_LDG);
}

// The next three name a variable, and ignore the parameter that it stands for.
__device__ uint device_words[MOST_WORDS];
__constant__ uint constant_words[MOST_WORDS];
#define DEVICE_WORD(index) device_words[index]
#define CONSTANT_WORD(index) constant_words[index]

KERNEL void slow_gather_to_variable(PARAMETERS) {
  if (first_word(count) >= count) return;
  value += linger(value, delay);
  GATHER(device_words, FROM);
}

KERNEL void gather_from_variable(PARAMETERS) {
  GATHER(to, DEVICE_WORD);
}

KERNEL void gather_from_constant(PARAMETERS) {
  GATHER(to, CONSTANT_WORD);
}

// Kernels that were written for dependent launch. In an ordinary launch both instructions do
// nothing, so all three are right wherever they stand.
#if __CUDA_ARCH__ >= 900
FUNCTION void release_next() { asm volatile("griddepcontrol.launch_dependents;" ::: "memory"); }
FUNCTION void wait_for_last() { asm volatile("griddepcontrol.wait;" ::: "memory"); }

KERNEL void release_wait_gather(PARAMETERS) {
  release_next();
  wait_for_last();
  GATHER(to, FROM);
}

KERNEL void release_slow_gather(PARAMETERS) {
  release_next();
  value += linger(value, delay);
  GATHER(to, FROM);
}

KERNEL void gather_wait(PARAMETERS) {
  GATHER(to, FROM);
  wait_for_last();
}
#endif
