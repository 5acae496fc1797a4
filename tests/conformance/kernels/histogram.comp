#version 450
layout(local_size_x = 64, local_size_x_id = 0) in;
layout(binding = 0) readonly buffer Words { uint words[]; };
layout(binding = 1) buffer Bins { uint bins[]; };
layout(push_constant) uniform Values { uint count; };

void main() {
  uint i = gl_GlobalInvocationID.x;
  if (i < count) atomicAdd(bins[words[i] % 64], 1);
}
