// Runs before an indirect launch, as one work-item, since Vulkan does not check such a grid. It puts
// the grid after the guard's word, or zeros if the launch must not run. See keel/driver.h.
#version 450
#extension GL_EXT_buffer_reference : require

layout(local_size_x = 1) in;

layout(buffer_reference, std430, buffer_reference_align = 4) buffer Words { uint at[]; };

layout(push_constant) uniform Arguments {
  Words grid;
  Words guard;
  uint own;
  uint most_x;
  uint most_y;
  uint most_z;
};

void main() {
  const uvec3 wanted = uvec3(grid.at[0], grid.at[1], grid.at[2]);
  const bool is_called_off = guard.at[0] != 0;
  const bool is_too_large = any(greaterThan(wanted, uvec3(most_x, most_y, most_z)));
  if (is_too_large && !is_called_off) guard.at[0] = own;
  for (int axis = 0; axis < 3; ++axis) guard.at[1 + axis] = is_called_off || is_too_large ? 0 : wanted[axis];
}
