// The rules in which OpenCL C differs from C++, checked from inside. `zero` keeps the compilers from
// folding the checks, and `failed` gets the first line that does not hold.
//
// With FOLDED, an optimiser can decide every check, and leaves a comment in the PTX for each that
// fails. That tests the route through NVRTC where there is no GPU.
#ifdef FOLDED
#define KERNEL(name) kernel void name(void)
#define CHECK(...) if (!(__VA_ARGS__)) __asm__ volatile("// line %0 fails" : : "n"(__LINE__))
constant int zero = FOLDED;
#else
#define KERNEL(name) kernel void name(global uint* failed, int zero)
#define CHECK(...) if (!(__VA_ARGS__) && failed[0] == 0) failed[0] = __LINE__
#endif
#define OVERLOAD __attribute__((overloadable))

OVERLOAD int which(char x) { return 1; }
OVERLOAD int which(int x) { return 2; }
OVERLOAD int which(uint x) { return 3; }
OVERLOAD int which(float x) { return 4; }
OVERLOAD int which(double x) { return 5; }
OVERLOAD int which(int2 x) { return 6; }
OVERLOAD int which(global uint* x) { return 7; }
OVERLOAD int which(private uint* x) { return 8; }
OVERLOAD int which(bool x) { return 9; }

enum Colour { kRed, kGreen = 5, kBlue };
enum Signed { kLow = -1 };

KERNEL(scalars) {
  const int far = 33 + zero;
  char tiny = 1 + zero;
  long wide = 1;
  CHECK(1u << far == 2 && -8 >> far == -4 && wide << (far + 32) == 2 && 1 << -far == INT_MIN && 1 << 33 == 2);
  CHECK((tiny << (far - 24)) == 512 && (tiny <<= far) == 2 && (wide <<= far) == 0x200000000 && 1 << wide == 1);
  CHECK(which(zero < 1) == 2 && which(!zero) == 2 && which(zero || far) == 2 && sizeof(zero == 0) == 4);
  CHECK(which('a') == 2 && '\xff' == -1 && '\101' == 'A' && 'ab' == 0x6162 && which(zero ? tiny : tiny) == 2);
  CHECK(which(tiny) == 1 && which((short)far) == 2 && which(+tiny) == 2 && which(1.0) == 5 && which(1.0f * far) == 4);
  CHECK(which(0xffffffff) == 3 && sizeof(4294967295) == 8 && -1 < 1l && !(-1 < 1u) && 010 == 8 && 0x1p4f == 16);
  enum Colour colour = far - 28;
  CHECK(++colour == kBlue && which(kRed) == 2 && (enum Colour)-1 > 0 && (enum Signed)-1 < 0 && sizeof(colour) == 4);
  bool truth = far;
  CHECK(truth++ == 1 && truth == 1 && (truth = 0.5f) == 1 && which(truth) == 9);
  uchar byte = 200 + zero;
  CHECK((byte += 60) == 4 && -byte == -4 && ~byte == -5);
  int class = 1, new = 2, threadIdx = 3, and = 4, this = zero;
  CHECK(class + new + threadIdx + and + this == 10);
  const int count = 3;
  int counted[count + sizeof(short3)];
  CHECK(sizeof(counted) == 44 && sizeof("ab" "c") == 4 && "abc"[1 + zero] == 'b' && vec_step(float3) == 4);
}

typedef struct {
  int lo, xy, s0;
  int4 hi;
} Named;

constant float4 kBase = (float4)(1, (float2)(2, 3), 4);
constant short2 kPairs[] = {(short2)(1, 2), {3, 4}, (short2)(5) + (short2)(0, 1)};

