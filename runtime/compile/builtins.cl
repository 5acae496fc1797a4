// The built-ins of OpenCL C that depend on how Keel launches kernels on AMD and NVIDIA GPUs, or that
// libclc does slowly or wrongly there. Declaring one overload hides all of clang's own.
#pragma clang diagnostic push
#pragma clang diagnostic ignored "-Weverything"
#define KEEL_BUILTIN static inline __attribute__((overloadable, always_inline))
#define KEEL_AXIS(name, otherwise) \
  (size_t)(uint)(axis == 0 ? name##x() : axis == 1 ? name##y() : axis == 2 ? name##z() : otherwise)

#ifdef __AMDGCN__
KEEL_BUILTIN size_t get_local_id(uint axis) { return KEEL_AXIS(__builtin_amdgcn_workitem_id_, 0); }
KEEL_BUILTIN size_t get_group_id(uint axis) { return KEEL_AXIS(__builtin_amdgcn_workgroup_id_, 0); }
// The dispatch packet has it in every version of the code object.
KEEL_BUILTIN size_t get_local_size(uint axis) {
  return axis < 3 ? ((constant ushort*)__builtin_amdgcn_dispatch_ptr())[2 + axis] : 1;
}
KEEL_BUILTIN size_t get_num_groups(uint axis) {
  return (uint)KEEL_AXIS(__builtin_amdgcn_grid_size_, 1) / (uint)get_local_size(axis);
}
KEEL_BUILTIN void barrier(cl_mem_fence_flags flags) {
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
  __builtin_amdgcn_s_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
}
// A global fence reaches the host, so that kernels can talk to it through fine-grained memory.
KEEL_BUILTIN void mem_fence(cl_mem_fence_flags flags) {
  if (flags & CLK_GLOBAL_MEM_FENCE) __builtin_amdgcn_fence(__ATOMIC_ACQ_REL, "");
  else __builtin_amdgcn_fence(__ATOMIC_ACQ_REL, "workgroup");
}
#else
KEEL_BUILTIN size_t get_local_id(uint axis) { return KEEL_AXIS(__nvvm_read_ptx_sreg_tid_, 0); }
KEEL_BUILTIN size_t get_group_id(uint axis) { return KEEL_AXIS(__nvvm_read_ptx_sreg_ctaid_, 0); }
KEEL_BUILTIN size_t get_local_size(uint axis) { return KEEL_AXIS(__nvvm_read_ptx_sreg_ntid_, 1); }
KEEL_BUILTIN size_t get_num_groups(uint axis) { return KEEL_AXIS(__nvvm_read_ptx_sreg_nctaid_, 1); }
KEEL_BUILTIN void barrier(cl_mem_fence_flags flags) { __syncthreads(); }
KEEL_BUILTIN void mem_fence(cl_mem_fence_flags flags) {
  if (flags & CLK_GLOBAL_MEM_FENCE) __nvvm_membar_sys();
  else __nvvm_membar_cta();
}
// libclc's are intrinsics that NVPTX lacks.
#define native_cos cos
#define native_exp exp
#define native_exp2 exp2
#define native_exp10 exp10
#define native_log log
#define native_log2 log2
#define native_log10 log10
#define native_powr powr
#define native_sin sin
#define native_tan tan
#endif

KEEL_BUILTIN size_t get_global_id(uint axis) {
  return get_group_id(axis) * get_local_size(axis) + get_local_id(axis);
}
KEEL_BUILTIN size_t get_global_size(uint axis) { return get_num_groups(axis) * get_local_size(axis); }
KEEL_BUILTIN size_t get_global_offset(uint axis) { return 0; }
KEEL_BUILTIN void read_mem_fence(cl_mem_fence_flags flags) { mem_fence(flags); }
KEEL_BUILTIN void write_mem_fence(cl_mem_fence_flags flags) { mem_fence(flags); }
// A launch on CUDA does not tell it, and libclc looks for it in the wrong place on AMD.
uint get_work_dim(void) __attribute__((overloadable, unavailable("it is not portable")));

#define KEEL_FETCH(prefix, name, space, T) \
  KEEL_BUILTIN T prefix##name(volatile space T* p, T value) { return __atomic_fetch_##name(p, value, __ATOMIC_RELAXED); }
#define KEEL_ATOMICS(prefix, space, T)                                                          \
  KEEL_FETCH(prefix, add, space, T) KEEL_FETCH(prefix, sub, space, T)                           \
  KEEL_FETCH(prefix, min, space, T) KEEL_FETCH(prefix, max, space, T)                           \
  KEEL_FETCH(prefix, and, space, T) KEEL_FETCH(prefix, or, space, T)                            \
  KEEL_FETCH(prefix, xor, space, T)                                                             \
  KEEL_BUILTIN T prefix##inc(volatile space T* p) { return prefix##add(p, (T)1); }              \
  KEEL_BUILTIN T prefix##dec(volatile space T* p) { return prefix##sub(p, (T)1); }              \
  KEEL_BUILTIN T prefix##xchg(volatile space T* p, T value) {                                   \
    return __atomic_exchange_n(p, value, __ATOMIC_RELAXED);                                     \
  }                                                                                             \
  KEEL_BUILTIN T prefix##cmpxchg(volatile space T* p, T expected, T value) {                    \
    __atomic_compare_exchange_n(p, &expected, value, 0, __ATOMIC_RELAXED, __ATOMIC_RELAXED);    \
    return expected;                                                                            \
  }
