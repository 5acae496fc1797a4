// Subgroups. Each target gives a few primitives, and the functions are written once on those. A set
// of lanes is a uint4 with a bit for each.
//
// On NVIDIA's OpenCL, which has no subgroup functions, a subgroup is a warp. On any other that has
// none, it is one work-item.

//: opencl: keel_subgroup_macros cl_khr_subgroups __opencl_c_subgroups cl_khr_subgroup_shuffle
//: cl_khr_subgroup_shuffle_relative cl_khr_subgroup_ballot cl_khr_subgroup_non_uniform_vote
//: memory_scope_sub_group
#if !defined(cl_khr_subgroups) && !defined(__opencl_c_subgroups) && !defined(cl_intel_subgroups)
#define KEEL_ADDS_SUBGROUPS
#define cl_khr_subgroups 1
#define __opencl_c_subgroups 1
#define cl_khr_subgroup_shuffle 1
#define cl_khr_subgroup_shuffle_relative 1
#define cl_khr_subgroup_ballot 1
#define cl_khr_subgroup_non_uniform_vote 1
#define memory_scope_sub_group memory_scope_work_group
#elif !defined(cl_khr_subgroups)
#define cl_khr_subgroups 1
#endif

//: all if KEEL_ADDS_SUBGROUPS: keel_subgroup_width keel_subgroup_size keel_subgroup_id keel_subgroup_count
//: keel_lane keel_ballot keel_lanes keel_shuffle_word keel_subgroup_barrier
// With keel_subgroup_macros. All but the last subgroup of a workgroup are full.
#define keel_subgroup_count() ((keel_workgroup_items() - 1) / keel_subgroup_width() + 1)
#define keel_subgroup_size() \
  min(keel_workgroup_items() - keel_subgroup_id() * keel_subgroup_width(), keel_subgroup_width())
#ifdef KEEL_TARGET_VULKAN
uint keel_subgroup_width(void);
uint keel_subgroup_id(void);
uint keel_lane(void);
uint4 keel_ballot(int test, bool uniform);
uint keel_shuffle_word(uint4 lanes, uint word, uint from);
void keel_subgroup_barrier(void);
#else
#if defined(KEEL_TARGET_AMD)
#define keel_subgroup_width() ((uint)__builtin_amdgcn_wavefrontsize())
#elif defined(KEEL_TARGET_CUDA) || defined(__NV_CL_C_VERSION)
#define KEEL_HAS_WARPS
#define keel_subgroup_width() 32u
#else
#define keel_subgroup_width() 1u
#endif
#define keel_subgroup_id() (keel_linear_id() / keel_subgroup_width())
#define keel_lane() (keel_linear_id() % keel_subgroup_width())

// keel_ballot gives the lanes for which `test` holds. `uniform` promises that the whole subgroup
// calls it. keel_shuffle_word gives the word of the lane `from`, and all of `lanes` call it.
#if defined(KEEL_TARGET_AMD)
KEEL_HELPER uint4 keel_ballot(int test, bool uniform) {
  const ulong bits = __builtin_amdgcn_uicmp(test, 0, 33);  // 33 is "not equal".
  return (uint4)(bits, bits >> 32, 0, 0);
}
KEEL_HELPER uint keel_shuffle_word(uint4 lanes, uint word, uint from) { return __builtin_amdgcn_ds_bpermute(4 * from, word); }
KEEL_HELPER void keel_subgroup_barrier(void) {
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "wavefront");
  __builtin_amdgcn_wave_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "wavefront");
}
#elif defined(KEEL_HAS_WARPS)
// A warp's lanes may have drifted apart. An instruction waits for those in its mask.
KEEL_HELPER uint4 keel_ballot(int test, bool uniform) {
  uint mask = UINT_MAX >> (32 - keel_subgroup_size()), bits;
  if (!uniform) __asm__ volatile("activemask.b32 %0;" : "=r"(mask));
  __asm__ volatile("{ .reg .pred p; setp.ne.s32 p, %1, 0; vote.sync.ballot.b32 %0, p, %2; }" : "=r"(bits) : "r"(test), "r"(mask));
  return (uint4)(bits, 0, 0, 0);
}
KEEL_HELPER uint keel_shuffle_word(uint4 lanes, uint word, uint from) {
  uint result;
  __asm__ volatile("shfl.sync.idx.b32 %0, %1, %2, 31, %3;" : "=r"(result) : "r"(word), "r"(from), "r"(lanes.x));
  return result;
}
KEEL_HELPER void keel_subgroup_barrier(void) {
  __asm__ volatile("bar.warp.sync %0;" : : "r"(UINT_MAX >> (32 - keel_subgroup_size())) : "memory");
}
#else
KEEL_HELPER uint4 keel_ballot(int test, bool uniform) { return (uint4)(test != 0, 0, 0, 0); }
KEEL_HELPER uint keel_shuffle_word(uint4 lanes, uint word, uint from) { return word; }
KEEL_HELPER void keel_subgroup_barrier(void) {}
#endif
#endif
// The lanes that are here.
#define keel_lanes(uniform) keel_ballot(1, uniform)

