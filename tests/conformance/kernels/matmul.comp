#version 450
layout(local_size_x = 8, local_size_y = 8) in;
layout(binding = 0) readonly buffer A { float a[]; };
layout(binding = 1) readonly buffer B { float b[]; };
layout(binding = 2) buffer C { float c[]; };
layout(push_constant) uniform Values { uint size; };
shared float tile_a[8][8], tile_b[8][8];

void main() {
  uint x = gl_LocalInvocationID.x, y = gl_LocalInvocationID.y;
  uint column = gl_GlobalInvocationID.x, row = gl_GlobalInvocationID.y;
  float sum = 0;
  for (uint start = 0; start < size; start += 8) {
    tile_a[y][x] = row < size && start + x < size ? a[row * size + start + x] : 0;
    tile_b[y][x] = column < size && start + y < size ? b[(start + y) * size + column] : 0;
    barrier();
    for (uint k = 0; k < 8; ++k) sum += tile_a[y][k] * tile_b[k][x];
    barrier();
  }
  if (row < size && column < size) c[row * size + column] = sum;
}
