// Merges two sorted runs, which stand one after the other. Of equal items, the first run's go first.

// Sets `taken` to how many of the merge's first `skipped` items come from the first run.
#define K_SPLIT(type, taken, AT, first, middle, last, skipped)                              \
  type taken = K_MAX((skipped) - ((last) - (middle)), 0);                                   \
  for (type most = K_MIN(skipped, (middle) - (first)); taken < most;) {                     \
    const type guess = taken + (most - taken) / 2;                                          \
    if (K_PRECEDES(AT((middle) + (skipped) - 1 - guess), AT((first) + guess))) most = guess; \
    else taken = guess + 1;                                                                 \
  }

// Fills `items` with the K_OWNED that follow the first `skipped` of a merge within the tile. The
// conditions use & and |, since work-items would part ways at every branch.
#define K_MERGE_OWNED(items, first, middle, last, skipped)                                     \
  {                                                                                            \
    K_SPLIT(int, taken, K_TILE_AT, first, middle, last, skipped)                               \
    int left = (first) + taken, right = (middle) + (skipped) - taken;                          \
    k_item left_item = K_TILE_AT(K_MIN(left, K_TILE - 1));                                     \
    k_item right_item = K_TILE_AT(K_MIN(right, K_TILE - 1));                                   \
    K_FOR_EACH_OWNED(0) {                                                                      \
      const bool is_right =                                                                    \
          (right < (last)) & ((left >= (middle)) | K_PRECEDES(right_item, left_item));         \
      right += is_right ? 1 : 0;                                                               \
      left += is_right ? 0 : 1;                                                                \
      const int next = K_MIN(is_right ? right : left, K_TILE - 1);                             \
      const k_item next_item = K_TILE_AT(next);                                                \
      if (is_right) {                                                                          \
        items[own] = right_item;                                                               \
        right_item = next_item;                                                                \
      } else {                                                                                 \
        items[own] = left_item;                                                                \
        left_item = next_item;                                                                 \
      }                                                                                        \
    }                                                                                          \
  }

// The columns at which the pair of runs that holds `column` starts, meets and ends.
#define K_FIND_PAIR(column)                                     \
  const k_index first = (column) & ~(k_n.run - 1) & ~k_n.run;   \
  const k_index middle = first + K_MIN(k_n.run, k_n.columns - first); \
  const k_index last = middle + K_MIN(k_n.run, k_n.columns - middle);

