// The twins of decoder.cl. A macro picks one.
#version 450
layout(local_size_x_id = 0) in;
layout(push_constant) uniform Values { uint n; };

#if defined(GEMV)
layout(binding = 0) restrict readonly buffer Weights { vec4 weights[]; };
layout(binding = 1) restrict readonly buffer X { vec4 x[]; };
layout(binding = 2) restrict writeonly buffer Y { float y[]; };
#elif defined(NORMALISE) || defined(ADD)
layout(binding = 0) restrict readonly buffer X { float x[]; };
layout(binding = 1) restrict buffer Y { float y[]; };
#else
layout(binding = 0) buffer X { float x[]; };
#endif

#if defined(GEMV) || defined(NORMALISE)
shared float sums[256], parts[8];

// Gives the first invocation of every 32 their sum.
float sum_of_32(float own) {
  uint id = gl_LocalInvocationID.x;
  sums[id] = own;
  barrier();
  if (id % 32 == 0)
    for (uint lane = 1; lane < 32; ++lane) own += sums[id + lane];
  return own;
}
#endif

void main() {
  uint id = gl_GlobalInvocationID.x;
#if defined(GEMV)
  float sum = 0;
  for (uint i = id % 32; i < n / 4; i += 32) sum += dot(weights[id / 32 * (n / 4) + i], x[i]);
  sum = sum_of_32(sum);
  if (id % 32 == 0) y[id / 32] = sum;
#elif defined(NORMALISE)
  float sum = 0;
  for (uint i = id; i < n; i += 256) sum += x[i] * x[i];
  sum = sum_of_32(sum);
  if (id % 32 == 0) parts[id / 32] = sum;
  barrier();
  sum = 0;
  for (uint part = 0; part < 8; ++part) sum += parts[part];
  for (uint i = id; i < n; i += 256) y[i] = x[i] * inversesqrt(sum / n + 1e-5);
#elif defined(TURN)
  x[id] *= cos(n * 1e-3 + id);
#elif defined(SQUASH)
  if (id < n) x[id] = tanh(x[id]);
#else
  if (id < n) y[id] += x[id];
#endif
}
