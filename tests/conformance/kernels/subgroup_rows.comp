#version 450
#extension GL_KHR_shader_subgroup_arithmetic : require
// The constants are those of a shader that Keel made from OpenCL C.
layout(local_size_x_id = 0, local_size_y_id = 1, local_size_z_id = 2) in;
layout(constant_id = 3) const uint keel_local_words = 1u;
layout(constant_id = 4) const bool keel_fma_is_fused = false;
layout(binding = 0) buffer Out { uint words[]; };

void main() {
  const uvec3 all = gl_WorkGroupSize * gl_NumWorkGroups;
  const uvec3 me = gl_GlobalInvocationID;
  const uint at = 4 * ((me.z * all.y + me.y) * all.x + me.x);
  words[at] = (gl_LocalInvocationID.z * 100 + gl_LocalInvocationID.y) * 100 + gl_LocalInvocationID.x;
  words[at + 1] = gl_SubgroupID * gl_SubgroupSize + gl_SubgroupInvocationID;
  words[at + 2] = subgroupAdd(1u);
  words[at + 3] = uint(keel_fma_is_fused);
}
