// The twins of kernels.cl. A macro picks one.
#version 450
layout(local_size_x_id = 0) in;
layout(push_constant) uniform Values { uint p; uint q; };

#ifdef FACTOR
layout(binding = 0) buffer A { uint a[]; };
layout(binding = 1) buffer B { uint b[]; };
#else
layout(binding = 0) readonly buffer A { float a[]; };
layout(binding = 1) buffer B { float b[]; };
#endif

void main() {
  uint i = gl_GlobalInvocationID.x;
#if defined(FACTOR)
  if (i == 0) a[q] = a[q] * FACTOR + b[q] + p;
#elif defined(SAXPY)
  if (i < q) b[i] += uintBitsToFloat(p) * a[i];
#else
  uint x = i % q, y = i / q;
  if (x == 0 || y == 0 || x >= q - 1 || y >= q - 1) return;
  b[i] = a[i] + uintBitsToFloat(p) * (a[i - 1] + a[i + 1] + a[i - q] + a[i + q] - 4 * a[i]);
#endif
}
