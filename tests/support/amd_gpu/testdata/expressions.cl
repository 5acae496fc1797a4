// Functions of three random words, compiled as OpenCL C for the GPU and as C for the host.
typedef signed char i8;
typedef unsigned char u8;
typedef short i16;
typedef unsigned short u16;
typedef int i32;
typedef unsigned u32;
typedef long i64;
typedef unsigned long u64;
typedef _Float16 f16;
#define VECTOR(type, count) type __attribute__((ext_vector_type(count)))
typedef VECTOR(u8, 8) u8x8;
typedef VECTOR(i8, 8) i8x8;
typedef VECTOR(u16, 4) u16x4;
typedef VECTOR(i16, 4) i16x4;
typedef VECTOR(f16, 2) f16x2;
typedef VECTOR(float, 2) f32x2;
typedef VECTOR(u32, 16) u32x16;

#ifdef __AMDGCN__
#define AS(type, value) __builtin_astype(value, type)
// Inputs that differ between lanes need vector instructions, and uniform ones get scalar ones.
#define CASE(name)                                                                     \
  static u64 name(u64 a, u64 b, u64 c, local u64* shared, global u64* cell);           \
  kernel void name##_vector(global u64* out, global const u64* restrict in) {          \
    local u64 shared[64][4];                                                           \
    const u32 lane = __builtin_amdgcn_workitem_id_x();                                 \
    const u32 i = 64 * __builtin_amdgcn_workgroup_id_x() + lane;                       \
    out[i] = name(in[3 * i], in[3 * i + 1], in[3 * i + 2], shared[lane], out + i);     \
  }                                                                                    \
  kernel void name##_scalar(global u64* out, global const u64* restrict in) {          \
    local u64 shared[4];                                                               \
    const u32 i = __builtin_amdgcn_workgroup_id_x();                                   \
    out[i] = name(in[3 * i], in[3 * i + 1], in[3 * i + 2], shared, out + i);           \
  }                                                                                    \
  static __attribute__((always_inline)) u64 name(u64 a, u64 b, u64 c, local u64* shared, \
                                                 global u64* cell)
#else
#define AS(type, value) ({ union { __typeof__(value) from; type to; } both = {value}; both.to; })
#define local
#define global
void add_expression(const char* name, u64 (*function)(u64, u64, u64, u64*, u64*));
#define CASE(name)                                                                    \
  static u64 name(u64 a, u64 b, u64 c, u64* shared, u64* cell);                       \
  __attribute__((constructor)) static void add_##name(void) { add_expression(#name, name); } \
  static u64 name(u64 a, u64 b, u64 c, u64* shared, u64* cell)
#endif

#define MIN __builtin_elementwise_min
#define MAX __builtin_elementwise_max

static u64 mix(u64 hash, u64 value) { return (hash ^ hash >> 29) * 0x9e3779b97f4a7c15 + value; }
#define BEGIN u64 hash = 0
#define ADD(value) hash = mix(hash, (u64)(value))

// NaNs and the signs of their results differ between processors.
static u64 of_float(float x) { return x != x ? 1 : AS(u32, x); }
static u64 of_double(double x) { return x != x ? 1 : AS(u64, x); }
static u64 of_f16(f16 x) { return x != x ? 1 : AS(u16, x); }
static float to_float(u64 x) { return AS(float, (u32)x) != AS(float, (u32)x) ? __builtin_nanf("") : AS(float, (u32)x); }
static double to_double(u64 x) { return AS(double, x) != AS(double, x) ? __builtin_nan("") : AS(double, x); }
static f16 to_f16(u64 x) { return (x & 0x7fff) > 0x7c00 ? AS(f16, (u16)0x7e00) : AS(f16, (u16)x); }

