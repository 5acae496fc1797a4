// The built-ins of OpenCL C that depend on how Keel launches kernels on AMD and NVIDIA GPUs.
// Every source gets all of this file, which hides clang's own declarations, so the rest of the
// library calls these too.
#define KEEL_OVERRIDE static inline __attribute__((overloadable, always_inline))
#define KEEL_AXIS(name, otherwise) \
  (size_t)(uint)(axis == 0 ? name##x() : axis == 1 ? name##y() : axis == 2 ? name##z() : otherwise)

#ifdef __AMDGCN__
KEEL_OVERRIDE size_t get_local_id(uint axis) { return KEEL_AXIS(__builtin_amdgcn_workitem_id_, 0); }
KEEL_OVERRIDE size_t get_group_id(uint axis) { return KEEL_AXIS(__builtin_amdgcn_workgroup_id_, 0); }
// The dispatch packet has it in every version of the code object.
KEEL_OVERRIDE size_t get_local_size(uint axis) {
  return axis < 3 ? ((constant ushort*)__builtin_amdgcn_dispatch_ptr())[2 + axis] : 1;
}
KEEL_OVERRIDE size_t get_num_groups(uint axis) {
  return (uint)KEEL_AXIS(__builtin_amdgcn_grid_size_, 1) / (uint)get_local_size(axis);
}
KEEL_OVERRIDE void barrier(cl_mem_fence_flags flags) {
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
  __builtin_amdgcn_s_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
}
// A global fence reaches the host, so that kernels can talk to it through fine-grained memory.
KEEL_OVERRIDE void mem_fence(cl_mem_fence_flags flags) {
  if (flags & CLK_GLOBAL_MEM_FENCE) __builtin_amdgcn_fence(__ATOMIC_ACQ_REL, "");
  else __builtin_amdgcn_fence(__ATOMIC_ACQ_REL, "workgroup");
}
#else
KEEL_OVERRIDE size_t get_local_id(uint axis) { return KEEL_AXIS(__nvvm_read_ptx_sreg_tid_, 0); }
KEEL_OVERRIDE size_t get_group_id(uint axis) { return KEEL_AXIS(__nvvm_read_ptx_sreg_ctaid_, 0); }
KEEL_OVERRIDE size_t get_local_size(uint axis) { return KEEL_AXIS(__nvvm_read_ptx_sreg_ntid_, 1); }
KEEL_OVERRIDE size_t get_num_groups(uint axis) { return KEEL_AXIS(__nvvm_read_ptx_sreg_nctaid_, 1); }
KEEL_OVERRIDE void barrier(cl_mem_fence_flags flags) { __syncthreads(); }
KEEL_OVERRIDE void mem_fence(cl_mem_fence_flags flags) {
  if (flags & CLK_GLOBAL_MEM_FENCE) __nvvm_membar_sys();
  else __nvvm_membar_cta();
}
#endif

KEEL_OVERRIDE size_t get_global_id(uint axis) {
  return get_group_id(axis) * get_local_size(axis) + get_local_id(axis);
}
KEEL_OVERRIDE size_t get_global_size(uint axis) { return get_num_groups(axis) * get_local_size(axis); }
KEEL_OVERRIDE size_t get_global_offset(uint axis) { return 0; }
KEEL_OVERRIDE void read_mem_fence(cl_mem_fence_flags flags) { mem_fence(flags); }
KEEL_OVERRIDE void write_mem_fence(cl_mem_fence_flags flags) { mem_fence(flags); }

#define KEEL_FETCH(prefix, name, space, T) \
  KEEL_OVERRIDE T prefix##name(volatile space T* p, T value) { return __atomic_fetch_##name(p, value, __ATOMIC_RELAXED); }
#define KEEL_ATOMICS(prefix, space, T)                                                          \
  KEEL_FETCH(prefix, add, space, T) KEEL_FETCH(prefix, sub, space, T)                           \
  KEEL_FETCH(prefix, min, space, T) KEEL_FETCH(prefix, max, space, T)                           \
  KEEL_FETCH(prefix, and, space, T) KEEL_FETCH(prefix, or, space, T)                            \
  KEEL_FETCH(prefix, xor, space, T)                                                             \
  KEEL_OVERRIDE T prefix##inc(volatile space T* p) { return prefix##add(p, (T)1); }              \
  KEEL_OVERRIDE T prefix##dec(volatile space T* p) { return prefix##sub(p, (T)1); }              \
  KEEL_OVERRIDE T prefix##xchg(volatile space T* p, T value) {                                   \
    return __atomic_exchange_n(p, value, __ATOMIC_RELAXED);                                     \
  }                                                                                             \
  KEEL_OVERRIDE T prefix##cmpxchg(volatile space T* p, T expected, T value) {                    \
    __atomic_compare_exchange_n(p, &expected, value, 0, __ATOMIC_RELAXED, __ATOMIC_RELAXED);    \
    return expected;                                                                            \
  }
#define KEEL_ATOMICS_IN(space)                                                \
  KEEL_ATOMICS(atomic_, space, int) KEEL_ATOMICS(atomic_, space, uint)        \
  KEEL_ATOMICS(atom_, space, int) KEEL_ATOMICS(atom_, space, uint)            \
  KEEL_ATOMICS(atom_, space, long) KEEL_ATOMICS(atom_, space, ulong)          \
  KEEL_OVERRIDE float atomic_xchg(volatile space float* p, float value) {      \
    return as_float(atomic_xchg((volatile space uint*)p, as_uint(value)));    \
  }
KEEL_ATOMICS_IN(global)
KEEL_ATOMICS_IN(local)
