// Buffers come before values, so that one argument list also fits the GLSL twins.

kernel void saxpy(global const float* x, global float* y, float a, uint count) {
  const uint i = get_global_id(0);
  if (i < count) y[i] = a * x[i] + y[i];
}

kernel void index_fill(global uint* out, uint width, uint height) {
  const uint x = get_global_id(0), y = get_global_id(1), z = get_global_id(2);
  out[(z * height + y) * width + x] = x | y << 10 | z << 20;
}

kernel __attribute__((reqd_work_group_size(64, 1, 1))) void reduce(global const uint* in, global uint* sums, uint count) {
  local uint partial[64];
  const uint i = get_global_id(0), lane = get_local_id(0);
  partial[lane] = i < count ? in[i] : 0;
  for (uint step = 32; step > 0; step /= 2) {
    barrier(CLK_LOCAL_MEM_FENCE);
    if (lane < step) partial[lane] += partial[lane + step];
  }
  if (lane == 0) sums[get_group_id(0)] = partial[0];
}

kernel __attribute__((reqd_work_group_size(8, 8, 1))) void matmul(global const float* a, global const float* b,
                                                                  global float* c, uint size) {
  local float tile_a[8][8], tile_b[8][8];
  const uint x = get_local_id(0), y = get_local_id(1), column = get_global_id(0), row = get_global_id(1);
  float sum = 0;
  for (uint start = 0; start < size; start += 8) {
    tile_a[y][x] = row < size && start + x < size ? a[row * size + start + x] : 0;
    tile_b[y][x] = column < size && start + y < size ? b[(start + y) * size + column] : 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint k = 0; k < 8; ++k) sum += tile_a[y][k] * tile_b[k][x];
    barrier(CLK_LOCAL_MEM_FENCE);
  }
  if (row < size && column < size) c[row * size + column] = sum;
}

kernel void histogram(global const uint* in, global uint* bins, uint count) {
  const uint i = get_global_id(0);
  if (i < count) atomic_inc(&bins[in[i] % 64]);
}

typedef struct {
  uint first;
  ulong wide;
  float real;
  uint list[3];
} Mixed;

kernel void by_value(global uint* out, uint lead, Mixed mixed, uint tail) {
  out[0] = lead;
  out[1] = mixed.first;
  out[2] = (uint)mixed.wide;
  out[3] = (uint)(mixed.wide >> 32);
  out[4] = as_uint(mixed.real);
  for (int i = 0; i < 3; ++i) out[5 + i] = mixed.list[i];
  out[8] = tail;
}

// The order of any two of these shows in the result.
kernel void stir(global uint* words, uint value, uint count) {
  const uint i = get_global_id(0);
  if (i < count) words[i] = words[i] * 3 + value;
}

kernel void combine(global uint* out, global const uint* a, global const uint* b, uint count) {
  const uint i = get_global_id(0);
  if (i < count) out[i] = a[i] * 5 ^ b[i];
}

// `table` holds the address of the source.
kernel void follow(global uint* out, global const ulong* table, uint count) {
  const uint i = get_global_id(0);
  if (i < count) out[i] = ((global const uint*)table[0])[i];
}

// Says that it runs, and then waits for the host's answer, but not for ever.
kernel void handshake(volatile global uint* words, uint patience) {
  words[0] = 1;
  for (uint i = 0; i < patience && words[1] == 0; ++i) {
#ifdef __AMDGCN__
    __builtin_amdgcn_s_sleep(1);
#endif
  }
  words[2] = words[1];
}

#define REVERSE(words, scratch)                           \
  (scratch)[get_local_id(0)] = (words)[get_global_id(0)]; \
  barrier(CLK_LOCAL_MEM_FENCE);                           \
  (words)[get_global_id(0)] = (scratch)[get_local_size(0) - 1 - get_local_id(0)]

#if !defined(NATIVE) || defined(__AMDGCN__)
kernel void reverse_in_argument(global uint* words, local uint* unused, local uint* scratch) {
  unused[0] = 7;
  REVERSE(words, scratch);
}
#endif

// What OpenCL C 1.2 lacks.
#ifdef NATIVE
__attribute__((visibility("protected"))) global uint table[4] = {3, 1, 4, 1};

kernel void add_table(global uint* words) { words[get_global_id(0)] += table[get_global_id(0) % 4]++; }

#ifdef __NVPTX__
__asm__(".extern .shared .align 16 .b8 dynamic[];");
#endif

// Uses the dynamic local memory from word `start` on.
kernel void reverse_in_dynamic(global uint* words, uint start) {
#ifdef __NVPTX__
  ulong base;
  __asm__("mov.u64 %0, dynamic;" : "=l"(base));
#else
  const uint base = __builtin_amdgcn_groupstaticsize();
#endif
  REVERSE(words, (local uint*)base + start);
}
#endif

#ifdef CLUSTERS
kernel void cluster_ranks(global uint* out) {
  uint rank;
  __asm__("mov.u32 %0, %%cluster_ctarank;" : "=r"(rank));
  out[get_group_id(0)] = rank;
}
#endif
