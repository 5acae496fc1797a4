// The items that kernels work on: the formula's own, each with its position if it is indexed.
#if K_INDEXED

#if K_LONG_INDEX
typedef struct { k_plain_item plain; long index; } k_item;
#else
typedef struct { k_plain_item plain; int index; } k_item;
#endif

K_FUNCTION k_item k_load(K_PARAMETERS, k_inputs inputs, k_offsets at) {
  k_item item;
  item.plain = k_plain_load(K_ARGUMENTS, inputs, at);
  item.index = at.k_i;
  return item;
}

K_FUNCTION void k_store(K_PARAMETERS, k_item item, k_offsets at) {
  k_plain_store(K_ARGUMENTS, item.plain, at, item.index);
}

K_FUNCTION bool k_precedes(K_PARAMETERS, k_item a, k_item b) {
  return k_plain_precedes(K_ARGUMENTS, a.plain, b.plain);
}

K_FUNCTION k_item k_combine(K_PARAMETERS, k_item a, k_item b) {
  if (k_precedes(K_ARGUMENTS, b, a) | ((b.index < a.index) & !k_precedes(K_ARGUMENTS, a, b)))
    return b;
  return a;
}

#else

typedef k_plain_item k_item;
#define k_load k_plain_load
#define k_store k_plain_store
#if K_ORDERED
#define k_precedes k_plain_precedes
K_FUNCTION k_item k_combine(K_PARAMETERS, k_item a, k_item b) {
  if (k_precedes(K_ARGUMENTS, b, a)) return b;
  return a;
}
#endif

#endif

#define K_COMBINE(a, b) k_combine(K_ARGUMENTS, a, b)
#define K_PRECEDES(a, b) k_precedes(K_ARGUMENTS, a, b)
#define K_LOAD(at) k_load(K_ARGUMENTS, k_fetch(K_ARGUMENTS, at), at)

