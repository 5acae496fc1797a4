// For nvcc, and for Clang as CUDA or HIP without any toolkit.
#ifndef __global__
#define __global__ __attribute__((global))
#define __device__ __attribute__((device))
#define __constant__ __attribute__((constant))
#define __shared__ __attribute__((shared))
struct dim3 { unsigned x, y, z; };
extern "C" int hipLaunchKernel(const void*, dim3, dim3, void**, unsigned long, void*);
#endif

struct Record { char tag; double weight; int counts[3]; };
struct Large { char bytes[5000]; };

__device__ int counter;
__constant__ float table[16];

extern "C" __global__ void __attribute__((launch_bounds(256)))
mixed(char small, float* out, Record record, double real, int* indices) {
  __shared__ volatile float tile[100];
  volatile float spilled[50];
  tile[indices[0]] = small;
  spilled[indices[1]] = real;
  out[counter++] = tile[indices[2]] + spilled[indices[3]] + record.weight + table[small];
}

namespace shapes {
template <typename T>
__global__ void fill(T* out, T value) { *out = value; }
template __global__ void fill(short*, short);
}  // namespace shapes

#ifdef __NVCC__
extern "C" __global__ void large(Large data, int* out) { *out = data.bytes[*out]; }
#endif
