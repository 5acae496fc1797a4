#version 450
// More push constants than any device has, and bindings that leave gaps.
layout(local_size_x = 250) in;
layout(set = 0, binding = 0) buffer Out { uint sums[]; };
layout(set = 0, binding = 2) uniform Added { uint added; };
layout(set = 1, binding = 1) buffer Factors { uint factors[]; };
layout(push_constant) uniform Values { uint words[250]; uint last; };

void main() {
  const uint me = gl_LocalInvocationID.x;
  sums[me] = words[me] * factors[me] + added + last;
}
