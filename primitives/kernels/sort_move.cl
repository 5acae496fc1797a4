// Moves one tile's items to their places by this pass's digit. It first sorts them in local memory,
// so that those of one digit are written together.
//
// That sort takes half a digit at a time. Each work-item counts the 16 values among its own items,
// in counters of its own, and a scan over all counters gives each item its place. A word holds the
// counters of the values v and v + 8.
#define K_WORDS 8
#define K_TEAMS (K_ITEMS / 16)
#define K_FOR_EACH_WORD _Pragma("unroll") for (int word = 0; word < K_WORDS; ++word)
// Neighbouring work-items use different banks, both for their own counters and during the scan.
#define K_COUNTER(word, owner) counters[(word) * (K_ITEMS + 32) + K_PADDED(owner)]
#define K_SCANNED_COUNTERS (&K_COUNTER(K_LOCAL * K_WORDS / K_ITEMS, K_LOCAL * K_WORDS % K_ITEMS))
#define K_HALF_OF(value) (((value) & 8) * 2)
// Gives the word as it was. No other work-item has this counter, but an atomic is one instruction.
#define K_COUNT_UP(value) atomic_add(&K_COUNTER((value) & 7, K_LOCAL), 1u << K_HALF_OF(value))

// Replaces each number by `total` plus those before it, and adds them all to `total`.
#define K_SCAN(numbers, count, total)                    \
  _Pragma("unroll") for (int at = 0; at < count; ++at) { \
    const uint number = (numbers)[at];                   \
    (numbers)[at] = total;                               \
    total += number;                                     \
  }

// Runs `work` for this work-item's share of the sorted tile, with each `item` and its new `column`.
// The bounds matter only if `body` gave other items when they were counted.
#define K_FOR_EACH_MOVED(work)                                             \
  K_FOR_EACH_OWNED(0) {                                                    \
    const int spot = own * K_ITEMS + K_LOCAL;                              \
    const k_item item = K_TURN_AT(own);                                    \
    const k_index shifted = (k_index)shifts[K_DIGIT_OF(item)] + spot;      \
    const k_index column = clamp(shifted, (k_index)0, k_n.columns - 1);    \
    if ((uint)(spot - first_repeat) >= repeats) { work }                   \
  }

K_KERNEL(K_PASS_PARAMETERS) {
  K_BEGIN_TILE
  local uint counters[K_WORDS * (K_ITEMS + 32)];
  local uint totals[K_PADDED(K_ITEMS)], team_totals[K_TEAMS + 1];
  local k_count shifts[K_DIGITS];  // From an item's place in the sorted tile to that in its row.
  // Past its row's end, a tile repeats the last item. The repeats stay together, after that item.
  const uint repeats = K_TILE - (int)K_MIN(k_n.columns - first_column, K_TILE);
  local int first_repeat;
  if (k_n.pass == 0) {
    K_LOAD_OPERANDS
  } else {
    K_LOAD_ITEMS(source)
  }
  K_FOR_EACH_DIGIT shifts[digit] = first_row < k_n.rows ? K_COUNT_OF(digit) : 0;
  barrier(CLK_LOCAL_MEM_FENCE);
  const int repeated_digit = K_DIGIT_OF(K_TILE_AT(K_TILE - 1));

#pragma unroll
  for (int low_bit = 0; low_bit < 8; low_bit += 4) {
    int values[K_OWNED];
    K_FOR_EACH_OWNED(0) values[own] = K_DIGIT_OF(K_OWNED_AT(own)) >> low_bit & 15;
    K_FOR_EACH_WORD K_COUNTER(word, K_LOCAL) = 0;
    K_FOR_EACH_OWNED(0) K_COUNT_UP(values[own]);
    barrier(CLK_LOCAL_MEM_FENCE);

    // The scan adds up a few counters in each work-item, then teams of 16, and then the teams.
    uint total = 0;
    K_FOR_EACH_WORD total += K_SCANNED_COUNTERS[word];
    totals[K_PADDED(K_LOCAL)] = total;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (K_LOCAL < K_TEAMS) {
      total = 0;
      K_SCAN(&totals[K_PADDED(16 * K_LOCAL)], 16, total)
      team_totals[K_LOCAL] = total;
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    if (K_LOCAL == 0) {
      total = 0;
      K_SCAN(team_totals, K_TEAMS, total)
      team_totals[K_TEAMS] = total;
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    // The values from 8 on come after all the lower ones.
    total = (team_totals[K_TEAMS] << 16) + team_totals[K_LOCAL / 16] + totals[K_PADDED(K_LOCAL)];
    K_SCAN(K_SCANNED_COUNTERS, K_WORDS, total)
    barrier(CLK_LOCAL_MEM_FENCE);

    int spots[K_OWNED];
    k_item items[K_OWNED];
    K_FOR_EACH_OWNED(0) spots[own] = K_COUNT_UP(values[own]) >> K_HALF_OF(values[own]) & 0xffff;
    K_FOR_EACH_OWNED(0) items[own] = K_OWNED_AT(own);
    barrier(CLK_LOCAL_MEM_FENCE);
    K_FOR_EACH_OWNED(0) K_TILE_AT(spots[own]) = items[own];
    barrier(CLK_LOCAL_MEM_FENCE);
  }

  K_FOR_EACH_DIGIT {
    int end = 0;  // Of this digit's items, by binary search.
#pragma unroll
    for (int step = K_TILE / 2; step > 0; step /= 2)
      end += K_DIGIT_OF(K_TILE_AT(end + step - 1)) <= digit ? step : 0;
    end += K_DIGIT_OF(K_TILE_AT(end)) <= digit;
    if (digit == repeated_digit) first_repeat = end -= repeats;
    shifts[digit] -= end;
  }
  barrier(CLK_LOCAL_MEM_FENCE);

  const k_index row = first_row;
  if (row < k_n.rows && k_n.is_last) {
    K_FOR_EACH_MOVED(K_LOCATE(at) k_store(K_ARGUMENTS, item, at);)
  } else if (row < k_n.rows) {
    K_FOR_EACH_MOVED(target[row * k_n.columns + column] = item;)
  }
}
