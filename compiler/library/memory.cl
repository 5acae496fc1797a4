// The built-ins that move data: vector loads and stores, shuffles, and copies by a whole workgroup.

//: own opencl_half: vload#
#define KEEL_ELEMENT(lane, index, n) from[n * offset + index]
#define KEEL_VLOAD_IN(space, T, n, name) \
  KEEL_BUILTIN(T##n, name)(size_t offset, const space T* from) { return (T##n)(KEEL_EACH##n(KEEL_ELEMENT, n)); }
#define KEEL_VLOAD(T, I, ...) KEEL_READABLE_SPACES(KEEL_VLOAD_IN, T, __VA_ARGS__)
KEEL_NUMBERS(KEEL_VLOAD, $N, $NAME)

//: own opencl_half: vstore#
#define KEEL_SET_ELEMENT(lane, index, n) to[n * offset + index] = x lane
#define KEEL_VSTORE_IN(space, T, n, name) \
  KEEL_BUILTIN(void, name)(T##n x, size_t offset, space T* to) { KEEL_EACH##n(KEEL_SET_ELEMENT, n); }
#define KEEL_VSTORE(T, I, ...) KEEL_SPACES(KEEL_VSTORE_IN, T, __VA_ARGS__)
KEEL_NUMBERS(KEEL_VSTORE, $N, $NAME)

//: own: keel_stride
// The aligned forms take three lanes from every four.
#define KEEL_STRIDE_vload(lanes) lanes
#define KEEL_STRIDE_vstore(lanes) lanes
#define KEEL_STRIDE_vloada(lanes) (lanes + (lanes == 3))
#define KEEL_STRIDE_vstorea(lanes) (lanes + (lanes == 3))

//: own: vload_half* vloada_half*
// With keel_stride.
#define KEEL_WIDENED(lane, index, stride) (float)from[stride * offset + index]
#define KEEL_VLOAD_HALF(space, n, name, stride) \
  KEEL_BUILTIN(float##n, name)(size_t offset, const space half* from) { return (float##n)(KEEL_EACH##n(KEEL_WIDENED, stride)); }
KEEL_READABLE_SPACES(KEEL_VLOAD_HALF, $N, $NAME, KEEL_STRIDE_$FIRST($LANES))

//: own: vstore_half* vstorea_half*
// With keel_stride and keel_rounded.
#define KEEL_NARROW(lane, index, stride, mode) to[stride * offset + index] = KEEL_ROUND(lane, index, half, mode)
#define KEEL_VSTORE_HALF_IN(space, T, n, name, ...) \
  KEEL_BUILTIN(void, name)(T##n x, size_t offset, space half* to) { KEEL_EACH##n(KEEL_NARROW, __VA_ARGS__); }
#define KEEL_VSTORE_HALF(T, I, ...) KEEL_SPACES(KEEL_VSTORE_HALF_IN, T, __VA_ARGS__)
KEEL_FLOATS(KEEL_VSTORE_HALF, $N, $NAME, KEEL_STRIDE_$FIRST($LANES), $ROUNDING)

//: own opencl_half: keel_shuffle_widths
#define KEEL_SHUFFLE_TO(F, T, I, m) F(T, u##I, m, 2) F(T, u##I, m, 4) F(T, u##I, m, 8) F(T, u##I, m, 16)
#define KEEL_SHUFFLES(T, I, F) \
  KEEL_SHUFFLE_TO(F, T, I, 2) KEEL_SHUFFLE_TO(F, T, I, 4) KEEL_SHUFFLE_TO(F, T, I, 8) KEEL_SHUFFLE_TO(F, T, I, 16)
#define KEEL_PICK_LANES(Result, n, picked)                 \
  Result result;                                           \
  for (int lane = 0; lane < n; ++lane) result[lane] = picked; \
  return result;

//: own opencl_half: shuffle
// With keel_shuffle_widths.
#define KEEL_SHUFFLE(T, U, m, n) \
  KEEL_BUILTIN(T##n, shuffle)(T##m x, U##n mask) { KEEL_PICK_LANES(T##n, n, x[mask[lane] % m]) }
KEEL_NUMBERS(KEEL_SHUFFLES, KEEL_SHUFFLE)

//: own opencl_half: shuffle2
// With keel_shuffle_widths.
#define KEEL_SHUFFLE_TWO(T, U, m, n)                                                            \
  KEEL_BUILTIN(T##n, shuffle2)(T##m x, T##m y, U##n mask) {                                     \
    KEEL_PICK_LANES(T##n, n, mask[lane] & m ? y[mask[lane] % m] : x[mask[lane] % m])            \
  }
KEEL_NUMBERS(KEEL_SHUFFLES, KEEL_SHUFFLE_TWO)

//: own: keel_copy_together
// The work-items share the copy out and do it at once, so waiting for it is a barrier. With
// keel_linear_id.
#define KEEL_COPY(to_index, from_index)                                                                   \
  for (size_t at = keel_linear_id(); at < count; at += keel_workgroup_items()) to[to_index] = from[from_index]; \
  return event;
#define KEEL_COPIES(T, I, F) KEEL_WIDTHS(F, T)

//: own: async_work_group_copy
// With keel_copy_together.
#define KEEL_COPY_BETWEEN(T, To, From) \
  KEEL_BUILTIN(event_t, async_work_group_copy)(To T* to, const From T* from, size_t count, event_t event) { KEEL_COPY(at, at) }
#define KEEL_PLAIN_COPIES(n, T) KEEL_COPY_BETWEEN(T##n, __local, __global) KEEL_COPY_BETWEEN(T##n, __global, __local)
KEEL_NUMBERS(KEEL_COPIES, KEEL_PLAIN_COPIES)

//: own: async_work_group_strided_copy
// With keel_copy_together. The stride is that of the global side.
#define KEEL_STRIDED_COPY(T, To, From, to_local)                                                          \
  KEEL_BUILTIN(event_t, async_work_group_strided_copy)(To T* to, const From T* from, size_t count,        \
                                                       size_t stride, event_t event) {                    \
    KEEL_COPY(to_local ? at : at * stride, to_local ? at * stride : at)                                   \
  }
#define KEEL_STRIDED_COPIES(n, T) KEEL_STRIDED_COPY(T##n, __local, __global, 1) KEEL_STRIDED_COPY(T##n, __global, __local, 0)
KEEL_NUMBERS(KEEL_COPIES, KEEL_STRIDED_COPIES)

//: own: wait_group_events
#define KEEL_WAIT_IN(space, unused) \
  KEEL_BUILTIN(void, wait_group_events)(int count, space event_t* events) { barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE); }
#ifdef KEEL_WITHOUT_CLANG
KEEL_WAIT_IN(, 0)
#else
KEEL_WAIT_IN(__attribute__((opencl_generic)), 0)  // As clang 19 declares it, even for OpenCL C 1.2.
#ifndef KEEL_TARGET_CUDA  // There the two have one symbol.
KEEL_WAIT_IN(__private, 0)
#endif
#endif

//: opencl_half: async_work_group_copy async_work_group_strided_copy
// The vendor copies halves as ushorts.
#define KEEL_COUNT_async_work_group_copy(T) T count
#define KEEL_COUNT_async_work_group_strided_copy(T) T count, T stride
#define KEEL_COPY_HALVES(n, To, From, name, counts)                                              \
  KEEL_BUILTIN(event_t, name)(To half##n* to, const From half##n* from, counts(size_t), event_t event) { \
    return name((To ushort##n*)to, (const From ushort##n*)from, counts(), event);                \
  }
KEEL_WIDTHS(KEEL_COPY_HALVES, __local, __global, $NAME, KEEL_COUNT_$NAME)
KEEL_WIDTHS(KEEL_COPY_HALVES, __global, __local, $NAME, KEEL_COUNT_$NAME)

//: cuda amd opencl_half: prefetch
#define KEEL_PREFETCH(n, T) KEEL_BUILTIN(void, prefetch)(const __global T##n* from, size_t count) {}
#define KEEL_PREFETCHES(T, I, unused) KEEL_WIDTHS(KEEL_PREFETCH, T)
KEEL_NUMBERS(KEEL_PREFETCHES, 0)

//: own if KEEL_VERSION_2: __to_global to_global to_local to_private __to_local __to_private get_fence
#if defined(KEEL_TARGET_VULKAN)
int keel_is_local(const void* pointer);
int keel_is_private(const void* pointer);
#elif defined(KEEL_TARGET_AMD)
#define keel_is_local(pointer) __builtin_amdgcn_is_shared((const void*)pointer)
#define keel_is_private(pointer) __builtin_amdgcn_is_private((const void*)pointer)
#else
#define keel_is_local(pointer) __nvvm_isspacep_shared((const __private void*)pointer)
#define keel_is_private(pointer) __nvvm_isspacep_local((const __private void*)pointer)
#endif
#ifndef KEEL_WITHOUT_CLANG
__global void* __to_global(void* p) { return keel_is_local(p) || keel_is_private(p) ? 0 : (__global void*)p; }
__local void* __to_local(void* p) { return keel_is_local(p) ? (__local void*)p : 0; }
__private void* __to_private(void* p) { return keel_is_private(p) ? (__private void*)p : 0; }
KEEL_BUILTIN(cl_mem_fence_flags, get_fence)(void* p) { return keel_is_local(p) ? CLK_LOCAL_MEM_FENCE : CLK_GLOBAL_MEM_FENCE; }
KEEL_BUILTIN(cl_mem_fence_flags, get_fence)(const void* p) { return keel_is_local(p) ? CLK_LOCAL_MEM_FENCE : CLK_GLOBAL_MEM_FENCE; }
#endif
