// The constants and types of OpenCL C that clang has in a header of its own, and the built-ins that
// every source gets. The others are in compiler/library/. A function with no body is CUDA's own, or
// is in support.cuh.
#define __STDC__ 1
#define __STDC_VERSION__ 199901L
#define __ENDIAN_LITTLE__ 1
#define __LITTLE_ENDIAN__ 1
#define __NVPTX__ 1
#define __PTX__ 1
#define __opencl_c_int64 1
#define cl_clang_storage_class_specifiers 1
#define KEEL_TARGET_CUDA 1
#define __OPENCL_VERSION__ 300
#define CL_VERSION_1_0 100
#define CL_VERSION_1_1 110
#define CL_VERSION_1_2 120
#define CL_VERSION_2_0 200
#define CL_VERSION_3_0 300
#define __kernel_exec(X, typen) __kernel
#define kernel_exec(X, typen) __kernel
#define NULL ((void*)0)

#define CHAR_BIT 8
#define SCHAR_MAX 127
#define SCHAR_MIN (-128)
#define CHAR_MAX SCHAR_MAX
#define CHAR_MIN SCHAR_MIN
#define UCHAR_MAX 255
#define SHRT_MAX 32767
#define SHRT_MIN (-32768)
#define USHRT_MAX 65535
#define INT_MAX 2147483647
#define INT_MIN (-2147483647 - 1)
#define UINT_MAX 0xffffffff
#define LONG_MAX 0x7fffffffffffffffL
#define LONG_MIN (-0x7fffffffffffffffL - 1)
#define ULONG_MAX 0xffffffffffffffffUL

#define __builtin_inff() __builtin_astype(0x7f800000, float)
#define __builtin_inf() __builtin_astype(0x7ff0000000000000, double)
#define __builtin_huge_valf __builtin_inff
#define __builtin_huge_val __builtin_inf
#define INFINITY __builtin_inff()
#define HUGE_VALF __builtin_inff()
#define HUGE_VAL __builtin_inf()
#define NAN __builtin_astype(INT_MAX, float)
#define MAXFLOAT 0x1.fffffep127f
#define FP_ILOGB0 INT_MIN
#define FP_ILOGBNAN INT_MAX
#define HALF_DIG 3
#define HALF_MANT_DIG 11
#define HALF_MAX_10_EXP 4
#define HALF_MAX_EXP 16
#define HALF_MIN_10_EXP (-4)
#define HALF_MIN_EXP (-13)
#define HALF_RADIX 2
#define HALF_MAX 0x1.ffcp15h
#define HALF_MIN 0x1p-14h
#define HALF_EPSILON 0x1p-10h
#define FLT_DIG 6
#define FLT_MANT_DIG 24
#define FLT_MAX_10_EXP 38
#define FLT_MAX_EXP 128
#define FLT_MIN_10_EXP (-37)
#define FLT_MIN_EXP (-125)
#define FLT_RADIX 2
#define FLT_MAX 0x1.fffffep127f
#define FLT_MIN 0x1p-126f
#define FLT_EPSILON 0x1p-23f
#define DBL_DIG 15
#define DBL_MANT_DIG 53
#define DBL_MAX_10_EXP 308
#define DBL_MAX_EXP 1024
#define DBL_MIN_10_EXP (-307)
#define DBL_MIN_EXP (-1021)
#define DBL_RADIX 2
#define DBL_MAX 0x1.fffffffffffffp1023
#define DBL_MIN 0x1p-1022
#define DBL_EPSILON 0x1p-52

