// The less common parts of OpenCL C 1.2. `failed` gets the line of the first check that fails, and
// `zero` keeps the compilers from working the answers out.
#pragma OPENCL EXTENSION cl_khr_int64_base_atomics : enable
#pragma OPENCL EXTENSION cl_khr_int64_extended_atomics : enable

#define CHECK(condition) \
  if (!(condition) && *failed == 0) *failed = __LINE__

// These look like things in LLVM IR that Keel changes.
constant int COEF_TBL[4] = {1, 10, 100, 1000};
constant char kText[] = "x addrspace(4) @_Z3sind(";

inline int twice(int x) { return 2 * x; }

kernel void rare_functions(global uint* failed, int zero) {
  int sum = 0;
  for (constant int* p = COEF_TBL; p != &COEF_TBL[4L + zero]; ++p) sum += *p;
  CHECK(sum == 1111 && kText[12 + zero] == '4' && kText[18 + zero] == '3' && twice(sum) == 2222);
#if __OPENCL_VERSION__ < 120 || defined(__IMAGE_SUPPORT__)
  CHECK(zero);
#endif
  const float one = zero + 1;
  CHECK(fabs(length((float2)(3e20f, 4e20f) * one) / 5e20f - 1) < 1e-6f);
  CHECK(fabs(distance((float2)(3e-30f, 0), (float2)(0, 4e-30f) * one) / 5e-30f - 1) < 1e-6f);
  CHECK(fabs(normalize((float3)(0, 3e30f, 4e30f) * one).z - 0.8f) < 1e-6f);
  CHECK(fma(one + 0x1p-12f, one + 0x1p-12f, -1 - 0x1p-11f) == 0x1p-24f);
  CHECK(fma(one + 0x1p-30, one - 0x1p-30, -1.0) == -0x1p-60 && fma(0x1p127f * one, 2.5f, -0x1p127f) == 0x1.8p127f);
  CHECK(fma(0x1.234568p117f * one, 0x1.abcdeep-114f, 0) == 0x1.234568p117f * 0x1.abcdeep-114f);
  CHECK(fma(3e29f * one, 3e32f, -INFINITY) == -INFINITY && normalize((float2)(0x1p-43f, 0x1p68f) * one).x > 0);
  float4 cosines;
  CHECK(sincos((float4)zero, &cosines).w == 0 && cosines.w == 1 && mad_hi(INT_MIN + zero, 6, 5) == 2);
  CHECK(isnan(nan((uint)zero)) && isnan(nan((ulong2)zero).y));
  CHECK(nextafter(one, 2.0f) == 1 + FLT_EPSILON && nextafter(-1.0 * one, 0.0) == -1 + DBL_EPSILON / 2);
  CHECK(ilogb(one * 48) == 5 && ilogb(one * 0.0) == FP_ILOGB0 && minmag(-one, 2.0f) == -1);
  int sign;
  CHECK(fabs(lgamma(one * 30) - 71.257039f) < 1e-4f && fabs(lgamma_r(-0.5 * one, &sign) - 1.2655121234846454) < 1e-12 && sign == -1);

  // The dividends are large, though they come from small numbers.
  const short negative = zero - 20000;
  CHECK((uint)negative / ((uint)zero % 64 + 3) == 1431649098 && (uint)negative % ((uint)zero % 64 + 7) == 3);
  CHECK((ulong)negative / ((uint)zero % 64 + 3) >> 32 == 0x55555555 && (ulong)negative / 7 >> 60 == 2);
  CHECK((uint)negative / 7 == 613563899 && (ulong)-170 / ((uint)zero % 64 + 3) >> 32 == 0x55555555);
  CHECK((convert_uint2((short2)negative) / (uint2)((uint)zero % 64 + 3)).y == 1431649098);
  CHECK(mad_sat((char)(100 + zero), (char)2, (char)-90) == 110 && mad_sat(INT_MIN + zero, 2, 5) == INT_MIN);
  CHECK(mad_sat(ULONG_MAX / 2 + zero, 2UL, 1UL) == ULONG_MAX && mad_sat(LONG_MAX - zero, 2L, LONG_MIN) == LONG_MAX - 1);
  CHECK(all(mad_sat((ushort2)(300, 3 + zero), (ushort2)300, (ushort2)1) == (ushort2)(65535, 901)));
  CHECK(all(shuffle((int4)(5, 6, 7, 8) + zero, (uint2)(3, 5)) == (int2)(8, 6)));
  CHECK(all(shuffle2((float2)(1, 2), (float2)(3, 4) * one, (uint4)(3, 0, 2, 5) + zero) == (float4)(4, 1, 3, 2)));

  CHECK(convert_float_rtz(16777219 + zero) == 16777218 && convert_float_rtp(16777217 + zero) == 16777218);
  CHECK(convert_float_rtn(-16777217L + zero) == -16777218 && convert_float_rtz(ULONG_MAX - zero) == 0x1.fffffep63f);
  CHECK(convert_float_rtp(INT_MAX - zero) == 0x1p31f && convert_float_rtn(INT_MAX - zero) == 0x1.fffffep30f);
  CHECK(convert_float_rtz(1e300 * one) == FLT_MAX && convert_float2_rtp((double2)(0, 1 + 0x1p-40) * one).y == 1 + FLT_EPSILON);
  CHECK(convert_double_rtn(LONG_MAX - zero) == 0x1.fffffffffffffp62);
}

