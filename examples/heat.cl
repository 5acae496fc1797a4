// One explicit step for the rows first, first + stride and so on. The outer columns stay as they are.
kernel void heat(global const float* now, global float* next, uint width, uint first, uint stride) {
  const uint x = get_global_id(0) + 1;
  const uint at = (first + get_global_id(1) * stride) * width + x;
  if (x + 1 < width)
    next[at] = 0.2f * (now[at] + now[at - 1] + now[at + 1] + now[at - width] + now[at + width]);
}
