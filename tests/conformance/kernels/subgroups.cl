// Subgroups, whatever their size. Each work-item checks its own results against a plain loop.
#pragma OPENCL EXTENSION cl_khr_subgroups : enable

#define CHECK(condition) \
  if (!(condition)) atomic_cmpxchg(failed, 0, __LINE__)

int value_of(uint subgroup, uint lane) { return (int)((subgroup * 7 + lane * 37) % 23) - 11; }

// `places` gets four words for each work-item.
kernel void subgroup_places(global uint* places) {
  const size_t item = get_local_id(1) * get_local_size(0) + get_local_id(0);
  const uint4 place = (uint4)(get_sub_group_id(), get_sub_group_local_id(), get_sub_group_size(), get_num_sub_groups());
  vstore4(place, item, places + 1);
  places[0] = get_max_sub_group_size();
}

kernel void subgroup_sums(global uint* failed) {
  const uint subgroup = get_sub_group_id(), lane = get_sub_group_local_id(), size = get_sub_group_size();
  const int mine = value_of(subgroup, lane);
  int sum = 0, before = 0, least = INT_MAX, most_before = INT_MIN;
  for (uint other = 0; other < size; ++other) {
    const int value = value_of(subgroup, other);
    sum += value;
    least = min(least, value);
    if (other < lane) before += value, most_before = max(most_before, value);
  }
  CHECK(sub_group_reduce_add(mine) == sum);
  CHECK(sub_group_reduce_add(mine * 0.5f) == sum * 0.5f);
  CHECK(sub_group_reduce_add(mine * 0x100000001L) == sum * 0x100000001L);
  CHECK(sub_group_reduce_min(mine) == least);
  CHECK(sub_group_reduce_max(-(double)mine) == -least);
  CHECK(sub_group_scan_inclusive_add(mine) == before + mine);
  CHECK(sub_group_scan_exclusive_add((uint)mine) == (uint)before);
  CHECK(sub_group_scan_exclusive_max(mine) == most_before);
  CHECK(sub_group_broadcast(mine, size - 1) == value_of(subgroup, size - 1));
  CHECK(sub_group_all(mine >= least) && !sub_group_all(mine > least));
  CHECK(sub_group_any(mine == least) && !sub_group_any(mine < least));

  local int notes[256];
  notes[get_local_id(0)] = mine;
  sub_group_barrier(CLK_LOCAL_MEM_FENCE);
  CHECK(notes[get_local_id(0) - lane + (lane + 1) % size] == value_of(subgroup, (lane + 1) % size));
}

kernel void subgroup_shuffles(global uint* failed) {
  const uint subgroup = get_sub_group_id(), lane = get_sub_group_local_id(), size = get_sub_group_size();
  const int mine = value_of(subgroup, lane);
  CHECK(sub_group_shuffle((char)mine, size - 1 - lane) == value_of(subgroup, size - 1 - lane));
  const double partner = sub_group_shuffle_xor((double)mine, size > 1);
  CHECK((lane ^ 1) >= size || partner == value_of(subgroup, lane ^ 1));
  const uint4 positive = sub_group_ballot(mine > 0);
  for (uint other = 0; other < size && other < 32; ++other)
    CHECK((positive.x >> other & 1) == (value_of(subgroup, other) > 0));
}

// A vendor that has subgroups of its own may lack these.
#if defined(cl_khr_subgroup_shuffle_relative) && defined(cl_khr_subgroup_non_uniform_vote)
kernel void subgroup_votes(global uint* failed) {
  const uint subgroup = get_sub_group_id(), lane = get_sub_group_local_id(), size = get_sub_group_size();
  const int mine = value_of(subgroup, lane);
  const int above = sub_group_shuffle_down(mine, 2), below = sub_group_shuffle_up(mine, 1);
  CHECK(lane + 2 >= size || above == value_of(subgroup, lane + 2));
  CHECK(lane == 0 || below == value_of(subgroup, lane - 1));
  // Only the odd lanes come here.
  if (lane % 2) {
    const uint4 here = sub_group_ballot(1);
    CHECK(sub_group_ballot_bit_count(here) == size / 2 && sub_group_ballot_exclusive_scan(here) == lane / 2);
    CHECK(sub_group_ballot_find_lsb(here) == 1 && sub_group_ballot_find_msb(here) == size / 2 * 2 - 1);
    const int elected = sub_group_elect(), first = sub_group_broadcast_first(mine);
    const int all_odd = sub_group_non_uniform_all(lane % 2), equal = sub_group_non_uniform_all_equal(lane);
    CHECK(!elected == (lane != 1) && first == value_of(subgroup, 1) && all_odd && !equal == (size > 3));
  }
}
#endif

// Each subgroup meets another number of barriers and fences.
kernel void uneven_rounds(global uint* total) {
  for (uint round = 0; round < get_sub_group_id(); ++round) {
    if (get_sub_group_local_id() == 0) atomic_inc(total);
    sub_group_barrier(CLK_LOCAL_MEM_FENCE);
    mem_fence(CLK_GLOBAL_MEM_FENCE);
  }
  total[1] = get_num_sub_groups();
}
