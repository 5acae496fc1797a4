kernel void set(global uint* to, uint value) {
  to[__builtin_amdgcn_workgroup_id_x() * __builtin_amdgcn_workgroup_size_x() +
     __builtin_amdgcn_workitem_id_x()] = value;
}

kernel void many_registers(void) { __asm__ volatile("" ::: "v150"); }
