#version 450
layout(local_size_x = 64, local_size_x_id = 0) in;
layout(binding = 0) buffer Words { uint words[]; };
layout(push_constant) uniform Values { uint value; uint count; };

void main() {
  uint i = gl_GlobalInvocationID.x;
  if (i < count) words[i] = words[i] * 3 + value;
}
