#version 450
layout(local_size_x = 1) in;
layout(constant_id = 7) const uint scale = 2;
layout(set = 2, binding = 1) buffer Result { uint result[]; };
layout(set = 0, binding = 5) uniform Settings { uvec4 settings; };
layout(set = 0, binding = 3) readonly buffer Words { uint words[]; };

void main() {
  result[0] = words[0] * scale + settings.w;
  result[1] = words.length();
}
