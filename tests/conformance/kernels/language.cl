// Checks the language from inside. `zero` keeps the compilers from folding the checks, and `failed`
// gets the first line that does not hold.
#define CHECK(condition)                                      \
  do {                                                        \
    if (!(condition) && failed[0] == 0) failed[0] = __LINE__; \
  } while (0)

kernel void integers(global uint* failed, int zero) {
  const int seven = zero + 7;
  CHECK(-seven / 2 == -3 && -seven % 2 == -1 && seven % -4 == 3);
  CHECK(-seven >> 1 == -4 && (uint)-seven >> 28 == 15);
  char tiny = 120 + seven;
  uchar byte = seven;
  CHECK(++tiny == -128 && (byte -= 8) == 255 && byte + tiny == 127);
  short half_word = seven << 13;
  CHECK(half_word == -8192 && (ushort)half_word == 57344 && (ulong)half_word == 0xffffffffffffe000ul);
  const long wide = (long)seven << 40;
  CHECK(-wide / 1024 == -(7l << 30) && (int)wide == 0 && (wide + 5) % 7 == 5);
  CHECK(!((long)seven > 32767l) && convert_short_sat((long)-seven) == -7);
  bool truth = wide;
  CHECK(truth == 1 && sizeof(truth) == 1);
  CHECK(abs(-seven) == 7u && abs_diff(seven, -3) == 10u && clamp(seven, -2, 5) == 5);
  CHECK(clz(seven) == 29 && clz((uchar)seven) == 5 && clz(wide) == 21 && popcount(tiny) == 1);
  CHECK(rotate((uchar)(seven << 5), (uchar)2) == 0x83 && rotate((uint)seven, 31u) == 0x80000003u);
  CHECK(add_sat(tiny, (char)-1) == -128);
  CHECK(sub_sat((uint)seven, 9u) == 0);
  CHECK(add_sat(INT_MAX, seven) == INT_MAX);
  CHECK(mul_hi(-wide, wide) == -(49l << 16) && mul_hi(~0u, (uint)seven) == 6 && mad24(seven, 3, 1) == 22);
  CHECK(hadd(INT_MAX, seven) == 0x40000003 && rhadd(seven, 0) == 4);
  CHECK(convert_uchar_sat(-seven) == 0 && convert_short_sat(wide) == 32767 && convert_int_sat(~0u - zero) == INT_MAX);
  CHECK(convert_int_rte(seven * 0.5f) == 4 && convert_int_rtn(-0.1f * seven) == -1 && convert_char_sat(seven * 1e9f) == 127);
}

kernel void vectors(global uint* failed, int zero) {
  int4 a = (int4)(1, (int2)(2, 3), 4) + zero;
  CHECK(all(a.wzyx == (int4)(4, 3, 2, 1)) && a.s2 == 3 && a.hi.x == 3 && a.odd.y == 4);
  a.xz = a.zx;
  a.lo += 10;
  CHECK(all(a == (int4)(13, 12, 1, 4)) && (a > 5).x == -1 && (a > 5).z == 0 && (!a).w == 0);
  CHECK(all(select(a, -a, a > 5) == (int4)(-13, -12, 1, 4)) && !any(a) && any(a - 2));
  const uchar4 bytes = as_uchar4(0x04030201 + zero);
  CHECK(as_uint(bytes * (uchar)100) == 0x902cc864 && as_ushort2(bytes).y == 0x403);
  const float3 v = convert_float3(a.wzz) - (float3)(1, 1, -3);
  CHECK(dot(v, v) == 25 && fabs(length(v) - 5) < 1e-5f && cross(v, (float3)(0, 1, 0)).z == 3);
  CHECK(all(ldexp(v, (int3)(1, 2, 3)) == v * (float3)(2, 4, 8)) && all(ldexp(v.xzzy, 1) == 2 * v.xzzy));
  CHECK(distance(sin(v), (float3)(0.14112f, 0, -0.756802f)) < 1e-3f);
  const short16 many = (short16)(convert_short8((int8)(a, a)), (short8)(9));
  CHECK(many.s4 == 13 && many.sF == 9 && many.even.s1 == 1 && sizeof(many) == 32 && sizeof(v) == 16);
  int numbers[6] = {0, 1, 2, 3, 4, 5};
  vstore2(vload3(1, numbers).zx, zero, numbers + 1);
  CHECK(numbers[1] == 5 && numbers[2] == 3 && as_ulong((uint2)(zero + 1, 2)) == 0x200000001ul);
}

