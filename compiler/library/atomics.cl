// The atomics of OpenCL C 2.0. Each is a relaxed operation between the fences that its order asks
// for. A vendor's OpenCL has its own, and gets only the arithmetic on floats from here.

//: all if KEEL_VERSION_2: keel_fence
KEEL_HELPER void keel_fence(cl_mem_fence_flags flags, memory_order order, memory_scope scope) {
#ifdef KEEL_TARGET_OPENCL
  atomic_work_item_fence(flags, order, scope);
#else
  if (order == memory_order_relaxed) return;
  const bool wide = (flags & CLK_GLOBAL_MEM_FENCE) && scope != memory_scope_work_group && scope != memory_scope_sub_group;
#if defined(KEEL_TARGET_VULKAN)
  mem_fence(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
#elif defined(KEEL_TARGET_AMD)
  if (!wide) __builtin_amdgcn_fence(__ATOMIC_SEQ_CST, "workgroup");
  else if (scope == memory_scope_device) __builtin_amdgcn_fence(__ATOMIC_SEQ_CST, "agent");
  else __builtin_amdgcn_fence(__ATOMIC_SEQ_CST, "");
#else
  if (!wide) __asm__ volatile("membar.cta;" : : : "memory");
  else if (scope == memory_scope_device) __asm__ volatile("membar.gl;" : : : "memory");
  else __asm__ volatile("membar.sys;" : : : "memory");
#endif
#endif
}

//: own if KEEL_VERSION_2: atomic_work_item_fence
KEEL_BUILTIN(void, atomic_work_item_fence)(cl_mem_fence_flags flags, memory_order order, memory_scope scope) {
  keel_fence(flags, order, scope);
}

//: own if KEEL_VERSION_2: work_group_barrier
KEEL_BUILTIN(void, work_group_barrier)(cl_mem_fence_flags flags) { barrier(flags | CLK_GLOBAL_MEM_FENCE); }
KEEL_BUILTIN(void, work_group_barrier)(cl_mem_fence_flags flags, memory_scope scope) {
  keel_fence(flags, memory_order_seq_cst, scope);
  barrier(flags | CLK_GLOBAL_MEM_FENCE);
}

//: all if KEEL_VERSION_2: keel_orders
// Defines a built-in with no order, with an order, and with a scope too.
#define KEEL_ORDERS(R, name, body, ...)                                                              \
  KEEL_BUILTIN(R, name)(__VA_ARGS__, memory_order order, memory_scope scope) { body }                \
  KEEL_BUILTIN(R, name)(__VA_ARGS__, memory_order order) { const memory_scope scope = memory_scope_device; body } \
  KEEL_BUILTIN(R, name)(__VA_ARGS__) {                                                               \
    const memory_order order = memory_order_seq_cst;                                                 \
    const memory_scope scope = memory_scope_device;                                                  \
    body                                                                                             \
  }

//: own if KEEL_VERSION_2: keel_relaxed
// With keel_orders and keel_fence.
#define KEEL_ATOMIC_INTEGERS(F, ...) \
  F(int, int, __VA_ARGS__) F(uint, int, __VA_ARGS__) F(long, long, __VA_ARGS__) F(ulong, long, __VA_ARGS__)
#define KEEL_ATOMIC_TYPES(F, ...) KEEL_ATOMIC_INTEGERS(F, __VA_ARGS__) KEEL_FLOATS(F, __VA_ARGS__)
// KEEL_RELAXED(add) and so on are OpenCL C 1.2's atom_add, for a pointer into any address space.
#ifdef KEEL_WITHOUT_CLANG
#define KEEL_RELAXED(operation) atom_##operation
#else
#define KEEL_RELAXED(operation) keel_atom_##operation
#ifdef KEEL_TARGET_VULKAN
#define KEEL_DECLARE_RELAXED(T, operation, ...) __attribute__((overloadable)) T keel_atom_##operation(volatile T* p, T value, ##__VA_ARGS__);
#define KEEL_RELAXED_FOR(T, I, unused)                                                                   \
  KEEL_DECLARE_RELAXED(T, add) KEEL_DECLARE_RELAXED(T, sub) KEEL_DECLARE_RELAXED(T, min)                 \
  KEEL_DECLARE_RELAXED(T, max) KEEL_DECLARE_RELAXED(T, and) KEEL_DECLARE_RELAXED(T, or)                  \
  KEEL_DECLARE_RELAXED(T, xor) KEEL_DECLARE_RELAXED(T, xchg) KEEL_DECLARE_RELAXED(T, cmpxchg, T other)
#else
#define KEEL_RELAXED_FOR(T, I, unused) KEEL_ATOMICS(keel_atom_, __generic, T)
#endif
KEEL_ATOMIC_INTEGERS(KEEL_RELAXED_FOR, 0)
#endif
#define KEEL_BETWEEN_FENCES(T, operation)                                                              \
  const cl_mem_fence_flags all_memory = CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE;                    \
  if (order != memory_order_acquire) keel_fence(all_memory, order, scope);                             \
  const T old = operation;                                                                             \
  if (order != memory_order_release) keel_fence(all_memory, order, scope);
#define KEEL_SWAP(T, I) KEEL_BETWEEN_FENCES(T, KEEL_AS(T, KEEL_RELAXED(xchg)((volatile I*)p, KEEL_AS(I, value))))

//: own if KEEL_VERSION_2: atomic_init
// With keel_relaxed.
#define KEEL_INIT(T, I, unused) KEEL_BUILTIN(void, atomic_init)(volatile atomic_##T* p, T value) { *(volatile T*)p = value; }
KEEL_ATOMIC_TYPES(KEEL_INIT, 0)

//: own if KEEL_VERSION_2: atomic_load atomic_load_explicit
// With keel_relaxed.
#define KEEL_LOAD(T, I, name) \
  KEEL_ORDERS(T, name, KEEL_BETWEEN_FENCES(T, *(volatile T*)p) return old;, volatile atomic_##T* p)
KEEL_ATOMIC_TYPES(KEEL_LOAD, $NAME)

//: own if KEEL_VERSION_2: atomic_store atomic_store_explicit
// With keel_relaxed.
#define KEEL_STORE(T, I, name) KEEL_ORDERS(void, name, KEEL_SWAP(T, I), volatile atomic_##T* p, T value)
KEEL_ATOMIC_TYPES(KEEL_STORE, $NAME)

//: own if KEEL_VERSION_2: atomic_exchange atomic_exchange_explicit
// With keel_relaxed.
#define KEEL_EXCHANGE(T, I, name) KEEL_ORDERS(T, name, KEEL_SWAP(T, I) return old;, volatile atomic_##T* p, T value)
KEEL_ATOMIC_TYPES(KEEL_EXCHANGE, $NAME)

//: own if KEEL_VERSION_2: atomic_flag_test_and_set atomic_flag_test_and_set_explicit
// With keel_relaxed.
KEEL_ORDERS(bool, $NAME, const int value = 1; KEEL_SWAP(int, int) return old != 0;, volatile atomic_flag* p)

//: own if KEEL_VERSION_2: atomic_flag_clear atomic_flag_clear_explicit
// With keel_relaxed.
KEEL_ORDERS(void, $NAME, const int value = 0; KEEL_SWAP(int, int), volatile atomic_flag* p)

//: own if KEEL_VERSION_2: keel_compare_exchange
// With keel_relaxed. The order for a failure is never the stronger one, but for acquire with release.
#define KEEL_COMPARE_EXCHANGE(T, I, unused)                                                                 \
  KEEL_HELPER bool keel_compare_exchange(volatile atomic_##T* p, T* expected, T value, memory_order success, \
                                         memory_order failure, memory_scope scope) {                        \
    const memory_order order = failure == memory_order_relaxed ? success : memory_order_seq_cst;            \
    const I wanted = KEEL_AS(I, *expected);                                                                 \
    KEEL_BETWEEN_FENCES(I, KEEL_RELAXED(cmpxchg)((volatile I*)p, wanted, KEEL_AS(I, value)))                \
    if (old != wanted) *expected = KEEL_AS(T, old);                                                         \
    return old == wanted;                                                                                   \
  }
KEEL_ATOMIC_TYPES(KEEL_COMPARE_EXCHANGE, 0)

//: own if KEEL_VERSION_2: atomic_compare_exchange_strong atomic_compare_exchange_strong_explicit atomic_compare_exchange_weak
//: atomic_compare_exchange_weak_explicit
#define KEEL_COMPARING(T, name, success, failure, scope, ...)                     \
  KEEL_BUILTIN(bool, name)(volatile atomic_##T* p, T* expected, __VA_ARGS__) {    \
    return keel_compare_exchange(p, expected, value, success, failure, scope);    \
  }
#define KEEL_COMPARINGS(T, I, name)                                                                              \
  KEEL_COMPARING(T, name, memory_order_seq_cst, memory_order_seq_cst, memory_scope_device, T value)              \
  KEEL_COMPARING(T, name, success, failure, memory_scope_device, T value, memory_order success, memory_order failure) \
  KEEL_COMPARING(T, name, success, failure, scope, T value, memory_order success, memory_order failure, memory_scope scope)
KEEL_ATOMIC_TYPES(KEEL_COMPARINGS, $NAME)

//: own if KEEL_VERSION_2: atomic_fetch_add atomic_fetch_add_explicit atomic_fetch_sub atomic_fetch_sub_explicit
//: atomic_fetch_min atomic_fetch_min_explicit atomic_fetch_max atomic_fetch_max_explicit
//: atomic_fetch_and atomic_fetch_and_explicit atomic_fetch_or atomic_fetch_or_explicit
//: atomic_fetch_xor atomic_fetch_xor_explicit
// With keel_relaxed.
#define KEEL_UPDATE(T, I, name, relaxed) \
  KEEL_ORDERS(T, name, KEEL_BETWEEN_FENCES(T, relaxed((volatile T*)p, value)) return old;, volatile atomic_##T* p, T value)
KEEL_ATOMIC_INTEGERS(KEEL_UPDATE, $NAME, KEEL_RELAXED($LAST))

//: cuda amd vulkan if KEEL_VERSION_2: atomic_fetch_add atomic_fetch_add_explicit atomic_fetch_sub
//: atomic_fetch_sub_explicit
// An atomic_uintptr_t moves by a ptrdiff_t.
KEEL_ORDERS(ulong, $NAME, KEEL_BETWEEN_FENCES(ulong, KEEL_RELAXED($LAST)((volatile ulong*)p, (ulong)value)) return old;,
            volatile atomic_ulong* p, long value)

//: opencl: keel_float_atomic_macros cl_ext_float_atomics __opencl_c_ext_fp32_global_atomic_add
//: __opencl_c_ext_fp32_local_atomic_add __opencl_c_ext_fp64_global_atomic_add
//: __opencl_c_ext_fp64_local_atomic_add
#if defined(KEEL_VERSION_2) && !defined(cl_ext_float_atomics)
#define KEEL_ADDS_FLOAT_ATOMICS
#define cl_ext_float_atomics 1
#define __opencl_c_ext_fp32_global_atomic_add 1
#define __opencl_c_ext_fp32_local_atomic_add 1
#if defined(cl_khr_fp64) && defined(cl_khr_int64_base_atomics) && defined(cl_khr_int64_extended_atomics)
#pragma OPENCL EXTENSION cl_khr_int64_base_atomics : enable
#pragma OPENCL EXTENSION cl_khr_int64_extended_atomics : enable
#define __opencl_c_ext_fp64_global_atomic_add 1
#define __opencl_c_ext_fp64_local_atomic_add 1
#endif
#endif

//: all if KEEL_ADDS_FLOAT_ATOMICS: atomic_fetch_add atomic_fetch_add_explicit atomic_fetch_sub
//: atomic_fetch_sub_explicit
// With keel_float_atomic_macros, keel_orders and keel_relaxed.
#define KEEL_AMOUNT_add value
#define KEEL_AMOUNT_sub -value
#if defined(KEEL_WITHOUT_CLANG)
#define KEEL_ADD_FLOAT(space, T, I, amount) KEEL_BETWEEN_FENCES(T, atomicAdd((T*)p, amount)) return old;
#elif defined(KEEL_TARGET_CUDA) || defined(KEEL_TARGET_AMD)
#define KEEL_ADD_FLOAT(space, T, I, amount) \
  KEEL_BETWEEN_FENCES(T, __atomic_fetch_add((volatile T*)p, amount, __ATOMIC_RELAXED)) return old;
#else
#ifdef KEEL_TARGET_OPENCL
#define KEEL_TRY_EXCHANGE atomic_compare_exchange_strong_explicit
#else
#define KEEL_TRY_EXCHANGE keel_compare_exchange
#endif
#define KEEL_ADD_FLOAT(space, T, I, amount)                                                                     \
  I bits = *(volatile space I*)p;                                                                               \
  while (!KEEL_TRY_EXCHANGE((volatile space atomic_##I*)p, &bits, KEEL_AS(I, KEEL_AS(T, bits) + amount), order, \
                            memory_order_relaxed, scope)) {}                                                    \
  return KEEL_AS(T, bits);
#endif
#define KEEL_ADDING_FLOATS(space, T, I, name, amount) \
  KEEL_ORDERS(T, name, KEEL_ADD_FLOAT(space, T, I, amount), volatile space atomic_##T* p, T value)
KEEL_ATOMIC_SPACES(KEEL_ADDING_FLOATS, float, int, $NAME, KEEL_AMOUNT_$LAST)
#ifdef __opencl_c_ext_fp64_global_atomic_add
KEEL_ATOMIC_SPACES(KEEL_ADDING_FLOATS, double, long, $NAME, KEEL_AMOUNT_$LAST)
#endif