//: all if KEEL_ADDS_SUBGROUPS: keel_lanes_below keel_count_lanes keel_first_lane keel_last_lane keel_has_lane
// With keel_subgroup_macros.
KEEL_HELPER uint keel_bits_below(int bit) { return bit <= 0 ? 0 : bit >= 32 ? UINT_MAX : (1u << bit) - 1; }
KEEL_HELPER uint4 keel_lanes_below(int lane) {
  return (uint4)(keel_bits_below(lane), keel_bits_below(lane - 32), keel_bits_below(lane - 64), keel_bits_below(lane - 96));
}
KEEL_HELPER uint keel_count_lanes(uint4 lanes) { return popcount(lanes.x) + popcount(lanes.y) + popcount(lanes.z) + popcount(lanes.w); }
KEEL_HELPER uint keel_last_lane(uint4 lanes) {
  return lanes.w ? 127 - clz(lanes.w) : lanes.z ? 95 - clz(lanes.z) : lanes.y ? 63 - clz(lanes.y) : 31 - clz(lanes.x);
}
KEEL_HELPER uint keel_first_lane(uint4 lanes) {
  const uint word = lanes.x ? lanes.x : lanes.y ? lanes.y : lanes.z ? lanes.z : lanes.w;
  return (lanes.x ? 0 : lanes.y ? 32 : lanes.z ? 64 : 96) + popcount(~word & (word - 1));
}
KEEL_HELPER int keel_has_lane(uint4 lanes, uint lane) {
  return (lane < 32 ? lanes.x : lane < 64 ? lanes.y : lane < 96 ? lanes.z : lanes.w) >> lane % 32 & 1;
}

//: all if KEEL_ADDS_SUBGROUPS: keel_from_lane
#if defined(KEEL_ADDS_HALF) || defined(KEEL_VENDOR_HAS_HALF)
#define KEEL_LANE_TYPES(F, ...) KEEL_INTEGERS(F, __VA_ARGS__) KEEL_HALF(F, __VA_ARGS__) KEEL_FLOATS(F, __VA_ARGS__)
#else
#define KEEL_LANE_TYPES(F, ...) KEEL_INTEGERS(F, __VA_ARGS__) KEEL_FLOATS(F, __VA_ARGS__)
#endif
#define KEEL_FROM_LANE(T, I, unused)                                                     \
  KEEL_HELPER T keel_from_lane(uint4 lanes, T x, uint from) {                            \
    const ulong bits = KEEL_AS(I, x);                                                    \
    const ulong high = sizeof(T) == 8 ? keel_shuffle_word(lanes, bits >> 32, from) : 0;  \
    return KEEL_AS(T, (I)(high << 32 | keel_shuffle_word(lanes, bits, from)));           \
  }
KEEL_LANE_TYPES(KEEL_FROM_LANE, 0)

//: all if KEEL_ADDS_SUBGROUPS: keel_scan_add keel_scan_min keel_scan_max
#define KEEL_COMBINE_add(T, a, b) (T)((T)0.5f != 0 ? (T)(a + b) : (T)((ulong)a + (ulong)b))
#define KEEL_COMBINE_min(T, a, b) (b < a || a != a ? b : a)
#define KEEL_COMBINE_max(T, a, b) (b > a || a != a ? b : a)
#define KEEL_NEUTRAL_add(T) (T)0
#define KEEL_NEUTRAL_min KEEL_HIGHEST
#define KEEL_NEUTRAL_max KEEL_LOWEST
// An inclusive scan. It doubles its step, unless lanes that have returned leave gaps.
#define KEEL_SCAN(T, I, name, combine, neutral)                                              \
  KEEL_HELPER T name(uint4 lanes, T x) {                                                     \
    const uint lane = keel_lane();                                                           \
    if (keel_count_lanes(lanes) == keel_last_lane(lanes) + 1) {                              \
      for (uint reach = 1; reach < keel_subgroup_width(); reach *= 2) {                      \
        const T earlier = keel_from_lane(lanes, x, lane >= reach ? lane - reach : lane);     \
        x = lane >= reach ? combine(T, earlier, x) : x;                                      \
      }                                                                                      \
      return x;                                                                              \
    }                                                                                        \
    T total = neutral(T);                                                                    \
    for (uint from = 0; from <= keel_last_lane(lanes); ++from) {                             \
      const T other = keel_from_lane(lanes, x, keel_has_lane(lanes, from) ? from : lane);    \
      total = from <= lane && keel_has_lane(lanes, from) ? combine(T, total, other) : total; \
    }                                                                                        \
    return total;                                                                            \
  }
