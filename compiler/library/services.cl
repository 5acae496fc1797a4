// The built-ins that need the host's help. A kernel that can reach keel_services_of_launch gets a
// last parameter, keel_services_v2, whose words <keel/kernel.h> describes.

//: own: keel_services_of_launch
#ifndef KEEL_WITHOUT_CLANG
__global uint* keel_services_of_launch(void);
#endif

//: own: get_work_dim
KEEL_BUILTIN(uint, get_work_dim)(void) { return keel_services_of_launch()[KEEL_WORD_DIMENSIONS]; }

//: own: printf
// Each value is a record that names the one before it, and the format's record comes last. A
// record's name is where it starts, 0 for none, or KEEL_NO_ROOM.
#define KEEL_NO_ROOM UINT_MAX
KEEL_HELPER uint keel_link_record(uint earlier, uint kind, uint words) {
  __global uint* const services = keel_services_of_launch();
  const uint size = 3 + words;
  // Looking first keeps the count from wrapping round.
  if (earlier == KEEL_NO_ROOM || ((volatile __global uint*)services)[KEEL_WORD_USED] > KEEL_RECORD_WORDS) return KEEL_NO_ROOM;
  const uint used = atomic_add(services + KEEL_WORD_USED, size), start = KEEL_WORD_RECORDS + used;
  const uint guard = services[KEEL_WORD_GUARD];
  if (used == 0 && guard != 0) services[guard] = guard;
  if (used < KEEL_RECORD_WORDS) services[start] = size;
  if (used + size > KEEL_RECORD_WORDS) return KEEL_NO_ROOM;
  services[start + 1] = kind;
  services[start + 2] = earlier;
  return start;
}
KEEL_HELPER uint keel_link_text(uint earlier, uint kind, __constant const char* text) {
#ifdef __NVPTX__
  __asm__("" : "+l"(text));  // As in keel_hide_origin of <keel/kernel.h>.
#endif
  uint size = 0;
  while (text[size] != 0) ++size;
  const uint start = keel_link_record(earlier, kind, size / 4 + 1);
  for (uint at = 0, word = 0; start != KEEL_NO_ROOM && at <= size; ++at) {
    word = (at % 4 == 0 ? 0 : word) | (uint)(uchar)text[at] << at % 4 * 8;
    keel_services_of_launch()[start + 3 + at / 4] = word;
  }
  return start;
}
KEEL_HELPER void keel_set_lane(uint start, uint lane, ulong bits) {
  if (start == KEEL_NO_ROOM) return;
  keel_services_of_launch()[start + 3 + 2 * lane] = (uint)bits;
  keel_services_of_launch()[start + 4 + 2 * lane] = (uint)(bits >> 32);
}
#define KEEL_LINK_SCALAR(T, Wide, Bits, kind)                                    \
  KEEL_HELPER uint keel_link(uint earlier, T x) {                                \
    const uint start = keel_link_record(earlier, kind, 2);                       \
    keel_set_lane(start, 0, KEEL_AS(Bits, (Wide)x));                             \
    return start;                                                                \
  }
#define KEEL_LINK_VECTOR(n, T, Wide, Bits, kind)                                 \
  KEEL_HELPER uint keel_link(uint earlier, T##n x) {                             \
    const uint start = keel_link_record(earlier, kind, 2 * n);                   \
    for (uint lane = 0; lane < n; ++lane) keel_set_lane(start, lane, KEEL_AS(Bits, (Wide)x[lane])); \
    return start;                                                                \
  }
#define KEEL_LINKS(T, I, ...) KEEL_LINK_SCALAR(T, __VA_ARGS__) KEEL_VECTOR_WIDTHS(KEEL_LINK_VECTOR, T, __VA_ARGS__)
KEEL_INTEGERS(KEEL_LINKS, long, ulong, KEEL_LINKED_INTEGERS)
KEEL_HALF(KEEL_LINKS, float, uint, KEEL_LINKED_FLOATS)
KEEL_LINKS(float, int, float, uint, KEEL_LINKED_FLOATS)
KEEL_IF_DOUBLE(KEEL_LINKS(double, long, double, ulong, KEEL_LINKED_DOUBLES))
KEEL_HELPER uint keel_link(uint earlier, __constant const char* x) {
  return keel_link(keel_link_text(earlier, KEEL_LINKED_STRING, x ? x : "(null)"), (ulong)x);
}
#define KEEL_LINK_POINTER(space, unused) \
  KEEL_HELPER uint keel_link(uint earlier, const volatile space void* x) { return keel_link(earlier, (ulong)x); }
