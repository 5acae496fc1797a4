// Makes one tile of a merge. The last merge writes the outputs, and any other writes `merged`.
K_KERNEL(K_PARAMETERS, global const k_item* runs, global const long* splits, global k_item* merged,
         const k_numbers k_n) {
  K_BEGIN_TILE
  const k_index own_row = K_MIN(first_row, k_n.rows - 1), number = own_row * k_n.tiles + tile_number;
  K_FIND_PAIR(first_column)
  const int count = (int)K_MIN(last - first_column, K_TILE);
  const k_index taken_before = (k_index)splits[number];
  k_index taken_after = middle - first;
  if (first_column + count < last) taken_after = (k_index)splits[number + 1];
  // The bounds matter only if `precedes` is no order. The result is then wrong, but stays inside.
  const int from_first = (int)K_MAX(K_MIN(taken_after - taken_before, count), 0);
  const k_index left_start = first + taken_before;
  const k_index right_start = middle + (first_column - left_start) - from_first;
  K_FOR_EACH_OWNED(0) {
    const int spot = own * K_ITEMS + K_LOCAL;
    const k_index column = (spot < from_first ? left_start : right_start) + spot;
    K_TURN_AT(own) = runs[own_row * k_n.columns + K_MIN(column, last - 1)];
  }
  barrier(CLK_LOCAL_MEM_FENCE);

  k_item items[K_OWNED];
  const int skipped = K_MIN(K_LOCAL * K_OWNED, count);
  K_MERGE_OWNED(items, 0, from_first, count, skipped)
  barrier(CLK_LOCAL_MEM_FENCE);
  K_FOR_EACH_OWNED(0) K_OWNED_AT(own) = items[own];
  barrier(CLK_LOCAL_MEM_FENCE);
  if (k_n.run < k_n.columns - k_n.run) {
    K_FOR_EACH_OWNED(0) {
      const int spot = own * K_ITEMS + K_LOCAL;
      if (spot < count && first_row < k_n.rows)
        merged[own_row * k_n.columns + first_column + spot] = K_TURN_AT(own);
    }
  } else {
    K_STORE_OPERANDS
  }
}
