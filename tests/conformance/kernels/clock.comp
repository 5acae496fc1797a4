#version 450
#extension GL_ARB_shader_clock : require
layout(local_size_x = 1) in;
layout(binding = 0) buffer Out { uvec2 time; };

void main() { time = clock2x32ARB(); }
