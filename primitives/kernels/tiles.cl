// Moves a tile of items between memory and the array `tile`, as tiling.h plans it.
//
// The tile has slots of `span` columns, one for each of its rows. Work-items take turns over it in
// the order of global memory, and in between each works on K_OWNED neighbouring items.
#define K_TILE (K_ITEMS * K_OWNED)
// A gap after every 32 items spreads the work-items' own ones over all banks.
#define K_PADDED(spot) ((spot) + ((spot) >> 5))
#define K_TILE_AT(spot) tile[K_PADDED(spot)]
// The same for the spot `turn * K_ITEMS + K_LOCAL`, in a form that takes one register for all turns.
#define K_TURN_AT(turn) tile[K_PADDED(K_LOCAL) + K_PADDED((turn) * K_ITEMS)]

// Long rows have a whole tile each, and then most of the arithmetic below folds away.
#if K_ROW_BITS
#define K_SPAN_BITS K_ROW_BITS
#define K_IS_ACROSS false
#define K_SPOT K_TURN_AT(turn)
#else
#define K_SPAN_BITS k_n.span_bits
#define K_IS_ACROSS k_n.is_across
#define K_SPOT K_TILE_AT(spot)
#endif

#define K_FIND_TILE                                                            \
  const int span = 1 << K_SPAN_BITS, slots = K_TILE >> K_SPAN_BITS;            \
  const k_index block = K_GROUP / k_n.tiles;                                   \
  const k_index tile_number = K_GROUP - block * k_n.tiles;                     \
  const k_index first_row = block * slots, first_column = tile_number * span;
#define K_BEGIN_TILE                   \
  local k_item tile[K_PADDED(K_TILE)]; \
  K_FIND_TILE

// Runs `work` for this work-item's share of the tile, with `row`, `column` and `spot`. Outside the
// arrays, these name the nearest element and `is_inside` is false. So every item is a real one.
#define K_FOR_EACH_SPOT(work)                                                                   \
  _Pragma("unroll") for (int turn = 0; turn < K_OWNED; ++turn) {                                \
    const int place = turn * K_ITEMS + K_LOCAL;                                                 \
    const int slot = (K_IS_ACROSS ? place : place >> K_SPAN_BITS) & (slots - 1);                \
    const int along = K_IS_ACROSS ? place >> k_n.slot_bits : place & (span - 1);                \
    const int spot = slot * span + along;                                                       \
    const bool is_inside = first_row + slot < k_n.rows && first_column + along < k_n.columns;   \
    const k_index row = K_MIN(first_row + slot, k_n.rows - 1);                                  \
    const k_index column = K_MIN(first_column + along, k_n.columns - 1);                        \
    work                                                                                        \
  }

#define K_LOCATE(at) \
  k_offsets at;      \
  K_START(at) K_ADD_ROW(at, row) K_ADD_COLUMN(at, column)

#define K_LOAD_OPERANDS K_FOR_EACH_SPOT(K_LOCATE(at) K_SPOT = K_LOAD(at);)
#define K_STORE_OPERANDS \
  K_FOR_EACH_SPOT(if (is_inside) { K_LOCATE(at) k_store(K_ARGUMENTS, K_SPOT, at); })
// For rows of items in temporary memory.
#define K_LOAD_ITEMS(items) K_FOR_EACH_SPOT(K_SPOT = items[row * k_n.columns + column];)
#define K_STORE_ITEMS(items) \
  K_FOR_EACH_SPOT(if (is_inside) items[row * k_n.columns + column] = K_SPOT;)

#define K_FOR_EACH_OWNED(first) _Pragma("unroll") for (int own = first; own < K_OWNED; ++own)
#define K_OWNED_AT(own) tile[K_PADDED(K_LOCAL * K_OWNED) + (own)]