KEEL_READABLE_SPACES(KEEL_LINK_POINTER, 0)
KEEL_HELPER int keel_print(__constant const char* format, uint last) {
  return keel_link_text(last, KEEL_LINKED_FORMAT, format) == KEEL_NO_ROOM ? -1 : 0;
}
// KEEL_LINK_n links n values to `earlier`.
#define KEEL_LINK_0(earlier, ...) earlier
#define KEEL_LINK_1(earlier, x, ...) KEEL_LINK_0(keel_link(earlier, x), __VA_ARGS__)
#define KEEL_LINK_2(earlier, x, ...) KEEL_LINK_1(keel_link(earlier, x), __VA_ARGS__)
#define KEEL_LINK_3(earlier, x, ...) KEEL_LINK_2(keel_link(earlier, x), __VA_ARGS__)
#define KEEL_LINK_4(earlier, x, ...) KEEL_LINK_3(keel_link(earlier, x), __VA_ARGS__)
#define KEEL_LINK_5(earlier, x, ...) KEEL_LINK_4(keel_link(earlier, x), __VA_ARGS__)
#define KEEL_LINK_6(earlier, x, ...) KEEL_LINK_5(keel_link(earlier, x), __VA_ARGS__)
#define KEEL_LINK_7(earlier, x, ...) KEEL_LINK_6(keel_link(earlier, x), __VA_ARGS__)
#define KEEL_LINK_8(earlier, x, ...) KEEL_LINK_7(keel_link(earlier, x), __VA_ARGS__)
#define KEEL_LINK_9(earlier, x, ...) KEEL_LINK_8(keel_link(earlier, x), __VA_ARGS__)
#define KEEL_LINK_10(earlier, x, ...) KEEL_LINK_9(keel_link(earlier, x), __VA_ARGS__)
#define KEEL_LINK_11(earlier, x, ...) KEEL_LINK_10(keel_link(earlier, x), __VA_ARGS__)
#define KEEL_LINK_12(earlier, x, ...) KEEL_LINK_11(keel_link(earlier, x), __VA_ARGS__)
#define KEEL_LINK_13(earlier, x, ...) KEEL_LINK_12(keel_link(earlier, x), __VA_ARGS__)
#define KEEL_LINK_14(earlier, x, ...) KEEL_LINK_13(keel_link(earlier, x), __VA_ARGS__)
#define KEEL_LINK_15(earlier, x, ...) KEEL_LINK_14(keel_link(earlier, x), __VA_ARGS__)
#define KEEL_LINK_16(earlier, x, ...) KEEL_LINK_15(keel_link(earlier, x), __VA_ARGS__)
#define KEEL_LINK_17(earlier, x, ...) KEEL_LINK_16(keel_link(earlier, x), __VA_ARGS__)
#define KEEL_LINK_18(earlier, x, ...) KEEL_LINK_17(keel_link(earlier, x), __VA_ARGS__)
#define KEEL_LINK_19(earlier, x, ...) KEEL_LINK_18(keel_link(earlier, x), __VA_ARGS__)
#define KEEL_LINK_20(earlier, x, ...) KEEL_LINK_19(keel_link(earlier, x), __VA_ARGS__)
#define KEEL_LINK_21(earlier, x, ...) KEEL_LINK_20(keel_link(earlier, x), __VA_ARGS__)
#define KEEL_LINK_22(earlier, x, ...) KEEL_LINK_21(keel_link(earlier, x), __VA_ARGS__)
#define KEEL_LINK_23(earlier, x, ...) KEEL_LINK_22(keel_link(earlier, x), __VA_ARGS__)
#define KEEL_LINK_24(earlier, x, ...) KEEL_LINK_23(keel_link(earlier, x), __VA_ARGS__)
#define KEEL_LINK_25(earlier, x, ...) KEEL_LINK_24(keel_link(earlier, x), __VA_ARGS__)
#define KEEL_LINK_26(earlier, x, ...) KEEL_LINK_25(keel_link(earlier, x), __VA_ARGS__)
#define KEEL_LINK_27(earlier, x, ...) KEEL_LINK_26(keel_link(earlier, x), __VA_ARGS__)
#define KEEL_LINK_28(earlier, x, ...) KEEL_LINK_27(keel_link(earlier, x), __VA_ARGS__)
#define KEEL_LINK_29(earlier, x, ...) KEEL_LINK_28(keel_link(earlier, x), __VA_ARGS__)
#define KEEL_LINK_30(earlier, x, ...) KEEL_LINK_29(keel_link(earlier, x), __VA_ARGS__)
#define KEEL_LINK_31(earlier, x, ...) KEEL_LINK_30(keel_link(earlier, x), __VA_ARGS__)
#define KEEL_LINK_32(earlier, x, ...) KEEL_LINK_31(keel_link(earlier, x), __VA_ARGS__)
#define KEEL_COUNT_VALUES(format, _1, _2, _3, _4, _5, _6, _7, _8, _9, _10, _11, _12, _13, _14, _15, _16, \
                          _17, _18, _19, _20, _21, _22, _23, _24, _25, _26, _27, _28, _29, _30, _31, _32, link, ...) link
#define KEEL_PRINT_WITH(link, format, ...) keel_print(format, link(0u, __VA_ARGS__))
#define printf(...) \
  KEEL_PRINT_WITH(KEEL_COUNT_VALUES(__VA_ARGS__, \
      KEEL_LINK_32, KEEL_LINK_31, KEEL_LINK_30, KEEL_LINK_29, KEEL_LINK_28, KEEL_LINK_27, KEEL_LINK_26, \
      KEEL_LINK_25, KEEL_LINK_24, KEEL_LINK_23, KEEL_LINK_22, KEEL_LINK_21, KEEL_LINK_20, KEEL_LINK_19, \
      KEEL_LINK_18, KEEL_LINK_17, KEEL_LINK_16, KEEL_LINK_15, KEEL_LINK_14, KEEL_LINK_13, KEEL_LINK_12, \
      KEEL_LINK_11, KEEL_LINK_10, KEEL_LINK_9, KEEL_LINK_8, KEEL_LINK_7, KEEL_LINK_6, KEEL_LINK_5, \
      KEEL_LINK_4, KEEL_LINK_3, KEEL_LINK_2, KEEL_LINK_1, KEEL_LINK_0, \
      0), __VA_ARGS__, 0)
