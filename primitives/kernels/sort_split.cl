// Finds for each tile of a merge how many items of its pair's first run come before it.
#define K_RUN_AT(column) runs[row * k_n.columns + (column)]

K_KERNEL(K_PARAMETERS, global const k_item* runs, global long* splits, const k_numbers k_n) {
  const k_index number = K_GROUP * K_ITEMS + K_LOCAL, row = number / k_n.tiles;
  if (row < k_n.rows) {
    const k_index column = (number - row * k_n.tiles) * K_TILE;
    K_FIND_PAIR(column)
    K_SPLIT(k_index, taken, K_RUN_AT, first, middle, last, column - first)
    splits[number] = taken;
  }
}
