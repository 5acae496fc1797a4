// The twins of decoder.cu. They sum through local memory, since not every device has subgroups.

// Gives the first work-item of every 32 their sum.
static float sum_of_32(local float* sums, float own) {
  const uint id = get_local_id(0);
  sums[id] = own;
  barrier(CLK_LOCAL_MEM_FENCE);
  if (id % 32 == 0)
    for (uint lane = 1; lane < 32; ++lane) own += sums[id + lane];
  return own;
}

kernel void gemv(global const float4* restrict weights, global const float4* restrict x, global float* restrict y, uint n) {
  local float sums[128];
  const uint row = get_global_id(0) / 32, lane = get_local_id(0) % 32;
  float sum = 0;
  for (uint i = lane; i < n / 4; i += 32) sum += dot(weights[row * (n / 4) + i], x[i]);
  sum = sum_of_32(sums, sum);
  if (lane == 0) y[row] = sum;
}

kernel void normalise(global const float* restrict x, global float* restrict y, uint n) {
  local float sums[256], parts[8];
  const uint id = get_local_id(0);
  float sum = 0;
  for (uint i = id; i < n; i += 256) sum += x[i] * x[i];
  sum = sum_of_32(sums, sum);
  if (id % 32 == 0) parts[id / 32] = sum;
  barrier(CLK_LOCAL_MEM_FENCE);
  sum = 0;
  for (uint part = 0; part < 8; ++part) sum += parts[part];
  for (uint i = id; i < n; i += 256) y[i] = x[i] * rsqrt(sum / n + 1e-5f);
}

kernel void turn(global float* x, uint position) {
  const uint i = get_global_id(0);
  x[i] *= cos(position * 1e-3f + i);
}

kernel void squash(global float* x, uint n) {
  const uint i = get_global_id(0);
  if (i < n) x[i] = tanh(x[i]);
}

kernel void add(global const float* restrict x, global float* restrict y, uint n) {
  const uint i = get_global_id(0);
  if (i < n) y[i] += x[i];
}
