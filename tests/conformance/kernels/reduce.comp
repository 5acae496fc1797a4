#version 450
layout(local_size_x = 64) in;
layout(binding = 0) readonly buffer Words { uint words[]; };
layout(binding = 1) buffer Sums { uint sums[]; };
layout(push_constant) uniform Values { uint count; };
shared uint partial[64];

void main() {
  uint i = gl_GlobalInvocationID.x, lane = gl_LocalInvocationID.x;
  partial[lane] = i < count ? words[i] : 0;
  for (uint step = 32; step > 0; step /= 2) {
    barrier();
    if (lane < step) partial[lane] += partial[lane + step];
  }
  if (lane == 0) sums[gl_WorkGroupID.x] = partial[0];
}
