#version 450
#extension GL_EXT_shader_explicit_arithmetic_types_int64 : require
layout(local_size_x = 1) in;
layout(binding = 0) buffer Words { uint words[]; };

void main() {
  const uint at = 4 * gl_WorkGroupID.x;
  const int64_t count = int64_t(bitCount(words[at]) + bitCount(words[at + 1]));
  const int64_t other = int64_t(int(words[at + 2]));
  words[at] = uint(0l < count);
  words[at + 1] = uint(count <= 2l);
  words[at + 2] = uint(-1l < other);
  words[at + 3] = uint(other > 0x100000000l);
}
