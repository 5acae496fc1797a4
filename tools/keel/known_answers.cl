// Kernels that some CPU devices get wrong unless Keel can step in. Each is for one workgroup of 8,
// and `words` starts as 8 ones. doctor.cc has the answers.

kernel void long_loop(global uint* words) {
  uint total = 0;
  for (uint round = 0; round < 100000; ++round) total += words[round % 8];
  barrier(CLK_GLOBAL_MEM_FENCE);
  words[get_local_id(0)] = total;
}

// Only the first work-item adds, and none returns.
kernel void guard_between_barriers(global uint* words) {
  local uint total;
  const uint me = get_local_id(0), one = words[me];
  if (me == 0) total = 0;
  barrier(CLK_LOCAL_MEM_FENCE);
  if (me < one) {
    if (me >= words[0]) return;
    total += 7;
  }
  barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
  words[me] = total;
}

// All work-items run the first two rounds.
kernel void barrier_in_an_uneven_loop(global uint* words) {
  local uint ones[8];
  const uint me = get_local_id(0);
  ones[me] = words[me];
  barrier(CLK_LOCAL_MEM_FENCE);
  uint total = 0;
  for (uint round = 0; round < 2 + me; ++round) {
    total += ones[round % 8];
    if (round < 2) barrier(CLK_LOCAL_MEM_FENCE);
  }
  words[me] = total - me;
}

kernel void local_scalar(global uint* words) {
  local uint shared;
  const uint rounds = 3 + words[get_local_id(0)];
  uint seen = 0;
  shared = 0;
  for (uint round = 0; round < rounds; ++round) {
    barrier(CLK_LOCAL_MEM_FENCE);
    if (get_local_id(0) == 7) shared = seen + 1;
    barrier(CLK_LOCAL_MEM_FENCE);
    seen = shared;
  }
  words[get_local_id(0)] = seen;
}
