// Conversions of float16 as bits, which need no type for it.
K_FUNCTION float k_from_half(uint bits) {
  const uint size = bits & 0x7fff;
  const uint wide = size >= 0x7c00 ? 0x7f800000 | size << 13
                    : size < 0x400 ? as_uint((float)size * 0x1p-24f)
                                   : (size << 13) + 0x38000000;
  return as_float(wide | (bits & 0x8000) << 16);
}

K_FUNCTION ushort k_to_half(float value) {
  const uint size = as_uint(value) & 0x7fffffff;
  const uint narrow = size > 0x7f800000    ? 0x7e00
                      : size >= 0x477ff000 ? 0x7c00
                      : size < 0x38800000  ? (uint)rint(as_float(size) * 0x1p24f)
                                           : (size - 0x38000000 + 0xfff + (size >> 13 & 1)) >> 13;
  return (ushort)(narrow | (as_uint(value) >> 16 & 0x8000));
}