typedef struct __attribute__((packed)) {
  char tag;
  int word;
  double real;
  short list[2];
} Packed;

typedef struct {
  char tag;
  int word __attribute__((aligned(16)));
} __attribute__((aligned(64))) Spaced;

#pragma pack( push, 2 )
typedef struct {
  char tag;
  long word;
} Tight;
#pragma pack(pop)

typedef struct {
  int first, second;
} Item;

// A tag and a typedef may have one name, in either order.
struct Twin {
  char only;
};
typedef struct {
  int first, second;
} Twin;
typedef struct {
  short list[3];
} Double;
struct Double {
  long list[2];
};

kernel void namesakes(global uint* failed, int zero) {
  Twin pairs[2] = {{1, 2}, {3, 4}};
  struct Twin letters[2] = {{5}, {6}};
  Double shorts = {{7, 8, 9}};
  struct Double longs = {{10, 11}};
  const Twin* pair = pairs + 1 + zero;
  CHECK(sizeof(pairs) == 16 && sizeof(letters) == 2 && sizeof(shorts) == 6 && sizeof(longs) == 16);
  CHECK(pair->second == 4 && letters[1 + zero].only == 6 && shorts.list[2 + zero] == 9 && longs.list[1 + zero] == 11);
}

// `memory` has 64 bytes.
kernel void rare_types(global uint* failed, int zero, global uchar* memory, Packed given) {
  CHECK(sizeof(Packed) == 17 && sizeof(Spaced) == 64 && sizeof(Tight) == 10);
  CHECK(given.tag == 1 && given.word == 0x05040302 && given.list[1] == 0x1110);
  global Packed* packed = (global Packed*)memory + 1;
  *packed = given;
  packed->real = 2.5 + zero;
  packed->word += 1;
  CHECK(memory[18] == 3 && memory[21] == 5 && memory[29] == 0x40 && packed->list[zero] == 0x0f0e);
  local Packed shared[2];
  shared[zero + 1] = *packed;
  Packed own[2];
  own[zero + 1] = shared[1];
  CHECK(own[1].real == 2.5 && shared[1].word == 0x05040303);
  ((global Spaced*)memory)->word = 7;
  ((global Tight*)memory + 4)->word = 0x0102030405060708;
  CHECK(memory[16] == 7 && memory[42] == 8 && memory[49] == 1);
  volatile global ushort* low_bits = (global ushort*)memory;
  low_bits[0] = as_uint(zero + 0x1.000246p8f);
  low_bits[1] = as_ulong(zero + 0x1.0000000000456p8);
  CHECK(low_bits[0] == 0x123 && low_bits[1] == 0x456);

  int rows[2][2] = {{1, 2}, {3, 4}};
  int(*row)[2] = rows + zero;
  CHECK(row[1][0] == 3);

  Item outer[2] = {{1, 2}, {3, 4}};
  Item* pointer = outer;
  {
    typedef struct {
      long only[3];
    } Item;
    Item inner[2] = {{{5, 6, 7}}, {{8}}};
    CHECK(sizeof(Item) == 24 && sizeof(*pointer) == 8 && sizeof(outer) == 16);
    CHECK((pointer + 1 + zero)->second == 4 && outer[zero + 1].first == 3 && inner[zero + 1].only[0] == 8);
  }
}

