// Counts how often each digit occurs in one tile.
K_KERNEL(K_PASS_PARAMETERS) {
  K_FIND_TILE
  local int found[K_DIGITS];
  K_FOR_EACH_DIGIT found[digit] = 0;
  k_item items[K_OWNED];
  if (k_n.pass == 0) {
    K_FOR_EACH_SPOT(K_LOCATE(at) items[turn] = K_LOAD(at);)
  } else {
    K_FOR_EACH_SPOT(items[turn] = source[row * k_n.columns + column];)
  }
  barrier(CLK_LOCAL_MEM_FENCE);
  K_FOR_EACH_SPOT(if (is_inside) atomic_inc(&found[K_DIGIT_OF(items[turn])]);)
  barrier(CLK_LOCAL_MEM_FENCE);
  if (first_row < k_n.rows) {
    K_FOR_EACH_DIGIT K_COUNT_OF(digit) = found[digit];
  }
}
