// What every kernel starts with. launch.cc has defined K_NAME, K_ITEMS and K_WIDE.
#ifdef cl_khr_fp64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#endif

#if K_WIDE
typedef long k_index;
#define K_DIVIDE(number, divisor, multiplier, shift) ((number) / (divisor))
#else
typedef int k_index;
#define K_DIVIDE(number, divisor, multiplier, shift) \
  (int)(((uint)((ulong)(uint)(number) * (uint)(multiplier) >> 32) + (uint)(number)) >> (shift))
#endif

#define K_FUNCTION static inline __attribute__((always_inline))
#define K_KERNEL kernel __attribute__((reqd_work_group_size(K_ITEMS, 1, 1))) void K_NAME
// A grid that is too wide for the device is folded into rows.
#define K_GROUP ((k_index)get_group_id(1) * (k_index)get_num_groups(0) + (k_index)get_group_id(0))
// The mask changes nothing, but tells the compiler the range.
#define K_LOCAL ((int)get_local_id(0) & (K_ITEMS - 1))
#define K_MIN(a, b) ((a) < (b) ? (a) : (b))
#define K_MAX(a, b) ((a) > (b) ? (a) : (b))