KEEL_LANE_TYPES(KEEL_SCAN, $NAME, KEEL_COMBINE_$LAST, KEEL_NEUTRAL_$LAST)

//: all if KEEL_ADDS_SUBGROUPS: sub_group_reduce_add sub_group_reduce_min sub_group_reduce_max
#define KEEL_REDUCE(T, I, name, scan)                                     \
  KEEL_BUILTIN(T, name)(T x) {                                            \
    const uint4 lanes = keel_lanes(true);                                 \
    return keel_from_lane(lanes, scan(lanes, x), keel_last_lane(lanes));  \
  }
KEEL_LANE_TYPES(KEEL_REDUCE, $NAME, keel_scan_$LAST)

//: all if KEEL_ADDS_SUBGROUPS: sub_group_scan_inclusive_add sub_group_scan_inclusive_min
//: sub_group_scan_inclusive_max
#define KEEL_INCLUSIVE(T, I, name, scan) KEEL_BUILTIN(T, name)(T x) { return scan(keel_lanes(true), x); }
KEEL_LANE_TYPES(KEEL_INCLUSIVE, $NAME, keel_scan_$LAST)

//: all if KEEL_ADDS_SUBGROUPS: sub_group_scan_exclusive_add sub_group_scan_exclusive_min
//: sub_group_scan_exclusive_max
#define KEEL_EXCLUSIVE(T, I, name, scan, neutral)                                                  \
  KEEL_BUILTIN(T, name)(T x) {                                                                     \
    const uint4 lanes = keel_lanes(true), earlier = lanes & keel_lanes_below(keel_lane());         \
    const bool first = keel_count_lanes(earlier) == 0;                                             \
    x = keel_from_lane(lanes, scan(lanes, x), first ? keel_lane() : keel_last_lane(earlier));      \
    return first ? neutral(T) : x;                                                                 \
  }
KEEL_LANE_TYPES(KEEL_EXCLUSIVE, $NAME, keel_scan_$LAST, KEEL_NEUTRAL_$LAST)

//: all if KEEL_ADDS_SUBGROUPS: sub_group_broadcast sub_group_shuffle sub_group_shuffle_xor
//: sub_group_shuffle_up sub_group_shuffle_down
// Only a broadcast needs the whole subgroup.
#define KEEL_LANE_broadcast true, index
#define KEEL_LANE_shuffle false, index
#define KEEL_LANE_xor false, keel_lane() ^ index
#define KEEL_LANE_up false, keel_lane() - index
#define KEEL_LANE_down false, keel_lane() + index
#define KEEL_MOVE_FROM(T, name, uniform, from) \
  KEEL_BUILTIN(T, name)(T x, uint index) { return keel_from_lane(keel_lanes(uniform), x, (from) % keel_subgroup_width()); }
#define KEEL_MOVE(T, I, ...) KEEL_MOVE_FROM(T, __VA_ARGS__)
KEEL_LANE_TYPES(KEEL_MOVE, $NAME, KEEL_LANE_$LAST)

