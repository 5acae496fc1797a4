// A small copy or fill of whole words. Between two dispatches, this takes half the time of Vulkan's
// own transfers, and it can have a guard. See keel/driver.h.
#version 450
#extension GL_EXT_buffer_reference : require
#extension GL_EXT_buffer_reference_uvec2 : require

layout(local_size_x = 128) in;

layout(buffer_reference, std430, buffer_reference_align = 4) buffer Words { uint at[]; };

layout(push_constant) uniform Arguments {
  uvec4 pattern;
  Words target;
  uvec2 source;  // An address, or zeros for a fill.
  uvec2 guard;   // An address, or zeros.
  uint count;
};

void main() {
  const uint index = gl_GlobalInvocationID.x;
  if (index >= count || (guard != uvec2(0) && Words(guard).at[0] != 0)) return;
  target.at[index] = source != uvec2(0) ? Words(source).at[index] : pattern[index % 4];
}
