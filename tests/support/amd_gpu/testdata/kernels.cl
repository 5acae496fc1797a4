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

#pragma OPENCL EXTENSION cl_khr_fp16 : enable
kernel void multiply_matrices(global float4* to) {
  const int line = LOCAL_ID % 16;
  half4 a, b;
  for (int place = 0; place < 4; ++place) {
    const int k = LOCAL_ID / 16 * 4 + place;
    a[place] = line + 2 * k;
    b[place] = 3 * line - k;
  }
  to[LOCAL_ID] = __builtin_amdgcn_mfma_f32_16x16x16f16(a, b, (float4)1, 0, 0, 0);
}

#ifdef __gfx90a__
kernel void set_up_barrier(uint others) { __builtin_amdgcn_ds_gws_init(others, 0); }
kernel void meet(uint others) { __builtin_amdgcn_ds_gws_barrier(others, 0); }
#endif
