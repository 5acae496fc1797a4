#define LOCAL_ID __builtin_amdgcn_workitem_id_x()
#define GLOBAL_ID \
  (__builtin_amdgcn_workgroup_id_x() * __builtin_amdgcn_workgroup_size_x() + LOCAL_ID)

__attribute__((visibility("protected"))) global uint table[4] = {3, 1, 4, 1};

kernel void set(global uint* to, uint value) { to[GLOBAL_ID] = value; }

// The order of two of these shows in the result.
kernel void mix(global uint* words, uint value) { words[GLOBAL_ID] = words[GLOBAL_ID] * 3 + value; }

kernel void add(global uint* to, global const uint* a, global const uint* b) {
  to[GLOBAL_ID] = a[GLOBAL_ID] + b[GLOBAL_ID];
}

kernel void read_table(global uint* to) { to[GLOBAL_ID] = table[GLOBAL_ID % 4]; }

typedef struct {
  uint words[500];
} Large;

kernel void add_ends(global uint* total, Large large) { *total += large.words[0] + large.words[499]; }

// Runs until the host writes the flag.
kernel void hold(global uint* flag) {
  while (__atomic_load_n(flag, __ATOMIC_RELAXED) == 0) __builtin_amdgcn_s_sleep(1);
}

kernel void trap(void) { __builtin_trap(); }

kernel void use_scratch(global uint* to, uint index) {
  volatile uint words[4096];
  words[index + LOCAL_ID] = LOCAL_ID + 5;
  to[GLOBAL_ID] = words[index + LOCAL_ID];
}

static __attribute__((noinline)) uint descend(uint depth) {
  volatile uint frame[16];
  frame[depth % 16] = depth;
  return depth == 0 ? 0 : descend(depth - 1) + frame[depth % 16];
}

// OpenCL C rules recursion out, so only the pointer makes the compiler ask for a dynamic stack.
#pragma OPENCL EXTENSION __cl_clang_function_pointers : enable
kernel void recurse(global uint* to, uint depth) {
  uint (*volatile function)(uint) = descend;
  to[GLOBAL_ID] = function(depth);
}

// Writes where each kind of local memory starts, and then a value that went through all three.
kernel void locals(global uint* to, local uchar* bytes, local ulong2* vectors) {
  local volatile uint fixed[5];
  fixed[to[0]] = 7;
  bytes[2] = fixed[4];
  vectors[1].y = ((local volatile uchar*)bytes)[2];
  to[0] = (uint)bytes;
  to[1] = (uint)vectors;
  to[2] = ((local volatile ulong*)vectors)[3];
}

#ifdef HIDDEN_BLOCK
// Copies the hidden arguments of code object v5 and later.
kernel void hidden(global uint* to) {
  constant uint* block = __builtin_amdgcn_implicitarg_ptr();
  for (uint word = 0; word < 17; ++word) to[word] = block[word];
}
#endif

// The addresses among the hidden arguments. The compiler tells which one a kernel takes.
#define HIDDEN_ADDRESS(index) (((constant ulong*)__builtin_amdgcn_implicitarg_ptr())[index])
#ifdef HIDDEN_BLOCK
#define HOSTCALL_BUFFER HIDDEN_ADDRESS(10)
#define GRID_STATE HIDDEN_ADDRESS(11)
#define DEFAULT_QUEUE HIDDEN_ADDRESS(13)
#else
#define HOSTCALL_BUFFER HIDDEN_ADDRESS(3)
#define GRID_STATE HIDDEN_ADDRESS(6)
#define DEFAULT_QUEUE HIDDEN_ADDRESS(4)
#endif

kernel void launch_another(global ulong* to) { *to = *(global ulong*)DEFAULT_QUEUE; }

// One work-item makes one call, in the buffer's first packet. The words are the service and the
// request, and become the answer. The tests beside HIP have the real device library.
kernel void call_host(global ulong* words) {
  global ulong* buffer = (global ulong*)HOSTCALL_BUFFER;
  __atomic_fetch_add(&buffer[3], 0, __ATOMIC_ACQUIRE);
  global ulong* header = (global ulong*)buffer[0];
  global ulong* payload = (global ulong*)buffer[1];
  global ulong* doorbell = (global ulong*)buffer[2];
  for (int word = 0; word < 8; ++word) payload[word] = words[1 + word];
  header[0] = 0;
  header[1] = 1;
  header[2] = words[0] | 1ul << 32;
  __atomic_exchange_n(&buffer[4], buffer[5] + 1, __ATOMIC_RELEASE);
  __atomic_fetch_add(&doorbell[1], 1, __ATOMIC_RELEASE);
  __atomic_store_n((global ulong*)doorbell[2], (uint)doorbell[3], __ATOMIC_RELEASE);
  __builtin_amdgcn_s_sendmsg(1, 0);
  while (__atomic_load_n(&header[2], __ATOMIC_ACQUIRE) >> 32) __builtin_amdgcn_s_sleep(1);
  words[0] = payload[0];
}

#ifdef __gfx90a__
// Without optimisation this stays a call, as grid.sync() does.
static void meet_at_barrier(uint groups) { __builtin_amdgcn_ds_gws_barrier(groups - 1, 0); }
#endif

// Each workgroup, of one work-item, takes the word of the next one.
kernel void rotate_across_grid(global uint* words, uint groups) {
  const uint group = __builtin_amdgcn_workgroup_id_x();
  const uint next = words[(group + 1) % groups];
#ifdef __gfx90a__
  meet_at_barrier(groups);
#else
  global uint* state = (global uint*)GRID_STATE;
  __atomic_fetch_add(&state[8], 1, __ATOMIC_SEQ_CST);
  while (__atomic_load_n(&state[8], __ATOMIC_SEQ_CST) != state[10]) __builtin_amdgcn_s_sleep(1);
#endif
  words[group] = next;
}

kernel void many_registers(void) { __asm__ volatile("" ::: "v150"); }
