// Sorts each slot of a tile. It goes to `runs` if the row has more tiles, and else to the outputs.
K_KERNEL(K_PARAMETERS, global k_item* runs, const k_numbers k_n) {
  K_BEGIN_TILE
  K_LOAD_OPERANDS
  barrier(CLK_LOCAL_MEM_FENCE);

  const int own_start = K_LOCAL * K_OWNED;
  const int slot_end = (own_start & ~(span - 1)) + (int)K_MIN(k_n.columns - first_column, span);
  k_item items[K_OWNED];
  K_FOR_EACH_OWNED(0) items[own] = K_OWNED_AT(own);
  // Only neighbours are swapped, which keeps equal items in order.
  for (int round = 0; round < K_OWNED / 2; ++round) {
#pragma unroll
    for (int pair = 0; pair < K_OWNED - 1; ++pair) {
      const int own = pair < K_OWNED / 2 ? 2 * pair : 2 * pair - K_OWNED + 1;
      const k_item a = items[own], b = items[own + 1];
      if ((own_start + own + 1 < slot_end) & K_PRECEDES(b, a)) {
        items[own] = b;
        items[own + 1] = a;
      }
    }
  }

  K_FOR_EACH_OWNED(0) K_OWNED_AT(own) = items[own];
  barrier(CLK_LOCAL_MEM_FENCE);
  for (int run = K_OWNED; run < span; run *= 2) {
    const int pair = own_start & ~(2 * run - 1);
    const int first = K_MIN(pair, slot_end), middle = K_MIN(pair + run, slot_end);
    const int last = K_MIN(pair + 2 * run, slot_end), skipped = K_MIN(own_start, last) - first;
    K_MERGE_OWNED(items, first, middle, last, skipped)
    barrier(CLK_LOCAL_MEM_FENCE);
    K_FOR_EACH_OWNED(0) K_OWNED_AT(own) = items[own];
    barrier(CLK_LOCAL_MEM_FENCE);
  }
  if (k_n.tiles > 1) {
    K_STORE_ITEMS(runs)
  } else {
    K_STORE_OPERANDS
  }
}