#define M_E 2.71828182845904523536
#define M_LOG2E 1.44269504088896340736
#define M_LOG10E 0.43429448190325182765
#define M_LN2 0.69314718055994530942
#define M_LN10 2.30258509299404568402
#define M_PI 3.14159265358979323846
#define M_PI_2 1.57079632679489661923
#define M_PI_4 0.78539816339744830962
#define M_1_PI 0.31830988618379067154
#define M_2_PI 0.63661977236758134308
#define M_2_SQRTPI 1.12837916709551257390
#define M_SQRT2 1.41421356237309504880
#define M_SQRT1_2 0.70710678118654752440
#define M_E_F ((float)M_E)
#define M_LOG2E_F ((float)M_LOG2E)
#define M_LOG10E_F ((float)M_LOG10E)
#define M_LN2_F ((float)M_LN2)
#define M_LN10_F ((float)M_LN10)
#define M_PI_F ((float)M_PI)
#define M_PI_2_F ((float)M_PI_2)
#define M_PI_4_F ((float)M_PI_4)
#define M_1_PI_F ((float)M_1_PI)
#define M_2_PI_F ((float)M_2_PI)
#define M_2_SQRTPI_F ((float)M_2_SQRTPI)
#define M_SQRT2_F ((float)M_SQRT2)
#define M_SQRT1_2_F ((float)M_SQRT1_2)
#define M_E_H ((half)M_E)
#define M_LOG2E_H ((half)M_LOG2E)
#define M_LOG10E_H ((half)M_LOG10E)
#define M_LN2_H ((half)M_LN2)
#define M_LN10_H ((half)M_LN10)
#define M_PI_H ((half)M_PI)
#define M_PI_2_H ((half)M_PI_2)
#define M_PI_4_H ((half)M_PI_4)
#define M_1_PI_H ((half)M_1_PI)
#define M_2_PI_H ((half)M_2_PI)
#define M_2_SQRTPI_H ((half)M_2_SQRTPI)
#define M_SQRT2_H ((half)M_SQRT2)
#define M_SQRT1_2_H ((half)M_SQRT1_2)

#define CLK_LOCAL_MEM_FENCE 1
#define CLK_GLOBAL_MEM_FENCE 2
#define CLK_IMAGE_MEM_FENCE 4
typedef uint cl_mem_fence_flags;
typedef ulong event_t;

#if __OPENCL_C_VERSION__ >= 200
#define ATOMIC_VAR_INIT(value) (value)
#define ATOMIC_FLAG_INIT 0
typedef enum {
  memory_order_relaxed, memory_order_acquire = 2, memory_order_release, memory_order_acq_rel, memory_order_seq_cst
} memory_order;
typedef enum {
  memory_scope_work_item, memory_scope_work_group, memory_scope_device, memory_scope_all_svm_devices,
  memory_scope_all_devices = memory_scope_all_svm_devices, memory_scope_sub_group
} memory_scope;
typedef volatile int atomic_int, atomic_flag;
typedef volatile uint atomic_uint;
typedef volatile long atomic_long, atomic_intptr_t, atomic_ptrdiff_t;
typedef volatile ulong atomic_ulong, atomic_uintptr_t, atomic_size_t;
typedef volatile float atomic_float;
typedef volatile double atomic_double;
#endif

__global uint* keel_services_of_launch(void);
size_t get_local_id(uint axis), get_group_id(uint axis), get_local_size(uint axis), get_num_groups(uint axis);
size_t get_global_id(uint axis) { return get_group_id(axis) * get_local_size(axis) + get_local_id(axis); }
size_t get_global_size(uint axis) { return get_num_groups(axis) * get_local_size(axis); }
size_t get_global_offset(uint axis) { return 0; }

void __syncthreads(void), __threadfence_block(void), __threadfence_system(void);
void barrier(cl_mem_fence_flags flags) { __syncthreads(); }
// A global fence reaches the host, so that kernels can talk to it through fine-grained memory.
void mem_fence(cl_mem_fence_flags flags) { flags & CLK_GLOBAL_MEM_FENCE ? __threadfence_system() : __threadfence_block(); }
void read_mem_fence(cl_mem_fence_flags flags) { mem_fence(flags); }
void write_mem_fence(cl_mem_fence_flags flags) { mem_fence(flags); }
void prefetch(const __global void* from, size_t count) {}
