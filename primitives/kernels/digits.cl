// What the two kernels of a radix sort share. A key is an unsigned integer that is in the same order
// as its item, and a digit is one of its bytes.
#define K_DIGITS 256

#if K_NUMBER_BYTES == 4
#define K_BITS_OF as_uint
#define K_INFINITY_BITS 0x7f800000
#elif K_NUMBER_BYTES == 2
#define K_BITS_OF as_ushort
#define K_INFINITY_BITS 0x7c00
#else
#define K_BITS_OF as_uchar
#define K_INFINITY_BITS 0
#endif

#if K_COUNT_BYTES == 8
typedef long k_count;
#else
typedef int k_count;
#endif

#if K_INDEXED
#define K_NUMBER_IN(item) (item).plain
#else
#define K_NUMBER_IN(item) (item)
#endif

#define K_GOES_FIRST(a, b) k_plain_precedes(K_ARGUMENTS, a, b)

// It learns the kind of order by asking `precedes` about a few constants, which the compiler folds.
K_FUNCTION uint k_key_of(K_PARAMETERS, k_plain_item number) {
  const k_plain_item zero = 0, one = 1, minus_one = -1, minus_zero = -0.0f, fraction = 0.5f;
  const bool falls = K_GOES_FIRST(one, zero), is_signed = K_GOES_FIRST(zero, minus_one) == falls;
  const uint sign = 1u << (8 * K_NUMBER_BYTES - 1), bits = K_BITS_OF(number);
  uint key = is_signed ? bits ^ sign : bits;
  if (fraction != zero) {
    const bool zeros_differ = K_GOES_FIRST(minus_zero, zero) | K_GOES_FIRST(zero, minus_zero);
    const uint magnitude = bits & ~sign;
    if (bits >= sign) key = sign - magnitude - (zeros_differ ? 1 : 0);
    if (magnitude > K_INFINITY_BITS) key = ~0u;
  }
  return falls ? ~key : key;
}

#define K_DIGIT_OF(item) \
  ((int)(k_key_of(K_ARGUMENTS, K_NUMBER_IN(item)) >> (8 * (int)k_n.pass)) & (K_DIGITS - 1))

// The counts of a row go by digit and then by tile. So once they are scanned, each tells where its
// items end in the sorted row.
#define K_COUNT_OF(digit) counts[(first_row * K_DIGITS + (digit)) * k_n.tiles + tile_number]
#define K_FOR_EACH_DIGIT for (int digit = K_LOCAL; digit < K_DIGITS; digit += K_ITEMS)

// The first pass reads the operands and the last writes them. The others use `source` and `target`.
#define K_PASS_PARAMETERS                                                                   \
  K_PARAMETERS, global const k_item* source, global k_count* counts, global k_item* target, \
      const k_numbers k_n