// Doubles have fractions far beyond where floats do.
kernel void whole_numbers(global uint* failed, int zero) {
  const double big = 0x1p40 + zero;
  const double4 x = (double4)(big + 0.5, -big - 1.5, zero + 1.5, zero - 0.25);
  const double4 down = (double4)(big, -big - 2, 1, -1), up = (double4)(big + 1, -big - 1, 2, 0);
  const double4 inwards = (double4)(big, -big - 1, 1, 0), even = (double4)(big, -big - 2, 2, 0);
  CHECK(all(floor(x) == down) && all(ceil(x) == up) && all(trunc(x) == inwards) && all(rint(x) == even));
  CHECK(all(round(x) == (double4)(big + 1, -big - 2, 2, 0)));
  double4 whole;
  CHECK(all(fract(x, &whole) == (double4)(0.5, 0.5, 0.5, 0.75)) && all(whole == down));
  CHECK(all(modf(x, &whole) == (double4)(0.5, -0.5, 0.5, -0.25)) && all(whole == inwards));
  CHECK(all(convert_double4(convert_long4_rtn(x)) == down) && all(convert_double4(convert_long4_rtp(x)) == up));
  CHECK(all(convert_double4(convert_long4_rtz(x)) == inwards) && all(convert_double4(convert_long4_rte(x)) == even));
  CHECK(x.x - (long)x.x == 0.5 && (double)(int)(x.z + 0x1p30) == 0x1p30 + 1 && (double)(ulong)x.x == big);
  CHECK(convert_int_rte(x.z + 0x1p30) == 0x40000002 && convert_uint_sat_rte(x.z + 0x1p31) == 0x80000002u);
  CHECK(pow(zero - 1.0, big + 1) == -1 && pow(zero - 1.0, big + 2) == 1 && isnan(pow(zero - 1.0, x.x)));
}

// A conversion rounds, even if the next one would undo it.
kernel void round_trips(global uint* failed, int zero) {
  const int odd = 0x1000001 + zero;
  const long wide = 0x20000000000001l + zero;
  const double fine = odd + 0.5;
  CHECK((int)(float)odd == 0x1000000 && (uint)(float)(uint)odd == 0x1000000u);
  CHECK((int)(float)(uint)odd == 0x1000000 && (uint)(float)odd == 0x1000000u);
  CHECK((long)(float)wide == wide - 1 && (long)(double)wide == wide - 1);
  CHECK((ulong)(double)(ulong)wide == wide - 1);
  CHECK((double)(float)odd == 0x1p24 && (double)(float)(uint)odd == 0x1p24);
  CHECK((double)(float)fine == 0x1p24 + 2 && (double)(float)fine != fine);
  CHECK((int)(float)fine == 0x1000002 && (uint)(float)fine == 0x1000002u);
  CHECK(all(convert_double2(convert_float2((double2)(fine, -fine))) == (double2)(0x1p24 + 2, -0x1p24 - 2)));
  CHECK(as_uint((float)(int)(zero - 0.5f)) == 0);
}

typedef struct {
  char tag[3];
  short small;
} Odd;

struct Record {
  Odd head;
  float4 vector;
  struct {
    long wide;
  } inner;
  global struct Record* next;
};

enum { kFirst = -2, kSecond, kTenth = 10 };
constant int kTable[2][3] = {{1, kSecond, 1 << 4}, {kTenth / 3}};
constant Odd kOdd = {"ab", -300};

void swap(int* a, int* b) {
  const int first = *a;
  *a = *b;
  *b = first;
}

Odd raised(Odd odd, constant char* text) {
  while (*text) odd.small += *text++;
  return odd;
}

