#version 450
#extension GL_EXT_shader_explicit_arithmetic_types_int64 : require
layout(local_size_x = 1) in;

struct Mixed {
  uint first;
  uint64_t wide;
  float real;
  uint list[3];
};

layout(binding = 0) buffer Result { uint result[]; };
layout(push_constant) uniform Values { uint lead; Mixed mixed; uint tail; };

void main() {
  result[0] = lead;
  result[1] = mixed.first;
  result[2] = uint(mixed.wide);
  result[3] = uint(mixed.wide >> 32);
  result[4] = floatBitsToUint(mixed.real);
  for (int i = 0; i < 3; ++i) result[5 + i] = mixed.list[i];
  result[8] = tail;
}
