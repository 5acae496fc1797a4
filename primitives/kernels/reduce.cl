// One pass of a reduction, as reduce.cc plans it. The first pass reads the operands, and a later one
// the `earlier` totals. The last writes the outputs, and any other the `later` totals.
//
// A formula need not have an identity, so a lane's total starts as its first item.
#define K_TAKE(item)                                \
  {                                                 \
    const k_item taken = item;                      \
    if (has_total) total = K_COMBINE(total, taken); \
    else total = taken;                             \
    has_total = true;                               \
  }
#define K_TAKE_TREE(items, count)                                              \
  _Pragma("unroll") for (int leaf = (count) - 1; leaf > 0; --leaf)             \
      items[(leaf - 1) / 2] = K_COMBINE(items[(leaf - 1) / 2], items[leaf]);   \
  K_TAKE(items[0])
#define K_ROUND (K_DEPTH * K_PACK)  // The items that a lane loads at once.

K_KERNEL(K_PARAMETERS, global const k_item* earlier, global k_item* later, const k_numbers k_n) {
  local k_item totals[K_ITEMS];
  const int lanes = 1 << k_n.lane_bits, spacing = 1 << k_n.spacing_bits;
  const int lane = K_LOCAL >> k_n.spacing_bits & (lanes - 1);
  const int slot = spacing == 1 ? K_LOCAL >> k_n.lane_bits : K_LOCAL & (spacing - 1);
  const k_index block = K_GROUP / k_n.chunks, chunk = K_GROUP - block * k_n.chunks;
  const k_index row = block * (K_ITEMS >> k_n.lane_bits) + slot;
  const k_index begin = chunk * k_n.chunk;
  const k_index end = row < k_n.rows ? K_MIN(begin + k_n.chunk, k_n.columns) : begin;
  const int busy_lanes = (int)K_MIN(end - begin, lanes);
  k_offsets start;
  K_START(start)
  K_ADD_ROW(start, K_MIN(row, k_n.rows - 1))

  k_item total;
  bool has_total = false;
  k_index next = begin;
  if (k_n.is_first) {
#if K_DEPTH
    for (; next + K_ROUND * lanes <= end; next += K_ROUND * lanes) {
      k_item items[K_ROUND];
#pragma unroll
      for (int turn = 0; turn < K_DEPTH; ++turn) {
        k_offsets at = start;
        K_ADD_COLUMN(at, next + (turn * lanes + lane) * K_PACK)
#if K_PACK > 1
        k_inputs inputs[K_PACK];
        K_FETCH_PACK(inputs, at)
#pragma unroll
        for (int part = 0; part < K_PACK; ++part) {
          items[turn * K_PACK + part] = k_load(K_ARGUMENTS, inputs[part], at);
          K_ADD_COLUMN(at, 1)
        }
#else
        items[turn] = K_LOAD(at);
#endif
      }
      K_TAKE_TREE(items, K_ROUND)
    }
#endif
    for (next += lane; next < end; next += lanes) {
      k_offsets at = start;
      K_ADD_COLUMN(at, next)
      K_TAKE(K_LOAD(at))
    }
  } else {
    const k_index first = row * k_n.columns + lane;
#if K_DEPTH
    for (; next + 8 * lanes <= end; next += 8 * lanes) {
      k_item items[8];
#pragma unroll
      for (int turn = 0; turn < 8; ++turn) items[turn] = earlier[first + next + turn * lanes];
      K_TAKE_TREE(items, 8)
    }
#endif
    for (; next + lane < end; next += lanes) K_TAKE(earlier[first + next])
  }

  // The lanes' totals meet in two steps of up to 16 each.
  if (has_total) totals[K_LOCAL] = total;
  barrier(CLK_LOCAL_MEM_FENCE);
  if (lane < 16 && lane + 16 < busy_lanes) {
    for (int other = 16; lane + other < busy_lanes; other += 16)
      total = K_COMBINE(total, totals[K_LOCAL + other * spacing]);
    totals[K_LOCAL] = total;
  }
  barrier(CLK_LOCAL_MEM_FENCE);
  if (lane == 0 && row < k_n.rows) {
    for (int other = 1; other < K_MIN(busy_lanes, 16); ++other)
      total = K_COMBINE(total, totals[K_LOCAL + other * spacing]);
#if K_HAS_IDENTITY
    if (!has_total) total = k_identity(K_ARGUMENTS);
#endif
    if (k_n.chunks > 1) later[row * k_n.chunks + chunk] = total;
    else k_store(K_ARGUMENTS, total, start);
  }
}
