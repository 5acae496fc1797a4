// The few OpenCL C built-ins that kernels.cl uses, for compiling it with no device library.
#if defined(__AMDGCN__)
#define PICK(name, axis) \
  ((axis) == 0 ? __builtin_amdgcn_##name##_x() : (axis) == 1 ? __builtin_amdgcn_##name##_y() : __builtin_amdgcn_##name##_z())
#define get_local_id(axis) PICK(workitem_id, axis)
#define get_group_id(axis) PICK(workgroup_id, axis)
#define get_local_size(axis) PICK(workgroup_size, axis)
#define barrier(flags)                                    \
  (__builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup"), \
   __builtin_amdgcn_s_barrier(), __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup"))
#elif defined(__NVPTX__)
#define PICK(name, axis) \
  ((axis) == 0 ? __nvvm_read_ptx_sreg_##name##_x() : (axis) == 1 ? __nvvm_read_ptx_sreg_##name##_y() : __nvvm_read_ptx_sreg_##name##_z())
#define get_local_id(axis) PICK(tid, axis)
#define get_group_id(axis) PICK(ctaid, axis)
#define get_local_size(axis) PICK(ntid, axis)
#define barrier(flags) __nvvm_bar_sync(0)
#endif
#define get_global_id(axis) (get_group_id(axis) * get_local_size(axis) + get_local_id(axis))
#define atomic_inc(pointer) __atomic_fetch_add(pointer, 1, __ATOMIC_RELAXED)
#define NATIVE
