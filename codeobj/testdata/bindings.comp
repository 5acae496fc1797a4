#version 460
#extension GL_EXT_buffer_reference : require
layout(local_size_x = 32, local_size_x_id = 7, local_size_y = 2) in;
layout(constant_id = 3) const int kRows = 5;
layout(constant_id = 1) const bool kWide = true;
layout(constant_id = 2) const double kScale = 0.5;

layout(buffer_reference) buffer Floats { float values[]; };
layout(set = 1, binding = 0) buffer Result { uint count; vec4 values[]; } result;
layout(set = 0, binding = 4) uniform Settings { mat4 transform; } settings;
layout(set = 0, binding = 2) readonly buffer AsFloats { float floats[]; };
layout(set = 0, binding = 2) readonly buffer AsIntegers { int integers[]; };
layout(set = 0, binding = 3) buffer Unused { float unused[]; };
layout(set = 2, binding = 0, r32f) uniform readonly image2D picture;
layout(set = 2, binding = 1) buffer Many { float value; } many[2];
layout(push_constant) uniform Push {
  float scale;
  Floats source;
  vec3 direction;
  layout(row_major) mat2x3 turn;
  uint limits[3];
} push;

shared float tile[kRows * gl_WorkGroupSize.x + (kWide ? 4 : 0)];
shared float idle[1000];

float through_call() { return floats[0] + integers[1] + many[1].value; }

void main() {
  tile[gl_LocalInvocationIndex] = push.source.values[0] * push.scale * float(kScale);
  result.values[result.count] = settings.transform * imageLoad(picture, ivec2(0)) * tile[0] * through_call();
}
