// Philox4x32-10 (Salmon, Moraes, Dror and Shaw, 2011), and distributions from its 128 bits.
K_FUNCTION uint4 k_philox(ulong seed, ulong counter) {
  uint a = (uint)counter, b = (uint)(counter >> 32), c = 0, d = 0;
  uint low_key = (uint)seed, high_key = (uint)(seed >> 32);
#pragma unroll
  for (int step = 0; step < 10; ++step) {
    const ulong first = (ulong)a * 0xd2511f53u, second = (ulong)c * 0xcd9e8d57u;
    a = (uint)(second >> 32) ^ b ^ low_key;
    b = (uint)second;
    c = (uint)(first >> 32) ^ d ^ high_key;
    d = (uint)first;
    low_key += 0x9e3779b9u;
    high_key += 0xbb67ae85u;
  }
  return (uint4)(a, b, c, d);
}

// The whole part of `range` times a fraction of 128 bits, so no number is measurably more likely.
K_FUNCTION ulong k_below(uint4 bits, ulong range) {
  const ulong high = (ulong)bits.y << 32 | bits.x, low = (ulong)bits.w << 32 | bits.z;
  const ulong rest = high * range;
  return range == 0 ? high : mul_hi(high, range) + (rest + mul_hi(low, range) < rest ? 1 : 0);
}

K_FUNCTION float k_fraction(uint bits) { return (float)(bits >> 8) * 0x1p-24f; }

// By Box and Muller's method. The logarithm's argument is never zero.
K_FUNCTION float k_normal(uint4 bits) {
  return sqrt(-2 * log(((float)bits.x + 0.5f) * 0x1p-32f)) * cospi(2 * k_fraction(bits.z));
}

#if K_DOUBLES
K_FUNCTION double k_long_fraction(uint high, uint low) {
  return (double)((ulong)high << 21 | low >> 11) * 0x1p-53;
}

K_FUNCTION double k_long_normal(uint4 bits) {
  return sqrt(-2 * log(1 - k_long_fraction(bits.x, bits.y))) *
         cospi(2 * k_long_fraction(bits.z, bits.w));
}
#endif
