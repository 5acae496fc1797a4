// A map in which some inputs are transposed. A workgroup takes a square tile. It reads those inputs
// down the tile's columns into local memory, and does all else along its rows, so that neighbouring
// work-items always touch neighbouring memory. The compiler drops the loads that are not used.
#define K_LINES (K_ITEMS / K_SIDE)
#define K_TURNS (K_SIDE / K_LINES)
#define K_LOCATE(at, row, column)                              \
  at = k_sheet_start;                                          \
  K_ADD_ROW(at, K_MIN(k_top + (row), k_n.k_height - 1))        \
  K_ADD_COLUMN(at, K_MIN(k_left + (column), k_n.k_width - 1))

K_KERNEL(K_PARAMETERS, const k_numbers k_n) {
  K_DECLARE_TILES(K_SIDE * (K_SIDE + 1))  // The spare column spreads a column over all banks.
  const k_index k_across = (k_n.k_width + K_SIDE - 1) / K_SIDE;
  const k_index k_down = (k_n.k_height + K_SIDE - 1) / K_SIDE;
  const k_index k_band = K_GROUP / k_across, k_sheet = k_band / k_down;
  const k_index k_left = (K_GROUP - k_band * k_across) * K_SIDE;
  const k_index k_top = (k_band - k_sheet * k_down) * K_SIDE;
  const int k_x = K_LOCAL % K_SIDE, k_y = K_LOCAL / K_SIDE;
  k_offsets k_sheet_start, k_at[K_TURNS];
  k_inputs k_in[K_TURNS];
  K_START(k_sheet_start)
  K_ADD_SHEET(k_sheet_start, K_MIN(k_sheet, k_n.k_sheets - 1))

#pragma unroll
  for (int k_turn = 0; k_turn < K_TURNS; ++k_turn) {
    const int k_line = k_y + k_turn * K_LINES;
    K_LOCATE(k_at[k_turn], k_x, k_line)
    const k_inputs k_crossed = k_fetch(K_ARGUMENTS, k_at[k_turn]);
    K_STAGE(k_crossed, k_line * (K_SIDE + 1) + k_x)
    K_LOCATE(k_at[k_turn], k_line, k_x)
    k_in[k_turn] = k_fetch(K_ARGUMENTS, k_at[k_turn]);
  }
  barrier(CLK_LOCAL_MEM_FENCE);
#pragma unroll
  for (int k_turn = 0; k_turn < K_TURNS; ++k_turn) {
    const int k_line = k_y + k_turn * K_LINES;
    K_UNSTAGE(k_in[k_turn], k_x * (K_SIDE + 1) + k_line)
    if (k_sheet < k_n.k_sheets && k_top + k_line < k_n.k_height && k_left + k_x < k_n.k_width)
      k_apply(K_ARGUMENTS, k_in[k_turn], k_at[k_turn]);
  }
}
