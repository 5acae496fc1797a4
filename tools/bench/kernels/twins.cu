// The kernels of portable.cl, for nvcc.

extern "C" __global__ void saxpy(const float* x, float* y, float a, unsigned count) {
  const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < count) y[i] += a * x[i];
}

extern "C" __global__ void __launch_bounds__(1024) matmul(const float* a, const float* b, float* c, unsigned size) {
  __shared__ float tile_a[32][32], tile_b[32][32];
  const unsigned x = threadIdx.x, y = threadIdx.y, column = blockIdx.x * 32 + x, row = blockIdx.y * 32 + y;
  float sum = 0;
  for (unsigned start = 0; start < size; start += 32) {
    tile_a[y][x] = a[row * size + start + x];
    tile_b[y][x] = b[(start + y) * size + column];
    __syncthreads();
    for (unsigned k = 0; k < 32; ++k) sum += tile_a[y][k] * tile_b[k][x];
    __syncthreads();
  }
  c[row * size + column] = sum;
}