KERNEL(vectors) {
  int4 a = (int4)(1, 2, 3, 4) + zero;
  CHECK(all((a > 2 ? a : -a) == (int4)(-1, -2, 3, 4)) && all((a ? 7 : 8) == 8) && all((zero ? a : 5) == 5));
  CHECK(all(((a > 1) && (a < 4)) == (int4)(0, -1, -1, 0)) && all(a << 33 == a * 2) && all(a >> (int4)(32) == a));
  CHECK(all((uchar2)(200 + zero) + (uchar)100 == (uchar2)(44)) && all((char2)(1) << 9 == (char2)(2)));
  typedef int2 Pair;
  CHECK((Pair)(zero, 9).x == 0 && ((Pair)(zero, 9)).y == 9 && (int)(zero, 9) == 9 && ((Pair)2.7f).y == 2);
  CHECK(((Pair)true).x == -1 && ((Pair)(zero < 1)).x == 1 && which(a.xy) == 6 && (Pair){3, zero}.x == 3);
  Named named = {1, 2, 3, a};
  CHECK(named.lo + named.xy + named.s0 == 6 && named.hi.lo.y == 2 && named.hi.s0 == 1);
  named.hi.hi.x = 30;
  named.hi.wx.yx += (int2)(100, 200);
  CHECK(all(named.hi == (int4)(101, 2, 30, 204)));
  int4 list[2] = {a, a};
  int at = zero;
  list[at++].zw *= 2;
  list[at].xy = list[at].yx;
  CHECK(at == 1 && list[0].w == 8 && list[1].x == 2 && list[1].y == 1 && (a++).x == 1 && (--a).w == 4);
  CHECK(kBase.z == 3 && kPairs[1 + zero].y == 4 && kPairs[2].y == 6 && sizeof(kPairs) == 12);
  CHECK(as_int3(a).z == 3 && all(convert_uchar4_sat(a * 100) == (uchar4)(100, 200, 255, 255)));
}

typedef struct {
  char tag;
  struct {
    int x, y;
  } place;
  short list[3];
  union {
    char letter;
    float real;
  };
} Record;

typedef struct __attribute__((packed)) {
  char tag;
  int number;
  short list[2];
  long wide __attribute__((aligned(4)));
} Packed;

constant char* constant kNames[] = {"one", [2] = "three"};
constant float kLimits[] = {INFINITY, -MAXFLOAT, 1 / 3, 1 / 3.0f};

int sum_of(const int* values, int count) { return count == 0 ? 0 : values[0] + values[count - 1]; }
int bump(int* counter) { return ++*counter; }
int without_result(int* counter) { ++*counter; }

KERNEL(objects) {
  Record flat = {1, 2, 3, 4.5f, zero};
  CHECK(flat.place.y == 3 && flat.list[0] == 4 && flat.list[2] == 0 && flat.letter == 0);
  Record named = {.real = 2, .list[1] = 7, 8, .place = {.y = 33 + zero}, .tag = 300};
  CHECK(named.real == 2 && named.list[0] == 0 && named.list[2] == 8 && named.place.x == 0 && named.place.y == 33 && named.tag == 44);
  Record both[] = {named, [2].place.x = 5, 6};
  CHECK(sizeof(both) == 3 * 24 && both[0].list[1] == 7 && both[1].tag == 0 && both[2].place.y == 6);
  char exact[3] = "abc", padded[5] = {"ab"};
  CHECK(exact[2] == 'c' && padded[4] == 0 && kNames[2][1 + zero] == 'h' && kNames[1] == 0);
  CHECK(kLimits[zero] > MAXFLOAT && kLimits[2] == 0 && kLimits[3] * 3 == 1);
  int* literal = (private int[]){4, zero, 6};
  literal[0] += 1;
  CHECK(sum_of(literal, 3) == 11 && ((Record){.tag = 9}).tag == 9);
  void* any_pointer = literal;
  int* back = any_pointer;
  uint word = 0;
  CHECK(back == literal && *(int*)(any_pointer + 8) == 6 && (zero ? 0 : back)[2] == 6 && which(&word) == 8);
  Packed packed = {1, 2, {3, 4}, 5};
  CHECK(sizeof(packed) == 20 && ((char*)&packed)[1] == 2 && ((char*)&packed)[7] == 4 && ((char*)&packed)[12] == 5);
  int counter = zero;
  counter += bump(&counter);
  without_result(&counter);
  CHECK(counter == 3 && ({ int twice = 2 * counter; twice + 1; }) == 7);
}