#define KEEL_ATOMICS_IN(space)                                                \
  KEEL_ATOMICS(atomic_, space, int) KEEL_ATOMICS(atomic_, space, uint)        \
  KEEL_ATOMICS(atom_, space, int) KEEL_ATOMICS(atom_, space, uint)            \
  KEEL_ATOMICS(atom_, space, long) KEEL_ATOMICS(atom_, space, ulong)          \
  KEEL_BUILTIN float atomic_xchg(volatile space float* p, float value) {      \
    return as_float(atomic_xchg((volatile space uint*)p, as_uint(value)));    \
  }
KEEL_ATOMICS_IN(global)
KEEL_ATOMICS_IN(local)

// These replace every overload of a function. They are no macros, which would also rename the
// source's own kernels and parameters, so they reach the library's by its symbols.
#ifdef cl_khr_fp16
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
#define KEEL_IF_HALF(...) __VA_ARGS__
#else
#define KEEL_IF_HALF(...)
#endif
#define KEEL_FLOATS(F, name) KEEL_IF_HALF(F(name, half)) F(name, float) F(name, double)
#define KEEL_LIBRARY(name, symbol, code, ...)                               \
  float keel_float_##name(float, ##__VA_ARGS__) __asm__(#symbol "f" code); \
  double keel_double_##name(double, ##__VA_ARGS__) __asm__(#symbol "d" code);
#define KEEL_WIDTHS(F, name, T) \
  F(name, T, 2, lo, hi) F(name, T, 3, s01, s2) F(name, T, 4, lo, hi) F(name, T, 8, lo, hi) F(name, T, 16, lo, hi)
#define KEEL_HALVES(name, T, n, a, b) KEEL_BUILTIN T##n name(T##n x) { return (T##n)(name(x.a), name(x.b)); }
#define KEEL_VECTORS(name, T) KEEL_WIDTHS(KEEL_HALVES, name, T)
#define KEEL_UNARY(name, symbol, for_float, for_double)              \
  KEEL_LIBRARY(name, symbol, "")                                     \
  KEEL_BUILTIN float name(float x) { return for_float; }             \
  KEEL_BUILTIN double name(double x) { return for_double; }          \
  KEEL_IF_HALF(KEEL_BUILTIN half name(half x) { return name((float)x); }) \
  KEEL_FLOATS(KEEL_VECTORS, name)

// libclc may do this in software.
#define KEEL_FMA(name, T, n, ...) \
  KEEL_BUILTIN T##n name(T##n a, T##n b, T##n c) { return __builtin_elementwise_fma(a, b, c); }
#define KEEL_FMAS(name, T) KEEL_FMA(name, T, ) KEEL_WIDTHS(KEEL_FMA, name, T)
KEEL_FLOATS(KEEL_FMAS, fma)

// libclc's for float is off by more than the 16 ulps that OpenCL allows.
KEEL_UNARY(erfc, _Z4erfc, keel_double_erfc(x), keel_double_erfc(x))

// libclc's for double turn -0 into +0.
#define KEEL_SIGNED(name, symbol) \
  KEEL_UNARY(name, symbol, keel_float_##name(x), x == 0 ? x : keel_double_##name(x))
KEEL_SIGNED(atan, _Z4atan)
KEEL_SIGNED(erf, _Z3erf)
KEEL_SIGNED(expm1, _Z5expm1)
KEEL_SIGNED(sin, _Z3sin)
KEEL_SIGNED(tan, _Z3tan)

// libclc's for double turns NaN and infinity into numbers.
KEEL_LIBRARY(ldexp, _Z5ldexp, "i", int)
KEEL_BUILTIN float ldexp(float x, int n) { return isfinite(x) ? keel_float_ldexp(x, n) : x; }
KEEL_BUILTIN double ldexp(double x, int n) { return isfinite(x) ? keel_double_ldexp(x, n) : x; }
KEEL_IF_HALF(KEEL_BUILTIN half ldexp(half x, int n) { return ldexp((float)x, n); })
#define KEEL_LDEXP(name, T, n, a, b)                                                          \
  KEEL_BUILTIN T##n name(T##n x, int##n k) { return (T##n)(name(x.a, k.a), name(x.b, k.b)); } \
  KEEL_BUILTIN T##n name(T##n x, int k) { return name(x, (int##n)k); }
#define KEEL_LDEXPS(name, T) KEEL_WIDTHS(KEEL_LDEXP, name, T)
KEEL_FLOATS(KEEL_LDEXPS, ldexp)

// libclc's for double overflows near the largest number. Scaling by a power of two is exact.
float keel_float_fmod(float, float) __asm__("_Z4fmodff");
double keel_double_fmod(double, double) __asm__("_Z4fmoddd");
KEEL_BUILTIN float fmod(float x, float y) { return keel_float_fmod(x, y); }
KEEL_BUILTIN double fmod(double x, double y) {
  if (fabs(x) < 0x1p990) return keel_double_fmod(x, y);
  if (fabs(y) > 1) return keel_double_fmod(x * 0x1p-64, y * 0x1p-64) * 0x1p64;
  return keel_double_fmod(keel_double_fmod(x * 0x1p-64, y) * 0x1p64, y);
}
KEEL_IF_HALF(KEEL_BUILTIN half fmod(half x, half y) { return fmod((float)x, (float)y); })
#define KEEL_FMOD(name, T, n, a, b) \
  KEEL_BUILTIN T##n name(T##n x, T##n y) { return (T##n)(name(x.a, y.a), name(x.b, y.b)); }
#define KEEL_FMODS(name, T) KEEL_WIDTHS(KEEL_FMOD, name, T)
KEEL_FLOATS(KEEL_FMODS, fmod)
#ifdef cl_khr_fp16
#pragma OPENCL EXTENSION cl_khr_fp16 : disable
#endif
#pragma clang diagnostic pop
