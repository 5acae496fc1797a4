#version 450
layout(local_size_x_id = 0, local_size_y_id = 1, local_size_z_id = 2) in;
layout(binding = 0) buffer Result { uint result[]; };
layout(push_constant) uniform Values { uint width; uint height; };

void main() {
  uvec3 at = gl_GlobalInvocationID;
  result[(at.z * height + at.y) * width + at.x] = at.x | at.y << 10 | at.z << 20;
}
