// The kernels of modelled_queue.h. Those that take `count` work on that many words at most, one
// for each work-item of a grid of any shape.
#include <keel/kernel.h>

static uint item(void) {
  return (get_global_id(2) * get_global_size(1) + get_global_id(1)) * get_global_size(0) + get_global_id(0);
}

kernel void stir_items(global uint* words, uint value, uint count) {
  const uint i = item();
  if (i < count) words[i] = words[i] * 3 + value;
}

kernel void mix_reversed(global uint* to, global const uint* restrict from, uint value, uint count) {
  const uint i = item();
  if (i < count) to[i] = to[i] * 5 + from[count - 1 - i] + value;
}

kernel void stir_and_assert(global uint* words, uint value, uint count, KEEL_SERVICES) {
  const uint i = item();
  if (i < count && assert(value % 2 == 1)) words[i] = words[i] * 3 + value;
}

// Whether it prints depends on the data, so that the same launch prints only now and then.
kernel void stir_and_print(global uint* words, uint value, uint count, KEEL_SERVICES) {
  const uint i = item();
  if (i >= count) return;
  const uint word = words[i];
  if (i == 0 && word % 7 == 0) printf("%u\n", word);
  words[i] = word * 3 + value;
}

kernel void choose_grid(global uint* grid, global const uint* words) {
  grid[0] = words[0] % 5;
  grid[1] = 1 + words[0] / 5 % 2;
  grid[2] = words[0] / 10 % 3;
}

// These two go wrong when the count reaches zero, although their arguments never change.
kernel void count_down_and_assert(global uint* counter, KEEL_SERVICES) {
  const uint left = --counter[0];
  (void)assert(left != 0);
}

kernel void count_down_to_grid(global uint* grid, global uint* counter, uint axis, uint last_extent) {
  grid[0] = grid[1] = grid[2] = 1;
  if (--counter[0] == 0) grid[axis] = last_extent;
}
