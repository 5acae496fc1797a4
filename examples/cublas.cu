// Keeps the device waiting until the host opens the gate, or for some seconds at most.
extern "C" __global__ void hold(volatile int* gate) {
  for (const long long start = clock64(); gate[0] == 0;) {
    if (clock64() - start > 10000000000) {
      gate[1] = 1;
      return;
    }
  }
}

// Small whole numbers, so that the product is exact.
extern "C" __global__ void generate(float* a, float* b, int seed) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  a[i] = (i + seed) % 7 - 3;
  b[i] = (i + seed) % 5 - 2;
}

extern "C" __global__ void activate(float* c, float bias) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  c[i] = fmaxf(c[i] + bias, 0);
}