extern constant int kLater[];
constant int* later(int at) { return &kLater[at]; }
constant int kLater[] = {1, 2};

typedef int Number;

KERNEL(scopes) {
  int total = zero;
  for (int at = 0; at < 2; ++at) {
    int at = 10;
    total += at;
  }
  {
    int Number = 3;
    Number * total;
    total += (Number) - 1;
  }
  Number step = 1, length = 2;
  struct Outer {
    struct Inner { int value; } inner;
  };
  struct Inner inner = {step + length};
  goto later;
  int skipped = 1;
later:
  skipped = 5;
  switch (zero) {
    int unset = 1;
    case 0:
      unset = 100;
      total += unset;
  }
  CHECK(total == 122 && inner.value == 3 && skipped == 5 && *later(1 + zero) == 2);
}

#ifndef FOLDED
float unfused(float a, float b, float c) {
#pragma OPENCL FP_CONTRACT OFF
  return a * b + c;
}

KERNEL(built_ins) {
  const float near = 1 + 0x1p-12f + zero, product = near * near;
  uchar byte = 200 + zero;
  CHECK((byte *= 1.25f) == 250);
  const char low = zero - 1, high = zero + 2;
  CHECK(low * 3ul + high * 5ul + (UINT_MAX - zero) == 0x100000006);
  CHECK(unfused(near, near, -product) == 0 && fma(near, near, -product) == 0x1p-24f);
  CHECK(fabs(length((float2)(3e20f, 4e20f + zero)) / 5e20f - 1) < 1e-6f);
  CHECK(fabs(normalize((float2)(3e-30f, 4e-30f + zero)).x - 0.6f) < 1e-6f);
  CHECK(upsample((char)(zero - 1), (uchar)2) == -254 && mad_sat(INT_MAX, 2 + zero, -5) == INT_MAX && isnan(nan(0u + zero)));
  CHECK(select(1, 2, 1 + zero) == 2 && all(select((int2)(1), (int2)(2), (uint2)(1, ~zero)) == (int2)(1, 2)));
  CHECK(all(isless((double2)(zero, 2), (double2)(1)) == (long2)(-1, 0)) && signbit(-0.0f * (1 + zero)) == 1);
  CHECK(all(clamp((short2)(zero, 9), (short)2, (short)5) == (short2)(2, 5)) && abs((char)(zero - 128)) == 128);
}

// Each work-item has its own pointers, and all share what those point to.
#define NEAR __local
typedef local int* Shared;
int read_shared(NEAR int* from, int at) { return from[at]; }

kernel void mark(global uchar* bytes) { bytes[1] = 9; }

// For one workgroup of 40, with 160 bytes for `given`. `bytes` has room for two Packed.
kernel void memory(global uint* failed, int zero, Shared given, global uchar* bytes) {
  NEAR int tile[40], *mine, *pointers[2];
  local int* local first;
  volatile local float2 pairs[40];
  Shared other;
  const int id = get_local_id(0);
  mine = pointers[1] = tile + id;
  other = given + 39 - id;
  *mine = 2 * id;
  pairs[id] = (float2)(id, 1);
  pairs[id].yx += 1;
  given[id] = id;
  if (id == 7) first = mine;
  global Packed* packed = (global Packed*)bytes;
  if (id == 0) {
#ifdef KEEL_TARGET_CUDA
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
    bytes[0] = as_ushort((half)(zero + 1025));  // Which is 0x6401.
#else
    bytes[0] = 1;
#endif
    mark(bytes);
    packed[1].number = 0x04030201;
    packed[1].list[1 + zero] = 0x0605;
    packed[get_local_id(0) + 1].list[1] += 0x100;
  }
  barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
  CHECK(*mine == 2 * id && *pointers[1] == 2 * id && *other == 39 - id && *first == 14 && read_shared(tile, 3) == 6);
  CHECK(all(pairs[39 - id] == (float2)(40 - id, 2)) && which(failed) == 7);
  CHECK(bytes[0] == 1 && bytes[1] == 9 && bytes[21] == 1 && bytes[24] == 4 && bytes[28] == 7 && packed[1].list[1 + zero] == 0x0705);
}
#endif