int duff(int count) {
  int rounds = (count + 2) / 3, done = 0;
  switch (count % 3) {
    case 0:
      do {
        ++done;
        case 2:
          ++done;
        case 1:
          ++done;
      } while (--rounds > 0);
  }
  return done;
}

int jump_in(int label) {
  int path = 0, round = 5;
  switch (label) {
    case 0:
      if (path == 1) {
        case 1:
          path = path * 10 + 1;
          break;
      } else {
        default:
          path = path * 10 + 2;
      }
      for (round = 0; round < 2; ++round) {
        if (round == 0) continue;
        case 3:
          path = path * 10 + 3;
      }
      path = path * 10 + 4;
  }
  return path;
}

kernel void rare_statements(global uint* failed, int zero) {
  CHECK(duff(zero + 4) == 4 && duff(zero + 5) == 5 && duff(zero + 9) == 9);
  CHECK(jump_in(zero) == 234 && jump_in(zero + 1) == 1 && jump_in(zero + 3) == 34 && jump_in(zero + 8) == 234);
  int calls = 0;
  CHECK(({ const int x = zero + 3; ++calls; x * x; }) == 9 && calls == 1);
  __builtin_assume(zero < 1);
  CHECK(__builtin_expect(zero, 0) == 0);
}

// For one workgroup of 64. It reverses 100 words, and copies every third.
kernel void copies(global const int* in, global int* out) {
  local int tile[100];
  volatile local int flipped[100];
  event_t copied = async_work_group_copy(tile, in, 100, 0);
  wait_group_events(1, &copied);
  for (int at = get_local_id(0); at < 100; at += 64) flipped[99 - at] = tile[at];
  barrier(CLK_LOCAL_MEM_FENCE);
  for (int at = get_local_id(0); at < 100; at += 64) out[at] = flipped[at];
  copied = async_work_group_strided_copy(tile, in, 30, 3, 0);
  wait_group_events(1, &copied);
  copied = async_work_group_copy(out + 100, tile, 30, 0);
  wait_group_events(1, &copied);
}

kernel void wide_atomics(global long* out) {
  local long sum, least;
  local uint count;
  local uchar marks[64];
  const long id = get_global_id(0);
  if (get_local_id(0) == 0) sum = least = count = 0;
  barrier(CLK_LOCAL_MEM_FENCE);
  marks[get_local_id(0)] = 1;
  atom_add(&sum, 0x100000001L);
  atom_min(&least, -(id << 33));
  atomic_inc(&count);
  atom_max((global ulong*)out + 3, (ulong)id << 32);
  barrier(CLK_LOCAL_MEM_FENCE);
  if (get_local_id(0) != 0) return;
  atom_add(out, sum);
  atom_min(out + 1, least);
  atom_sub(out + 2, count + marks[63]);
  atom_cmpxchg(out + 4, 0, 1L << 40);
}

kernel void dimensions(global uint* out) { *out = get_work_dim(); }

void report(int4 numbers) {
  printf("%v4hld and ", numbers);
  printf("%#v2hhx|%s\n", (uchar2)(255, 16), "text");
}

kernel void prints(int number, float real) {
  printf("%d %5.2f %-4s| %c %lu %d%d%d%d%d%d\n", number, real, "ab", 'k', ULONG_MAX, 1, 2, 3, 4, 5, 6);
  report((int4)(number, 1, 2, 3));
  printf("%.1v2hlf 100%%\n", (float2)(real, -1));
}
