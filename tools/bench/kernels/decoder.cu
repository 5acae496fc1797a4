// The kernels of a small decoder, as an application would write them. decoder.cl and decoder.glsl
// are their twins for the other drivers.

__device__ float warp_sum(float sum) {
  for (int distance = 16; distance; distance /= 2) sum += __shfl_xor_sync(~0u, sum, distance);
  return sum;
}

// y = weights * x. Each workgroup does four rows of n numbers.
extern "C" __global__ void gemv(const float4* __restrict__ weights, const float4* __restrict__ x, float* __restrict__ y, int n) {
  const int row = blockIdx.x * 4 + threadIdx.x / 32;
  float sum = 0;
  for (int i = threadIdx.x % 32; i < n / 4; i += 32) {
    const float4 a = weights[row * (n / 4) + i], b = x[i];
    sum += a.x * b.x + a.y * b.y + a.z * b.z + a.w * b.w;
  }
  sum = warp_sum(sum);
  if (threadIdx.x % 32 == 0) y[row] = sum;
}

// Divides by the root mean square, in one workgroup.
extern "C" __global__ void normalise(const float* __restrict__ x, float* __restrict__ y, int n) {
  __shared__ float parts[8];
  float sum = 0;
  for (int i = threadIdx.x; i < n; i += 256) sum += x[i] * x[i];
  sum = warp_sum(sum);
  if (threadIdx.x % 32 == 0) parts[threadIdx.x / 32] = sum;
  __syncthreads();
  sum = 0;
  for (const float part : parts) sum += part;
  for (int i = threadIdx.x; i < n; i += 256) y[i] = x[i] * rsqrtf(sum / n + 1e-5f);
}

// Stands for a position encoding.
extern "C" __global__ void turn(float* x, int position) {
  const int i = blockIdx.x * 256 + threadIdx.x;
  x[i] *= cosf(position * 1e-3f + i);
}

extern "C" __global__ void squash(float* x, int n) {
  const int i = blockIdx.x * 256 + threadIdx.x;
  if (i < n) x[i] = tanhf(x[i]);
}

extern "C" __global__ void add(const float* __restrict__ x, float* __restrict__ y, int n) {
  const int i = blockIdx.x * 256 + threadIdx.x;
  if (i < n) y[i] += x[i];
}
