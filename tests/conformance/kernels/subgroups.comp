#version 450
#extension GL_KHR_shader_subgroup_basic : require
layout(local_size_x = 128) in;
layout(binding = 0) buffer Out { uint size; uint count; };

void main() {
  if (gl_LocalInvocationIndex != 0) return;
  size = gl_SubgroupSize;
  count = gl_NumSubgroups;
}
