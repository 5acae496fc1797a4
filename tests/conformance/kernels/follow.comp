#version 450
#extension GL_EXT_buffer_reference : require
layout(local_size_x = 64, local_size_x_id = 0) in;
layout(buffer_reference, buffer_reference_align = 4) buffer Words { uint at[]; };
layout(buffer_reference, buffer_reference_align = 8) buffer Table { Words source; };
layout(push_constant) uniform Values { Words result; Table table; uint count; };

void main() {
  uint i = gl_GlobalInvocationID.x;
  if (i < count) result.at[i] = table.source.at[i];
}
