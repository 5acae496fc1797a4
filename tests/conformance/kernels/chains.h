// Kernels for long chains in which each launch needs the results of earlier ones. This is both
// OpenCL C, through chains.cl, and CUDA C++, through chains.cu.
//
// Most of them compute the same thing, `gather`, each in a way that is hard on ordering or on a
// cache. The result is the same for any grid. `count` is a power of two, and `to` is not `from`.

#define MOST_WORDS 2048
#define PARAMETERS \
  GLOBAL uint *RESTRICT to, GLOBAL const uint *RESTRICT from, uint value, uint count, uint delay

// Each word gets a far one and the last one, which other workgroups will have written.
#define GATHERED(i, read) (read((i * 389 + value) & (count - 1)) + read(count - 1) + value)
#define FOR_EACH_WORD(i) for (uint i = first_word(count); i < count; i += ITEMS)
// All reads come before all writes, or the kernel would not start early on CUDA.
#define GATHER_EACH(for_each, to, read)               \
  uint gathered[MOST_WORDS / 32], taken = 0, put = 0; \
  for_each(i) gathered[taken++] = GATHERED(i, read);  \
  for_each(i) to[i] = to[i] * 3 + gathered[put++]
#define GATHER(to, read) GATHER_EACH(FOR_EACH_WORD, to, read)
#define FROM(index) from[index]

// The words are spread over the whole grid, starting from its end. `count` if this item has none.
FUNCTION uint first_word(uint count) {
  const uint item = ITEMS - 1 - ITEM, spacing = ITEMS > count ? ITEMS / count : 1;
  return item % spacing == 0 ? item / spacing : count;
}

// Takes time, which differs between workgroups. It gives zero, but no compiler can know that.
FUNCTION uint linger(uint value, uint delay) {
  uint bits = value | 1;
  for (uint round = delay >> (GROUPS - 1 - GROUP) % 3; round > 0; --round) {
    bits ^= bits << 13;
    bits ^= bits >> 17;
    bits ^= bits << 5;
  }
  return bits == 0;
}

// Reads at once.
KERNEL void gather(PARAMETERS) { GATHER(to, FROM); }

// Reads and writes in turn.
KERNEL void gather_in_turns(PARAMETERS) { FOR_EACH_WORD(i) to[i] = to[i] * 3 + GATHERED(i, FROM); }

NOINLINE uint fetch(GLOBAL const uint* RESTRICT from, uint index) { return from[index]; }
#define FETCH(index) fetch(from, index)

KERNEL void gather_in_call(PARAMETERS) { GATHER(to, FETCH); }

// Reads late and writes late.
KERNEL void slow_gather(PARAMETERS) {
  if (first_word(count) >= count) return;
  value += linger(value, delay);
  GATHER(to, FROM);
}

#define FOR_EACH_32ND_WORD(i) for (uint i = item; i < count; i += 32)

// All items return at once, except for the second half of the last workgroup.
KERNEL void gather_in_last_items(PARAMETERS) {
  const uint item = ITEMS - 1 - ITEM;
  if (item >= 32) return;
  value += linger(value, delay);
  GATHER_EACH(FOR_EACH_32ND_WORD, to, FROM);
}

#define STAGED(index) staged[index]

KERNEL void gather_through_local(PARAMETERS) {
  LOCAL uint staged[MOST_WORDS];
  for (uint i = ITEM % 64; i < count; i += 64) staged[i] = from[i];
  BARRIER;
  GATHER(to, STAGED);
}

// Writes at once, and reads nothing.
KERNEL void overwrite(PARAMETERS) { FOR_EACH_WORD(i) to[i] = value + i; }

// Touches no memory, and yet the launch after it must wait for the one before it.
KERNEL void nothing(PARAMETERS) {}