//: all if KEEL_ADDS_SUBGROUPS: sub_group_non_uniform_broadcast
#define KEEL_OF_LANE(lane, unused, from) keel_from_lane(lanes, x lane, from)
#define KEEL_BROADCAST_WIDTH(n, T)                                          \
  KEEL_BUILTIN(T##n, sub_group_non_uniform_broadcast)(T##n x, uint index) { \
    const uint4 lanes = keel_lanes(false);                                  \
    return (T##n)(KEEL_EACH##n(KEEL_OF_LANE, index));                       \
  }
#define KEEL_BROADCAST(T, I, unused) KEEL_WIDTHS(KEEL_BROADCAST_WIDTH, T)
KEEL_LANE_TYPES(KEEL_BROADCAST, 0)

//: all if KEEL_ADDS_SUBGROUPS: sub_group_broadcast_first
#define KEEL_BROADCAST_FIRST(T, I, unused)                    \
  KEEL_BUILTIN(T, sub_group_broadcast_first)(T x) {           \
    const uint4 lanes = keel_lanes(false);                    \
    return keel_from_lane(lanes, x, keel_first_lane(lanes));  \
  }
KEEL_LANE_TYPES(KEEL_BROADCAST_FIRST, 0)

//: all if KEEL_ADDS_SUBGROUPS: sub_group_non_uniform_all_equal
#define KEEL_ALL_EQUAL(T, I, unused)                                                                   \
  KEEL_BUILTIN(int, sub_group_non_uniform_all_equal)(T x) {                                            \
    const uint4 lanes = keel_lanes(false);                                                             \
    return keel_count_lanes(keel_ballot(x != keel_from_lane(lanes, x, keel_first_lane(lanes)), false)) == 0; \
  }
KEEL_LANE_TYPES(KEEL_ALL_EQUAL, 0)

//: all if KEEL_ADDS_SUBGROUPS: sub_group_all sub_group_any
#define KEEL_VOTE_all(uniform) keel_count_lanes(keel_ballot(!test, uniform)) == 0
#define KEEL_VOTE_any(uniform) keel_count_lanes(keel_ballot(test, uniform)) != 0
KEEL_BUILTIN(int, $NAME)(int test) { return KEEL_VOTE_$LAST(true); }

//: all if KEEL_ADDS_SUBGROUPS: sub_group_non_uniform_all sub_group_non_uniform_any
// With sub_group_$LAST.
KEEL_BUILTIN(int, $NAME)(int test) { return KEEL_VOTE_$LAST(false); }

//: all if KEEL_ADDS_SUBGROUPS: sub_group_elect
KEEL_BUILTIN(int, sub_group_elect)(void) { return keel_lane() == keel_first_lane(keel_lanes(false)); }

//: all if KEEL_ADDS_SUBGROUPS: sub_group_ballot
KEEL_BUILTIN(uint4, sub_group_ballot)(int test) { return keel_ballot(test, false); }

//: all if KEEL_ADDS_SUBGROUPS: sub_group_inverse_ballot
KEEL_BUILTIN(int, sub_group_inverse_ballot)(uint4 lanes) { return keel_has_lane(lanes, keel_lane()); }

//: all if KEEL_ADDS_SUBGROUPS: sub_group_ballot_bit_extract
KEEL_BUILTIN(int, sub_group_ballot_bit_extract)(uint4 lanes, uint lane) { return keel_has_lane(lanes, lane); }

//: all if KEEL_ADDS_SUBGROUPS: sub_group_ballot_bit_count sub_group_ballot_inclusive_scan
//: sub_group_ballot_exclusive_scan sub_group_ballot_find_lsb sub_group_ballot_find_msb
#define KEEL_sub_group_ballot_bit_count keel_count_lanes(lanes)
#define KEEL_sub_group_ballot_inclusive_scan keel_count_lanes(lanes & keel_lanes_below(keel_lane() + 1))
#define KEEL_sub_group_ballot_exclusive_scan keel_count_lanes(lanes & keel_lanes_below(keel_lane()))
#define KEEL_sub_group_ballot_find_lsb keel_first_lane(lanes)
#define KEEL_sub_group_ballot_find_msb keel_last_lane(lanes)
KEEL_BUILTIN(uint, $NAME)(uint4 lanes) {
  lanes &= keel_lanes_below(keel_subgroup_size());
  return KEEL_$NAME;
}

//: all if KEEL_ADDS_SUBGROUPS: get_sub_group_eq_mask get_sub_group_ge_mask get_sub_group_gt_mask
//: get_sub_group_le_mask get_sub_group_lt_mask
#define KEEL_get_sub_group_eq_mask through & ~below
#define KEEL_get_sub_group_ge_mask every & ~below
#define KEEL_get_sub_group_gt_mask every & ~through
#define KEEL_get_sub_group_le_mask through
#define KEEL_get_sub_group_lt_mask below
KEEL_BUILTIN(uint4, $NAME)(void) {
  const uint4 below = keel_lanes_below(keel_lane()), through = keel_lanes_below(keel_lane() + 1);
  const uint4 every = keel_lanes_below(keel_subgroup_width());
  return KEEL_$NAME;
}

//: all if KEEL_ADDS_SUBGROUPS: get_sub_group_size get_max_sub_group_size get_num_sub_groups
//: get_enqueued_num_sub_groups get_sub_group_id get_sub_group_local_id
#define KEEL_get_sub_group_size keel_subgroup_size()
#define KEEL_get_max_sub_group_size keel_subgroup_width()
#define KEEL_get_num_sub_groups keel_subgroup_count()
#define KEEL_get_enqueued_num_sub_groups keel_subgroup_count()
#define KEEL_get_sub_group_id keel_subgroup_id()
#define KEEL_get_sub_group_local_id keel_lane()
KEEL_BUILTIN(uint, $NAME)(void) { return KEEL_$NAME; }

//: all if KEEL_ADDS_SUBGROUPS: sub_group_barrier
KEEL_BUILTIN(void, sub_group_barrier)(cl_mem_fence_flags flags) { keel_subgroup_barrier(); }
#ifdef KEEL_VERSION_2
KEEL_BUILTIN(void, sub_group_barrier)(cl_mem_fence_flags flags, memory_scope scope) {
  keel_fence(flags, memory_order_seq_cst, scope);
  keel_subgroup_barrier();
}
#endif
