#include <keel/kernel.h>

static void greet(uint count, KEEL_SERVICES) { printf("%u greetings, 100%%\n", count); }

kernel void print_values(int whole, float real, ulong wide, KEEL_SERVICES) {
  int once = 1;
  printf("plain\n");
  printf("%d %5u|%-4x|%c %.2f %e %lu %hhd\n", whole, 7u, 255, 'k', real, real, wide, 300);
  printf("%d %s\n", once++);
  greet(once, keel_services);
}

kernel void print_ids(KEEL_SERVICES) { printf("item %u\n", (uint)get_global_id(0)); }

kernel void store_below(global uint* out, uint limit, KEEL_SERVICES) {
  const uint index = get_global_id(0);
  if (!assert(index < limit)) return;
  out[index] = index;
}

kernel void count_below(global uint* counter, uint limit, KEEL_SERVICES) {
  if (assert(*counter < limit)) ++*counter;
}

kernel void ask_host(global ulong* out, uint calls, KEEL_SERVICES) {
  ulong value = get_global_id(0);
  for (uint call = 0; call < calls; ++call) value = keel_call_host(7, value, call, 1ul << 40);
  out[get_global_id(0)] = value;
}

kernel void write_grid(global uint* grid, uint x, uint y, uint z) {
  grid[1] = x;
  grid[2] = y;
  grid[3] = z;
}
