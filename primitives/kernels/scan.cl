// Scans one tile, of the operands or of the `nested` items. A summary only writes the tile's total
// to `carries`. Otherwise those hold the totals of all tiles up to each, which this one starts from.
#define K_PREPEND(item)                                       \
  {                                                           \
    const k_item earlier = item;                              \
    if (has_before) before = K_COMBINE(earlier, before);      \
    else before = earlier;                                    \
    has_before = true;                                        \
  }

K_KERNEL(K_PARAMETERS, global k_item* nested, global k_item* carries, const k_numbers k_n) {
  K_BEGIN_TILE
  local k_item totals[K_ITEMS], team_totals[K_ITEMS / 16 + 1];
  if (k_n.is_nested) {
    K_LOAD_ITEMS(nested)
  } else {
    K_LOAD_OPERANDS
  }
  barrier(CLK_LOCAL_MEM_FENCE);

  k_item items[K_OWNED];
  items[0] = K_OWNED_AT(0);
  K_FOR_EACH_OWNED(1) items[own] = K_COMBINE(items[own - 1], K_OWNED_AT(own));
  totals[K_LOCAL] = items[K_OWNED - 1];
  barrier(CLK_LOCAL_MEM_FENCE);

  // What comes before a work-item: others in its team of 16, other teams, and other tiles.
  const int lanes = span / K_OWNED, lane = K_LOCAL & (lanes - 1);
  const k_index own_row = first_row + (K_LOCAL * K_OWNED >> K_SPAN_BITS);
  k_item before = items[0];
  bool has_before = false;
  for (int back = 1; back <= lane % 16; ++back) K_PREPEND(totals[K_LOCAL - back])
  if (lane % 16 == 15) team_totals[K_LOCAL / 16] = K_COMBINE(before, items[K_OWNED - 1]);
  barrier(CLK_LOCAL_MEM_FENCE);
  for (int back = 1; back <= lane / 16; ++back) K_PREPEND(team_totals[K_LOCAL / 16 - back])
  if (!k_n.is_summary && tile_number > 0 && own_row < k_n.rows)
    K_PREPEND(carries[own_row * k_n.tiles + tile_number - 1])

  if (has_before) {
    K_FOR_EACH_OWNED(0) items[own] = K_COMBINE(before, items[own]);
  }
  if (!k_n.is_summary) {
    K_FOR_EACH_OWNED(0) K_OWNED_AT(own) = items[own];
  } else if (lane == lanes - 1 && own_row < k_n.rows) {
    carries[own_row * k_n.tiles + tile_number] = items[K_OWNED - 1];
  }
  barrier(CLK_LOCAL_MEM_FENCE);
  if (!k_n.is_summary && k_n.is_nested) {
    K_STORE_ITEMS(nested)
  } else if (!k_n.is_summary) {
    K_STORE_OPERANDS
  }
}
