// The twins of the kernels in kernels.jl, as they would be written in CUDA C++.

extern "C" __global__ void saxpy(float* y, float a, const float* x, int count) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < count) y[i] = a * x[i] + y[i];
}

extern "C" __global__ void stencil(float* out, const float* u, int n) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x, j = blockIdx.y * blockDim.y + threadIdx.y;
  if (i < 1 || j < 1 || i >= n - 1 || j >= n - 1) return;
  const int at = i + j * n;
  out[at] = u[at] + 0.1f * (u[at - 1] + u[at + 1] + u[at - n] + u[at + n] - 4 * u[at]);
}

constexpr int kBodiesInTile = 256;

extern "C" __global__ void nbody(float4* forces, const float4* bodies, int count) {
  __shared__ float4 tile[kBodiesInTile];
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  const float4 own = bodies[i];
  float x = 0, y = 0, z = 0;
  for (int start = 0; start < count; start += kBodiesInTile) {
    tile[threadIdx.x] = bodies[start + threadIdx.x];
    __syncthreads();
    for (int k = 0; k < kBodiesInTile; ++k) {
      const float4 other = tile[k];
      const float dx = other.x - own.x, dy = other.y - own.y, dz = other.z - own.z;
      const float inverse = rsqrtf(dx * dx + (dy * dy + (dz * dz + 0.01f)));
      const float pull = other.w * inverse * inverse * inverse;
      x += dx * pull, y += dy * pull, z += dz * pull;
    }
    __syncthreads();
  }
  forces[i] = make_float4(x, y, z, 0);
}

constexpr int kTile = 16;

extern "C" __global__ void matmul(float* c, const float* a, const float* b, int n) {
  __shared__ float left[kTile][kTile], right[kTile][kTile];
  const int x = threadIdx.x, y = threadIdx.y;
  const int i = blockIdx.x * kTile + x, j = blockIdx.y * kTile + y;
  float total = 0;
  for (int start = 0; start < n; start += kTile) {
    left[y][x] = a[i + (start + y) * n];
    right[y][x] = b[start + x + j * n];
    __syncthreads();
    for (int k = 0; k < kTile; ++k) total += left[k][x] * right[y][k];
    __syncthreads();
  }
  c[i + j * n] = total;
}
