// For measuring what an assert and an indirect grid add to a launch. Compiled by Keel.
#include <keel/kernel.h>

// Each workgroup has a word. A word that is odd stays odd.
kernel void plain(global uint* words, uint value) {
  const uint group = get_group_id(0);
  if (get_local_id(0) == 0) words[group] = words[group] * 3 + 2 * value;
}

kernel void checked(global uint* words, uint value, KEEL_SERVICES) {
  const uint group = get_group_id(0);
  if (get_local_id(0) == 0 && assert(words[group] % 2 == 1)) words[group] = words[group] * 3 + 2 * value;
}

kernel void set_grid(global uint* grid, uint groups) { grid[0] = groups; }
