#version 450
layout(local_size_x = 8) in;
layout(binding = 0) buffer Values { dvec4 values[]; };

void main() {
  const dvec4 x = values[gl_LocalInvocationID.x];
  values[gl_LocalInvocationID.x] =
      dvec4(trunc(x.x), roundEven(x.yy).y, double(int(x.z)), trunc(-x.www).z);
}