#define INTEGER_CASES(U, I, WIDTH)                                                    \
  CASE(U##_arithmetic) {                                                              \
    const U x = a, y = b, z = c;                                                      \
    BEGIN;                                                                            \
    ADD((U)(x + y)), ADD((U)(x - y)), ADD((U)(1u * x * y)), ADD((U)(1u * x * z + y)); \
    ADD((U)(x + y + z + 77)), ADD((U)(1000 - z)), ADD((U)(z * 300u)), ADD((U)(y + 0x1234)); \
    return hash;                                                                      \
  }                                                                                   \
  CASE(U##_division) {                                                                \
    const U x = a, y = (U)b ? b : 1;                                                  \
    const I divisor = (I)y == -1 ? 3 : y;                                             \
    BEGIN;                                                                            \
    ADD(x / y), ADD((U)c % y), ADD((I)x / divisor), ADD((I)c % divisor), ADD(x / 7), ADD((I)x / 10); \
    return hash;                                                                      \
  }                                                                                   \
  CASE(U##_bits) {                                                                    \
    const U x = a, y = b, z = c;                                                      \
    const u32 n = c % WIDTH;                                                          \
    BEGIN;                                                                            \
    ADD((x & y) | z), ADD((U)(x | ~y)), ADD((U)~(x ^ z)), ADD((U)((x & y) | (~x & z))), ADD((U)~(y & z)); \
    ADD((U)(x << n)), ADD(y >> n), ADD((I)x >> n), ADD((U)(x << n | x >> (WIDTH - n) % WIDTH)); \
    ADD(x >> 3 & 15), ADD((I)(y << 2) >> 5), ADD(y & (((U)1 << n) - 1)), ADD(x >> n & 1 ? y : z); \
    ADD(__builtin_popcountg(x)), ADD(__builtin_clzg(y, WIDTH)), ADD(__builtin_ctzg(z, WIDTH)); \
    ADD(__builtin_bitreverse##WIDTH(x));                                              \
    return hash;                                                                      \
  }                                                                                   \
  CASE(U##_order) {                                                                   \
    const U x = a, y = b, z = c;                                                      \
    const I p = a, q = b, r = c;                                                      \
    BEGIN;                                                                            \
    ADD(x < y), ADD(x <= z), ADD(x == y), ADD(y != z), ADD(y > z ? x : 5), ADD(x >= 1000u % WIDTH); \
    ADD(p < q), ADD(p <= r), ADD(q > r ? p : -3), ADD(p >= -100), ADD(q < 0 ? (U)(0 - y) : y); \
    ADD(MIN(x, y)), ADD(MAX(MAX(x, y), z)), ADD(MIN(MIN(p, q), r)), ADD(MAX(p, r));   \
    ADD(MIN(MAX(p, (I)-9), (I)60)), ADD(MAX(MIN(x, z), MIN(MAX(x, z), y)));           \
    return hash;                                                                      \
  }
INTEGER_CASES(u8, i8, 8)
INTEGER_CASES(u16, i16, 16)
INTEGER_CASES(u32, i32, 32)
INTEGER_CASES(u64, i64, 64)

CASE(wide_products) {
  BEGIN;
  ADD((u64)(u32)a * (u32)b + c), ADD((i64)(i32)a * (i32)c + b), ADD((i64)(i32)b * (i32)c >> 32);
  ADD((a & 0xffffff) * (b & 0xffffff)), ADD((u32)(a & 0xffffff) * (u32)(c & 0xfff) + (u32)b);
  ADD((i64)((i32)(a << 8) >> 8) * ((i32)(b << 8) >> 8)), ADD((u32)((i16)a * (i16)b) + (u32)c);
  ADD(__builtin_bswap64(a)), ADD(__builtin_bswap32(b)), ADD(__builtin_bswap16(c));
  return hash;
}

CASE(saturation) {
  BEGIN;
  ADD(__builtin_elementwise_add_sat((u32)a, (u32)b)), ADD(__builtin_elementwise_sub_sat((u32)a, (u32)c));
  ADD(__builtin_elementwise_add_sat((i32)a, (i32)b)), ADD(__builtin_elementwise_sub_sat((i32)a, (i32)c));
  ADD(AS(u64, __builtin_elementwise_add_sat(AS(i16x4, a), AS(i16x4, b))));
  ADD(AS(u64, __builtin_elementwise_sub_sat(AS(u16x4, a), AS(u16x4, c))));
  return hash;
}

CASE(packed_shorts) {
  u16x4 x = AS(u16x4, a), y = AS(u16x4, b), z = AS(u16x4, c);
  const i16x4 p = AS(i16x4, a), q = AS(i16x4, b);
  BEGIN;
  ADD(AS(u64, x * y + z)), ADD(AS(u64, x.yxwz - y)), ADD(AS(u64, x << (z & (u16)15)));
  ADD(AS(u64, p >> (i16)3)), ADD(AS(u64, y >> (z & (u16)15))), ADD(AS(u64, x + (u16)0xfffd));
  ADD(AS(u64, MIN(p, q))), ADD(AS(u64, MAX(x, z))), ADD(AS(u64, p < q));
  return hash;
}

CASE(packed_bytes) {
  const u8x8 x = AS(u8x8, a), y = AS(u8x8, b), z = AS(u8x8, c);
  const i8x8 p = AS(i8x8, a), q = AS(i8x8, b);
  BEGIN;
  ADD(AS(u64, x * y + z)), ADD(AS(u64, x.s70615243 - y)), ADD(AS(u64, MAX(p, q))), ADD(AS(u64, x > z));
  ADD(AS(u64, p >> (i8)2)), ADD(of_float((float)x.s1 + x.s2 * 0.5f + x.s3 + p.s5));
  ADD((u32)(p.s0 * q.s0 + p.s1 * q.s1 + p.s2 * q.s2 + p.s3 * q.s3) + (u32)c);
  ADD((u32)(x.s0 * y.s0 + x.s1 * y.s1 + x.s2 * y.s2 + x.s3 * y.s3) + (u32)c);
  return hash;
}

#define FLOAT_CASES(F)                                                                        \
  CASE(F##_arithmetic) {                                                                      \
    const F x = to_##F(a), y = to_##F(b), z = to_##F(c);                                      \
    BEGIN;                                                                                    \
    ADD(of_##F(x + y)), ADD(of_##F(x - __builtin_elementwise_abs(z))), ADD(of_##F(-y * z));   \
    ADD(of_##F(x / y)), ADD(of_##F(z * (F)4)), ADD(of_##F((F)3.25 - y));                      \
    ADD(of_##F(__builtin_elementwise_sqrt(x))), ADD(of_##F(__builtin_elementwise_copysign(x, (F)(i8)c))); \
    ADD(of_##F(__builtin_elementwise_floor(x))), ADD(of_##F(__builtin_elementwise_ceil(y)));  \
    ADD(of_##F(__builtin_elementwise_trunc(z))), ADD(of_##F(__builtin_elementwise_rint(x)));  \
    return hash;                                                                              \
  }                                                                                           \
  CASE(F##_order) {                                                                           \
    const F x = to_##F(a), y = to_##F(b), z = to_##F(c);                                      \
    BEGIN;                                                                                    \
    ADD(x < y), ADD(x <= z), ADD(x == y), ADD(y != z), ADD(!(y > z)), ADD(!(x >= (F)0.5));    \
    ADD(__builtin_isunordered(x, z)), ADD(__builtin_isinf(y)), ADD(__builtin_isnormal(z));    \
    ADD(__builtin_isfpclass(x, 0x0b4)), ADD(of_##F(x > z ? -y : x));                          \
    ADD(of_##F(MIN(x, y) + (F)0)), ADD(of_##F(MAX(MAX(x, y), z) + (F)0));                     \
    ADD(of_##F(MIN(MAX(x * y, (F)0), (F)1) + (F)0));                                          \
    return hash;                                                                              \
  }
FLOAT_CASES(f16)
FLOAT_CASES(float)
FLOAT_CASES(double)

CASE(fused) {
  const float x = to_float(a), y = to_float(b), z = to_float(c);
  const double p = to_double(a), q = to_double(b), r = to_double(c);
  BEGIN;
  ADD(of_float(__builtin_fmaf(x, y, z))), ADD(of_float(__builtin_fmaf(-x, 2, y)));
  ADD(of_double(__builtin_fma(p, q, r))), ADD(of_double(__builtin_fma(p, -0.5, q)));
  ADD(of_float(__builtin_fmaf(to_f16(a), to_f16(b >> 16), z)));
  ADD(of_float(__builtin_ldexpf(x, (i8)b))), ADD(of_double(__builtin_ldexp(p, (i8)c)));
  return hash;
}

CASE(packed_floats) {
  f32x2 x = {to_float(a), to_float(a >> 32)}, y = {to_float(b), to_float(b >> 32)};
  const f16x2 p = {to_f16(a), to_f16(a >> 16)}, q = {to_f16(c), to_f16(c >> 16)};
  f32x2 sum = x + y.yx, product = x * -y, fused = __builtin_elementwise_fma(x, y, sum) + 1.0f;
  const f16x2 half_sum = p - q.yx, half_product = p * (f16)2;
  BEGIN;
  ADD(of_float(sum.x)), ADD(of_float(sum.y)), ADD(of_float(product.x)), ADD(of_float(product.y));
  ADD(of_float(fused.x)), ADD(of_float(fused.y));
  ADD(of_f16(half_sum.x)), ADD(of_f16(half_sum.y)), ADD(of_f16(half_product.x)), ADD(of_f16(half_product.y));
  return hash;
}

CASE(conversions) {
  const float x = to_float(a);
  const double y = to_double(b);
  BEGIN;
  ADD(of_float((i32)a)), ADD(of_float((u32)b)), ADD(of_float((i64)c)), ADD(of_float(a));
  ADD(of_double((i32)a)), ADD(of_double((u32)b)), ADD(of_double((i64)c)), ADD(of_double(a));
  ADD(of_double(x)), ADD(of_float(y)), ADD(of_f16(x)), ADD(of_float(to_f16(c))), ADD(of_f16((i16)a));
  if (x > -2e9f && x < 2e9f) ADD((i32)x), ADD((u32)__builtin_fabsf(x));
  if (x > -9e18f && x < 9e18f) ADD((i64)x);
  if (y > -2e9 && y < 2e9) ADD((i32)y), ADD((u32)__builtin_fabs(y));
  if (y > -9e18 && y < 9e18) ADD((i64)y), ADD((u64)__builtin_fabs(y));
  return hash;
}

CASE(control_flow) {
  BEGIN;
  for (u32 i = 0; i < (a & 15); ++i) {
    switch (b >> 2 * i & 7) {
      case 0: ADD(c); break;
      case 1: continue;
      case 3: while (c & 1) ADD(c >>= 1); break;
      case 6: if (c >> i & 1) return hash;
      default: ADD(i);
    }
    b ^= hash;
  }
  return hash;
}

CASE(indexed_registers) {
  u32x16 words;
  for (u32 i = 0; i < 16; ++i) words[i] = a >> i;
  words[b & 15] = c;
  return mix(words[c & 15], words[b >> 4 & 15]);
}

// Every width of load and store, at offsets that are known only at run time.
#define MEMORY_CASE(name, SPACE, pointer, count)                                     \
  CASE(name) {                                                                       \
    volatile u64 stack[4];                                                           \
    volatile SPACE u64* words = pointer;                                             \
    for (u32 i = 0; i < count; ++i) words[i] = a + i * b;                            \
    ((volatile SPACE u8*)words)[b % (8 * count)] = c;                                \
    ((volatile SPACE u16*)words)[c % (4 * count)] = b >> 16;                         \
    ((volatile SPACE u32*)words)[a % (2 * count)] += 5;                              \
    BEGIN;                                                                           \
    ADD(((volatile SPACE i8*)words)[c % (8 * count)]), ADD(((volatile SPACE u8*)words)[a % 8]);   \
    ADD(((volatile SPACE i16*)words)[b % (4 * count)]), ADD(((volatile SPACE u16*)words)[c % 4]); \
    ADD(words[(c >> 8) % count]);                                                    \
    return hash;                                                                     \
  }
MEMORY_CASE(local_memory, local, shared, 4)
MEMORY_CASE(global_memory, global, cell, 1)
MEMORY_CASE(scratch_memory, , stack, 4)
MEMORY_CASE(flat_memory, , a & 8 ? (volatile u64*)shared : a & 16 ? (volatile u64*)cell : stack, 1)

#define ATOMIC_CASE(name, SPACE, pointer, U, I)                                           \
  CASE(name) {                                                                            \
    volatile SPACE U* word = (volatile SPACE U*)pointer;                                  \
    *word = a;                                                                            \
    BEGIN;                                                                                \
    ADD(__atomic_fetch_add(word, b, 0)), ADD(__atomic_fetch_sub(word, c, 0));             \
    ADD(__atomic_fetch_min(word, b, 0)), ADD(__atomic_fetch_max(word, c, 0));             \
    ADD(__atomic_fetch_min((volatile SPACE I*)word, a, 0)), ADD(__atomic_fetch_xor(word, b, 0)); \
    ADD(__atomic_fetch_max((volatile SPACE I*)word, c, 0)), ADD(__atomic_fetch_and(word, a, 0)); \
    __atomic_fetch_or(word, c, 0);                                                        \
    ADD(__atomic_exchange_n(word, a, 0)), ADD(__sync_val_compare_and_swap(word, c & 1 ? a : b, c)); \
    ADD(*word);                                                                           \
    return hash;                                                                          \
  }
ATOMIC_CASE(local_atomics32, local, shared, u32, i32)
ATOMIC_CASE(local_atomics64, local, shared, u64, i64)
ATOMIC_CASE(global_atomics32, global, cell, u32, i32)
ATOMIC_CASE(global_atomics64, global, cell, u64, i64)

static __attribute__((noinline)) u64 recurse(u64 value, u32 depth) {
  volatile u64 kept = value;
  return depth == 0 ? value : mix(recurse(value * 3 + 1, depth - 1), kept);
}

CASE(calls) { return recurse(a, b & 7) + recurse(c, 2); }
