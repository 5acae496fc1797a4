#version 450
layout(local_size_x = 64, local_size_x_id = 0) in;
layout(binding = 0) buffer Result { uint result[]; };
layout(binding = 1) readonly buffer A { uint a[]; };
layout(binding = 2) readonly buffer B { uint b[]; };
layout(push_constant) uniform Values { uint count; };

void main() {
  uint i = gl_GlobalInvocationID.x;
  if (i < count) result[i] = a[i] * 5 ^ b[i];
}
