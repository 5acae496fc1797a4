// A work-item loads K_DEPTH elements before it uses any, which keeps a GPU's memory busy. Past the
// end it loads the last element again, so that no branch stands between the loads.
K_KERNEL(K_PARAMETERS, const k_numbers k_n) {
  const k_index k_first = K_GROUP * (K_DEPTH * K_ITEMS) + K_LOCAL;
  k_offsets k_at[K_DEPTH];
  k_inputs k_in[K_DEPTH];
#pragma unroll
  for (int k_turn = 0; k_turn < K_DEPTH; ++k_turn) {
    K_START(k_at[k_turn])
    K_ADD_ELEMENT(k_at[k_turn], K_MIN(k_first + k_turn * K_ITEMS, k_n.k_count - 1))
    k_in[k_turn] = k_fetch(K_ARGUMENTS, k_at[k_turn]);
  }
#pragma unroll
  for (int k_turn = 0; k_turn < K_DEPTH; ++k_turn) {
    if (k_first + k_turn * K_ITEMS < k_n.k_count) k_apply(K_ARGUMENTS, k_in[k_turn], k_at[k_turn]);
  }
}
