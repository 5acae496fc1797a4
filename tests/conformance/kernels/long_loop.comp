#version 450
layout(local_size_x = 1) in;
layout(binding = 0) buffer Words { uint rounds; uint word; };

void main() {
  for (uint round = 0; round < rounds; ++round) word = word * 5 + round;
}
