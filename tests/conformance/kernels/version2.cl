// What OpenCL C 2.0 adds. It is compiled as 2.0 for a bundle, and as 3.0 from source.
#pragma OPENCL EXTENSION cl_khr_int64_base_atomics : enable
#pragma OPENCL EXTENSION cl_khr_int64_extended_atomics : enable

#define CHECK(condition) \
  if (!(condition) && *failed == 0) *failed = __LINE__

kernel void versions(global int* out) {
  out[0] = __OPENCL_C_VERSION__;
  out[1] = __OPENCL_VERSION__ >= __OPENCL_C_VERSION__;
#ifdef __IMAGE_SUPPORT__
  out[1] = -1;
#endif
  out[2] = ctz(out[2]) + 100 * get_local_linear_id();
}

// Every work-item takes a ticket, and counts itself in other ways. `words` starts as zeros.
kernel void ordered_atomics(global atomic_uint* words, global uint* tickets) {
  local atomic_int in_group;
  const uint id = get_global_id(0);
  if (get_local_id(0) == 0) atomic_init(&in_group, 0);
  work_group_barrier(CLK_LOCAL_MEM_FENCE);
  tickets[id] = atomic_fetch_add_explicit(words, 1u, memory_order_relaxed, memory_scope_device);
  atomic_fetch_max(words + 1, id);
  atomic_fetch_xor_explicit(words + 2, id * id, memory_order_acq_rel);
  uint seen = atomic_load_explicit(words + 3, memory_order_acquire, memory_scope_device);
  while (!atomic_compare_exchange_weak(words + 3, &seen, seen + 3)) {}
  atomic_fetch_min_explicit(&in_group, -(int)get_local_id(0), memory_order_relaxed, memory_scope_work_group);
  work_group_barrier(CLK_LOCAL_MEM_FENCE);
  if (get_local_id(0) == 0) atomic_fetch_sub(words + 4, (uint)atomic_load(&in_group));
  if (!atomic_flag_test_and_set((global atomic_flag*)words + 5)) atomic_store(words + 6, 77u);
}

// Each workgroup writes a part and then says so, and the last to finish adds the parts up.
kernel void last_one_adds(global atomic_uint* finished, global uint* parts, global uint* total) {
  parts[get_group_id(0)] = get_group_id(0) + 1;
  if (atomic_fetch_add_explicit(finished, 1u, memory_order_acq_rel, memory_scope_device) != get_num_groups(0) - 1) return;
  for (uint part = 0; part < get_num_groups(0); ++part) *total += parts[part];
}

kernel void float_atomics(global atomic_float* floats) {
  local atomic_float in_group;
  if (get_local_id(0) == 0) atomic_init(&in_group, 0.0f);
  work_group_barrier(CLK_LOCAL_MEM_FENCE);
  atomic_fetch_add_explicit(floats, 0.5f, memory_order_relaxed, memory_scope_device);
  atomic_fetch_add_explicit(&in_group, 2.0f, memory_order_relaxed, memory_scope_work_group);
  work_group_barrier(CLK_LOCAL_MEM_FENCE);
  if (get_local_id(0) == 0) atomic_fetch_sub(floats + 1, atomic_load(&in_group));
}

kernel void wide_ordered_atomics(global atomic_long* longs, global atomic_double* doubles) {
  atomic_fetch_add(longs, 0x100000001L);
  atomic_fetch_min_explicit(longs + 1, -((long)get_global_id(0) << 33), memory_order_relaxed);
  atomic_fetch_add(doubles, 0x1.00000001p0);
}

#ifdef __opencl_c_generic_address_space
typedef struct {
  short small;
  long large;
} Pair;

long take(Pair* pair) { return pair->large + pair->small++; }
float2 first_two(const float* floats) { return vload2(0, floats); }

// `memory` has 32 bytes.
kernel void generic_pointers(global uint* failed, int zero, global Pair* memory) {
  local Pair shared[2];
  Pair own[2];
  Pair* places[3] = {memory + 1, shared + 1, own + 1};
  for (int at = zero; at < 3; ++at) *places[at] = (Pair){-at, (long)at << 40};
  CHECK(memory[1].large == 0 && shared[1].small == -1 && own[1].large == 2L << 40);
  CHECK(take(shared + 1) == (1L << 40) - 1 && take(&own[1]) == (2L << 40) - 2 && take(memory + 1) == 0);
  Pair* moving = own;
  for (int at = zero; at < 3; ++at) {
    moving = places[at];
    CHECK(take(moving) == ((long)at << 40) - at + 1);
  }
  float floats[2] = {1.5f, zero};
  floats[1] = fract(floats[0], floats);
  CHECK(all(first_two(floats) == (float2)(1, 0.5f)));
#ifndef KEEL_TARGET_OPENCL  // A CPU's OpenCL cannot tell its memories apart.
  CHECK(to_global(places[zero]) == memory + 1 && !to_global(places[zero + 1]) && !to_global(moving));
  CHECK(to_local(places[zero + 1]) == shared + 1 && to_private(moving) == own + 1 && !to_local(moving));
#endif
}
#endif
