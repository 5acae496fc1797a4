// The type half. Each kernel's `out` gets one row for each result.
#pragma OPENCL EXTENSION cl_khr_fp16 : enable

#define ROW(index) out[(index) * get_global_size(0) + get_global_id(0)]

kernel void half_arithmetic(global half* out, global const half* xs, global const half* ys) {
  const half x = xs[get_global_id(0)], y = ys[get_global_id(0)];
  const half4 pair = (half4)(y, x, 1, x) * (half4)(x, y, 2, y).yxzw;
  ROW(0) = x + y;
  ROW(1) = x - y;
  ROW(2) = x * y;
  ROW(3) = x / y;
  ROW(4) = fma(x, y, xs[get_global_id(0) ^ 1]);
  ROW(5) = pair.y;
  ROW(6) = x < y ? -x : 0.1h;
  ROW(7) = floor(x);
  ROW(8) = nextafter(x, y);
  ROW(9) = exp((half2)(y, x)).y;
}

kernel void half_conversions(global half* out, global const float* floats, global const double* doubles,
                             global const half* halves, global float* widened) {
  const size_t id = get_global_id(0), size = get_global_size(0);
  const float x = floats[id];
  vstore_half(x, id, out);
  vstore_half_rtz(x, id, out + size);
  vstore_half_rtp(x, id, out + 2 * size);
  vstore_half_rtn(x, id, out + 3 * size);
  ROW(4) = x;
  ROW(5) = convert_half_rtz(x);
  ROW(6) = convert_half2_rtp((float2)(0, x)).y;
  ROW(7) = convert_half_rtn(x);
  ROW(8) = doubles[id];
  widened[id] = vload_half(id, halves);
}

#define CHECK(condition) \
  if (!(condition) && *failed == 0) *failed = __LINE__

typedef struct {
  half scale;
  char digits[6];
} Block;

constant half kHalves[4] = {1.5h, -0x1p-24h, 65504, 0.1f};

// `zero` keeps the compilers from working the answers out. `memory` has 64 bytes.
kernel void half_checks(global uint* failed, int zero, global half* memory, half given, half2 pair) {
  const half one = zero + 1;
  CHECK(given == 2.5h && pair.x == -1 && pair.y == 0.25h);
  CHECK(as_ushort(kHalves[zero + 1]) == 0x8001 && as_ushort(kHalves[zero + 3]) == 0x2e66);
  CHECK(as_half((ushort)(0x3555 + zero)) == one / 3 && sizeof(one * one) == 2);
  CHECK((half)(2049 + zero) == 2048 && (half)(2051L + zero) == 2052 && isinf((half)(65520 + zero)));
  CHECK(convert_half_rtz(70000 + zero) == HALF_MAX && convert_half_rtp(2049UL + zero) == 2050);
  CHECK(convert_half_rtn(-2049 + zero) == -2050 && convert_char_sat(one * 300) == 127);
  half count = 2047 + zero;
  CHECK(++count == 2048 && ++count == 2048 && (count += 2) == 2050);

  vstore4((half4)(1, 2, 3, 4) * one, 1, memory + 1);
  CHECK(all(vload_half3(1, memory + 2) == (float3)(1, 2, 3)) && vload2(3, memory + 1).y == 4);
  vstorea_half3((float3)(5, 6, 7), 3, memory);
  CHECK(memory[12] == 5 && vloada_half3(3, memory).z == 7);
  global Block* blocks = (global Block*)memory;
  blocks[zero + 1].scale = given;
  CHECK(memory[4] == 2.5h);

  const half4 lanes = (half4)(-2.5h, 0, 3, INFINITY) * one;
  CHECK(all(isinf(lanes) == (short4)(0, 0, 0, -1)) && all((lanes < 1) == (short4)(-1, -1, 0, 0)));
  CHECK(all(select(lanes, (half4)9, lanes > 1) == (half4)(-2.5h, 0, 9, 9)));
  CHECK(all(clamp(lanes, -one, one) == (half4)(-1, 0, 1, 1)) && max(lanes, one).x == 1);
  CHECK(all(convert_int4_sat_rtn(lanes) == (int4)(-3, 0, 3, INT_MAX)) && convert_float4(lanes).x == -2.5f);
  CHECK(dot(lanes.xz, pair) == 3.25h && length((half2)(300, 400) * one) == 500);
  CHECK(all(shuffle(lanes, (ushort2)(2, 4)) == (half2)(3, -2.5h)));
  half whole;
  int exponent;
  CHECK(fract(-HALF_MIN * one, &whole) < 1 && whole == -1 && frexp(given, &exponent) == 0.625h && exponent == 2);
  CHECK(!isnormal(HALF_MIN / 2 * one) && ilogb(HALF_MIN / 2 * one) == -15 && isnan(nan((ushort)zero)));
}
