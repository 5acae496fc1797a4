#define LOCAL_ID __builtin_amdgcn_workitem_id_x()

kernel void add_one(global uint* to, global const uint* from) { to[LOCAL_ID] = from[LOCAL_ID] + 1; }

kernel void copy(global uint* to, global const uint* from) { to[LOCAL_ID] = from[LOCAL_ID]; }

kernel void set(global uint* to, uint value) { to[LOCAL_ID] = value; }

kernel void count(global uint* total) { __atomic_fetch_add(total, 1, __ATOMIC_RELAXED); }

// In code object v5 the workgroup's size is a hidden argument.
kernel void global_id(global uint* to) {
  const uint id = __builtin_amdgcn_workgroup_id_x() * __builtin_amdgcn_workgroup_size_x() + LOCAL_ID;
  to[id] = id;
}

kernel void poke_local(uint offset) { *(volatile local uint*)offset = 1; }

kernel void poke_scratch(uint index) {
  volatile uint words[16];
  words[index] = 1;
}

kernel void unknown_opcode(void) { __asm__ volatile("s_sethalt 1"); }

kernel void trap(void) { __builtin_trap(); }

kernel void exchange_lanes(global int* to) {
  const int lane = LOCAL_ID;
  to[lane] = __builtin_amdgcn_ds_bpermute(4 * (63 - lane), lane);
  to[64 + lane] = __builtin_amdgcn_ds_permute(4 * (lane + 1), lane);
  to[128 + lane] = __builtin_amdgcn_ds_swizzle(lane, 0x041f);
  to[192 + lane] = __builtin_amdgcn_update_dpp(-1, lane, 0x111, 0xf, 0xf, false);
  to[256 + lane] = __builtin_amdgcn_update_dpp(-1, lane, 0x142, 0xa, 0xf, false);
  to[320 + lane] = __builtin_amdgcn_readlane(3 * lane, 5);
}
