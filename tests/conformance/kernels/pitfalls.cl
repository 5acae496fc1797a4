// Valid kernels that CPU devices have got wrong, or have ended the process for.

kernel void sum_in_a_long_loop(global const uint* in, global uint* out, uint outer, uint inner) {
  uint total = 0;
  for (uint round = 0; round < outer; ++round) {
    for (uint index = 0; index < inner; ++index) total += in[index] + round;
  }
  out[get_global_id(0)] = total;
}

// A lane that is no work-item reads a stride of 0, and would never leave the first loop.
kernel void count_strides(global const uint* strides, global uint* out, uint end) {
  const uint stride = strides[get_global_id(0)];
  uint count = 0;
  for (uint at = 0; at < end; at += stride) ++count;
  for (uint at = 0; at < end; at += strides[0]) count += 1000;
  out[get_global_id(0)] = count;
}

kernel void read_if_given(global const uint* optional, global uint* out, uint count) {
  uint total = count > 0 ? *optional : 5;
  for (uint index = 0; index < count; ++index) total += optional[index];
  out[get_global_id(0)] = total;
}

// What has no specified value goes to `ignored`.
kernel void divide(global int* out, global long* ignored, int zero, int minus_one) {
  const int me = get_global_id(0);
  const int4 mixed = (int4)(me, 70, 80, -90) / (int4)(zero, 7, zero, minus_one);
  ignored[me] = mixed.x + mixed.z + me % zero + (uint)me / (uint)zero + (char)me / (char)zero +
                (ulong)me % (ulong)zero + (INT_MIN + zero) / minus_one +
                (LONG_MIN + zero) % minus_one;
  out[me] = mixed.y + mixed.w + 60 / (me + 1) + me / minus_one;
}

kernel void least_and_greatest(global const float* restrict in, uint count,
                               global float* restrict out) {
  local float least[64], greatest[64];
  const uint me = get_local_id(0);
  float low = MAXFLOAT, high = -MAXFLOAT;
  for (uint at = me; at < count; at += get_local_size(0)) {
    low = min(low, in[at]);
    high = max(high, in[at]);
  }
  least[me] = low;
  greatest[me] = high;
  barrier(CLK_LOCAL_MEM_FENCE);
  for (uint gap = 1; gap < get_local_size(0); gap *= 2) {
    if (me + gap < get_local_size(0) && me % (2 * gap) == 0) {
      least[me] = min(least[me], least[me + gap]);
      greatest[me] = max(greatest[me], greatest[me + gap]);
    }
    barrier(CLK_LOCAL_MEM_FENCE);
  }
  if (me == 0) {
    out[0] = least[0];
    out[1] = greatest[0];
  }
}

// With used <= size, no work-item returns.
kernel void mark_between_barriers(global uint* out, uint used, uint size) {
  local uint marks;
  const uint me = get_local_id(0);
  if (me == 0) marks = 0;
  barrier(CLK_LOCAL_MEM_FENCE);
  if (me < used) {
    if (me >= size) return;
    atomic_or(&marks, 1u << me);
  }
  barrier(CLK_LOCAL_MEM_FENCE);
  out[me] = marks;
}

static void rotate_words(local uint* words) {
  const uint next = words[(get_local_id(0) + 1) % get_local_size(0)];
  barrier(CLK_LOCAL_MEM_FENCE);
  words[get_local_id(0)] = next;
  barrier(CLK_LOCAL_MEM_FENCE);
}

// All work-items run the first rounds, which have the barriers, and then each some more.
kernel void rotate_in_uneven_loops(global uint* out, uint shared_rounds) {
  local uint words[8];
  const uint me = get_local_id(0);
  words[me] = me;
  barrier(CLK_LOCAL_MEM_FENCE);
  uint total = 0;
  for (uint round = 0; round < shared_rounds + me; ++round) {
    total = total * 3 + words[me];
    if (round < shared_rounds) rotate_words(words);
  }
  out[get_global_id(0)] = total;
}

// All work-items write the variable before any reads it, as if it were private.
kernel void pass_on_a_scalar(global uint* out, uint rounds) {
  local uint passed;
  passed = 0;
  barrier(CLK_LOCAL_MEM_FENCE);
  uint seen = 0;
  for (uint round = 0; round < rounds; ++round) {
    barrier(CLK_LOCAL_MEM_FENCE);
    if (get_local_id(0) == round) passed = seen + 10;
    barrier(CLK_LOCAL_MEM_FENCE);
    seen = passed;
  }
  out[get_local_id(0)] = seen;
}
