// Kernels as a user of HIP writes them. hip_test.cc compiles them with HIP's own compiler, hipRTC.
// What <cassert> gives a kernel. hipRTC has no C headers.
#define assert(test) ((test) ? void() : __assert_fail(#test, __FILE__, __LINE__, __func__))

namespace cg = cooperative_groups;

struct Mixed {
  char tag;
  double weight;
  short counts[3];
};

extern "C" {

__global__ void saxpy(float* y, const float* x, float a, unsigned count) {
  const unsigned index = blockIdx.x * blockDim.x + threadIdx.x;
  if (index < count) y[index] += a * x[index];
}

// Has a value of odd layout, all three dimensions, and both kinds of local memory.
__global__ void mirror(float* out, char offset, Mixed mixed) {
  __shared__ float fixed[5];
  extern __shared__ float rest[];
  const unsigned size = blockDim.x * blockDim.y * blockDim.z;
  const unsigned item = (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
  const unsigned group = (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
  if (item < 5) fixed[item] = mixed.weight * item;
  rest[item] = item + offset;
  __syncthreads();
  out[group * size + item] = rest[size - 1 - item] + fixed[item % 5] + mixed.counts[2];
}

__device__ __noinline__ unsigned fibonacci(unsigned n) {
  return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);
}

__global__ void recurse(float* out, unsigned n) { out[threadIdx.x] = fibonacci(n); }

__global__ void report(float* out, unsigned limit) {
  const unsigned index = blockIdx.x * blockDim.x + threadIdx.x;
  assert(index < limit);
  if (index % 50 == 0) {
    out[index / 50] = printf("%3u: %s, %.2f, %lld, and a format that is too long for one call\n", index,
                             index ? "later" : "first", index / 4.0, -(1ll << 40));
  }
}

// Some are small, and come from a slab, and some come from the host one by one.
__global__ void allocate(unsigned** blocks) {
  const unsigned count = threadIdx.x % 8 == 0 ? 2000 : 1 + threadIdx.x % 2 * 20;
  unsigned* block = static_cast<unsigned*>(malloc(4 * count));
  block[0] = block[count - 1] = threadIdx.x;
  blocks[threadIdx.x] = block;
}

__global__ void release(unsigned** blocks, float* out) {
  out[threadIdx.x] = blocks[threadIdx.x][0];
  free(blocks[threadIdx.x]);
}

__global__ void rotate(float* words, unsigned times) {
  const cg::grid_group grid = cg::this_grid();
  for (; times > 0; --times) {
    const float next = words[(grid.thread_rank() + blockDim.x) % grid.size()];
    grid.sync();
    words[grid.thread_rank()] = next;
    grid.sync();
  }
}

__global__ void store_at(unsigned long long address) { *reinterpret_cast<float*>(address) = 1; }
}
