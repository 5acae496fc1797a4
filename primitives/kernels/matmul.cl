// A square of K_SIDE work-items makes one tile of a product, with K_EACH x K_EACH sums in each.
//
// The terms pass through local memory, K_STEP at a time. There are two places for them, so that the
// next ones load while these are multiplied. A "line" is a row of the left operand or a column of the
// right one. After K_RUN terms the sums move to the totals in memory, and what that rounds off starts
// the next run, as in Kahan's summation. So the error does not grow with the number of runs.
#define K_TILE (K_SIDE * K_EACH)
#define K_STEP 8
#define K_LOADS (K_TILE * K_STEP / K_ITEMS)
#define K_PITCH (K_TILE / 4 + 1)  // Quads for each term. The spare one spreads stores over all banks.

typedef struct __attribute__((aligned(16))) {
  k_sum parts[4];
} k_quad;

// Neighbouring work-items load neighbours in memory, which may be terms or lines.
#define K_PLAN(side, start, first_line, lines)                                                    \
  const bool side##_by_term = k_n.side##_term == 1;                                               \
  const int side##_line = side##_by_term ? K_LOCAL / K_STEP : K_LOCAL % K_TILE;                   \
  const int side##_term = side##_by_term ? K_LOCAL % K_STEP : K_LOCAL / K_TILE;                   \
  const int side##_line_step = side##_by_term ? K_ITEMS / K_STEP : 0;                             \
  const int side##_term_step = side##_by_term ? 0 : K_ITEMS / K_TILE;                             \
  const k_index side##_lines_left = (lines) - (first_line) - side##_line;                         \
  const k_index side##_step =                                                                     \
      side##_line_step * k_n.side##_line + side##_term_step * k_n.side##_term;                    \
  k_index side##_at = (start) + ((first_line) + side##_line) * k_n.side##_line +                  \
                      (first_term + side##_term) * k_n.side##_term;                               \
  k_sum side##_loaded[K_LOADS];

#define K_FETCH(side, memory, terms_left)                                   \
  _Pragma("unroll") for (int turn = 0; turn < K_LOADS; ++turn) {            \
    side##_loaded[turn] = (k_sum)0;                                         \
    if (turn * side##_line_step < side##_lines_left &&                      \
        side##_term + turn * side##_term_step < (terms_left))               \
      side##_loaded[turn] = K_WIDEN(memory[side##_at + turn * side##_step]); \
  }                                                                         \
  side##_at += K_STEP * k_n.side##_term;

#define K_STAGE(side, place)                                                       \
  _Pragma("unroll") for (int turn = 0; turn < K_LOADS; ++turn) {                   \
    const int line = side##_line + turn * side##_line_step;                        \
    const int term = (place) * K_STEP + side##_term + turn * side##_term_step;     \
    ((local k_sum*)side##_tile)[term * (4 * K_PITCH) + line] = side##_loaded[turn]; \
  }

// A work-item's lines come in fours, each of which is one load from local memory.
#define K_OFFSET(line) ((line) / 4 * 4 * K_SIDE + (line) % 4)

// What is left of `sum` once it has been added. The pragma keeps that from being simplified to zero.
K_FUNCTION k_sum k_rounded_off(k_sum sum, k_sum before, k_sum after) {
#if K_ROUNDS
#pragma OPENCL FP_CONTRACT OFF
  const k_sum added = after - before;
  return isfinite(added) ? sum - added : (k_sum)0;
#else
  return 0;
#endif
}

K_KERNEL(K_PARAMETERS, const k_numbers k_n) {
  local k_quad left_tile[2 * K_STEP * K_PITCH], right_tile[2 * K_STEP * K_PITCH];
  const k_index across = (k_n.columns + K_TILE - 1) / K_TILE;
  const k_index down = (k_n.rows + K_TILE - 1) / K_TILE;
  const k_index sheet = K_GROUP / (across * down), batch = sheet / k_n.slices;
  const k_index top = K_GROUP / across % down * K_TILE, edge = K_GROUP % across * K_TILE;
  const k_index first_term = sheet % k_n.slices * k_n.slice;
  // A spare workgroup has no terms.
  const k_index terms = batch < k_n.batches ? K_MIN(k_n.terms - first_term, k_n.slice) : 0;
  const int x = K_LOCAL % K_SIDE, y = K_LOCAL / K_SIDE;
  k_offsets start;
  K_START(start)
  K_ADD_BATCH(start, K_MIN(batch, k_n.batches - 1))
  K_PLAN(left, start.k_0, top, k_n.rows)
  K_PLAN(right, start.k_1, edge, k_n.columns)
  const k_index corner = start.k_2 + sheet % k_n.slices * k_n.sums_slice;

  k_sum sums[K_EACH * K_EACH];
#pragma unroll
  for (int it = 0; it < K_EACH * K_EACH; ++it) sums[it] = (k_sum)0;
  K_FETCH(left, k_0, terms)
  K_FETCH(right, k_1, terms)

  for (k_index done = 0; done < terms; done += K_STEP) {
    const int place = (int)(done / K_STEP) & 1;
    K_STAGE(left, place)
    K_STAGE(right, place)
    barrier(CLK_LOCAL_MEM_FENCE);
    K_FETCH(left, k_0, terms - done - K_STEP)
    K_FETCH(right, k_1, terms - done - K_STEP)
    local const k_quad* own_lefts = left_tile + (place * K_STEP * K_PITCH + y);
    local const k_quad* own_rights = right_tile + (place * K_STEP * K_PITCH + x);
#if K_EACH > 4
#pragma unroll
#endif
    for (int term = 0; term < K_STEP; ++term) {
      k_quad lefts[K_EACH / 4], rights[K_EACH / 4];
#pragma unroll
      for (int quad = 0; quad < K_EACH / 4; ++quad) {
        lefts[quad] = own_lefts[term * K_PITCH + quad * K_SIDE];
        rights[quad] = own_rights[term * K_PITCH + quad * K_SIDE];
      }
#pragma unroll
      for (int it = 0; it < K_EACH * K_EACH; ++it) {
        const k_sum a = lefts[it / K_EACH / 4].parts[it / K_EACH % 4];
        const k_sum b = rights[it % K_EACH / 4].parts[it % 4];
        sums[it] = K_PLUS(sums[it], K_TIMES(a, b));
      }
    }

    if ((done + K_STEP) % K_RUN == 0 || done + K_STEP >= terms) {
      // This is zero, but the compiler cannot tell. Otherwise it would work out all the addresses
      // and conditions before the loop, and spend registers on them.
      const int zero = (int)(done >> (8 * sizeof(k_index) - 2));
      const k_index first_row = top + y * 4 + zero, first_column = edge + x * 4 + zero;
#pragma unroll
      for (int down = 0; down < K_EACH; ++down) {
        const k_index row = first_row + K_OFFSET(down);
        const k_index width = row < k_n.rows ? k_n.columns - first_column : 0;
        const k_index known = done >= K_RUN ? width : 0;
        global k_sum* totals = k_2 + (corner + row * k_n.sums_row + first_column);
        k_sum before[K_EACH];
#pragma unroll
        for (int it = 0; it < K_EACH; ++it) {
          before[it] = (k_sum)0;
          if (K_OFFSET(it) < known) before[it] = totals[K_OFFSET(it)];
        }
#pragma unroll
        for (int it = 0; it < K_EACH; ++it) {
          const k_sum sum = sums[down * K_EACH + it], after = K_PLUS(before[it], sum);
          if (K_OFFSET(it) < width) totals[K_OFFSET(it)] = after;
          sums[down * K_EACH + it] = k_rounded_off(sum, before[it], after);
        }
      }
    }
  }
}