// `records` has room for two, and `given` holds 11 and 22.
kernel void memory(global uint* failed, int zero, global struct Record* records, constant uint* given) {
  struct Record record = {{{1, 2, 3}, 4}};
  record.vector = (float4)(0.5f);
  record.inner.wide = -5;
  record.next = records;
  records[zero + 1] = record;
  records->head = raised(kOdd, "\1\n");
  CHECK(sizeof(record) == 48 && records[1].head.tag[2] == 3 && records[1].vector.w == 0.5f);
  CHECK(records[1].next->head.small == -289 && records->head.tag[1] == 'b' && &records[1] - records == 1);
  CHECK(((global int*)(records + 1))[9 + zero] == -1 && *((global uchar*)records + 49) == 2);
  int pair[2] = {zero};
  int other = 6;
  swap(&pair[1 + zero], &other);
  CHECK(pair[1] == 6 && other == 0 && kTable[zero][1] == -1 && kTable[1][zero] == 3 && kTable[1][2 + zero] == 0);
  constant uint* either = zero ? (constant uint*)kTable[0] : given;
  CHECK(either[1] == 22 && (zero ? given : (constant uint*)kTable[0])[2] == 16 && either != 0);
  union {
    float real;
    uchar bytes[4];
  } pun;
  pun.real = zero + 1;
  CHECK(pun.bytes[3 + zero] == 0x3f);
}

int classify(long value) {
  int result = 0;
  switch (value) {
    case 1l << 40:
      result += 100;
    case -1:
    case 2:
      result += 10;
      break;
    default:
      return -1;
    case 3:
      ++result;
  }
  return result;
}

kernel void control(global uint* failed, int zero) {
  CHECK(classify((zero + 1l) << 40) == 110 && classify(zero - 1) == 10 && classify(zero) == -1 && classify(zero + 3) == 1);
  int sum = zero, calls = zero;
  for (int i = zero; ++calls, i < 9; i += 2) {
    if (i == 2) continue;
    if (i == 6) break;
    sum += i;
  }
  CHECK(sum == 4 && calls == 4);
  do {
    switch (sum) {
      case 5:
        continue;
    }
    calls += 10;
  } while (++sum < 7);
  CHECK(calls == 24 && (zero && ++calls) == 0 && (sum || ++calls) && (zero ? ++calls : calls) == 24);
}

// For one workgroup of 40. `counters` starts as zeros.
kernel void sharing(global uint* failed, int zero, volatile global int* counters, local double* wide) {
  local uchar bytes[40];
  local int least;
  const int id = get_local_id(0);
  if (id == 0) least = 0;
  bytes[id] = id * 6;
  wide[id] = id + 0.25;
  barrier(CLK_LOCAL_MEM_FENCE);
  atomic_min(&least, 10 - id);
  atomic_max(counters, id - 20);
  atomic_sub(counters + 1, id);
  atomic_or((volatile global uint*)counters + 2, 1u << id % 8);
  if (atomic_cmpxchg(counters + 3, 0, 7) == 0) atomic_xchg(counters + 4, atomic_inc(counters + 5) + 9);
  barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
  CHECK(bytes[39 - id] == 234 - id * 6 && wide[39 - id] == 39.25 - id && least == -29);
  CHECK(counters[0] == 19 && counters[1] == -780 && counters[2] == 255 && counters[4] == 9 && counters[5] == 1);
  CHECK(get_global_size(0) == 40 && get_num_groups(1 + zero) == 1 && get_local_size(zero) == 40);
}

typedef struct {
  int steps[4];
} Route;

// Its copy of `route` is its own.
kernel void called(global int* out, Route route, local int* shared, constant int* factor) {
  const int id = get_local_id(0);
  route.steps[id] += get_work_dim();
  shared[id] = route.steps[id] * *factor;
  barrier(CLK_LOCAL_MEM_FENCE);
  out[id] = shared[3 - id];
  barrier(CLK_LOCAL_MEM_FENCE);
}

void call_further_on(global int* out, Route route, local int* shared, constant int* factor) {
  called(out + 4, route, shared, factor + 1);
}

kernel void caller(global int* out, Route route, local int* shared, constant int* factor) {
  called(out, route, shared, factor);
  call_further_on(out, route, shared, factor);
}
