// Services for kernels: printf, assert and calls to the host. This is device code, for OpenCL C and
// CUDA C++, and Keel's compiler always finds it. End the kernel's parameters with KEEL_SERVICES,
// and give a helper function the same, passing `keel_services`.
//
//   #include <keel/kernel.h>
//
//   kernel void scale(global float* x, uint count, KEEL_SERVICES) {
//     if (!assert(get_global_id(0) < count)) return;
//     printf("x is %g\n", x[get_global_id(0)]);
//   }
//
//  - `printf(format, ...)` is a statement, and takes a string literal and up to eight numbers.
//  - `assert(condition)` gives the condition. If that is false the work-item goes on, and the queue
//    fails when the kernel has ended.
//  - `keel_call_host(function, a, b, c)` gives the answer of the launch's keel_host_call_t.
//
// KEEL_SERVICES points to 32-bit words, which other compilers can write too:
//
//   KEEL_WORD_USED      how many words of records are taken, from KEEL_WORD_RECORDS on
//   KEEL_WORD_FAILURES  how many asserts failed
//   KEEL_WORD_FAILURE   the first one's line, its three global ids, and two strings of
//                       KEEL_FAILURE_STRING_WORDS each: the file and the condition
//   KEEL_WORD_GUARD     0, or the index of a word that the launch sets to that same index once it
//                       has anything to report. Keel then calls off the work that follows
//   a record            its size in words; the number of values, plus bit 8 + i if value i is a
//                       double; each value in two words; the format as a string
//   a linked record     OpenCL C's own printf writes one for each value, then one for the format:
//                       its size in words; a KEEL_LINKED_ kind; the word where the record of the
//                       value before starts, or 0; a string, or two words for each lane. A string's
//                       address is the next value
//   a string            its bytes, and zeros up to a whole word, at least one
//
// Keel finds that parameter by its name. `keel_services_v2` says that the kernel keeps the rule of
// KEEL_WORD_GUARD, so that its launches can be batched. With `keel_services`, each runs alone.
//
// A host call takes a ticket from KEEL_WORD_TICKETS, waits for its slot to have had its turn, and
// writes the function and the arguments' halves into the slot's first seven 64-bit words. Each has
// ticket + 1 in its high half, so that none needs a fence. The answer comes likewise in words 8
// and 9.
#ifndef KEEL_KERNEL_H_
#define KEEL_KERNEL_H_

#define KEEL_WORD_USED 0
#define KEEL_WORD_FAILURES 1
#define KEEL_WORD_TICKETS 2
#define KEEL_WORD_UNANSWERED 3  // Set by a call that gave up.
#define KEEL_WORD_MAILBOX 4     // Its address, in two words. Zero if the launch has no host call.
#define KEEL_WORD_PATIENCE 6    // How often a call looks for its answer, in units of 1024.
#define KEEL_WORD_DIMENSIONS 7  // Of the launch.
#define KEEL_WORD_FAILURE 8
#define KEEL_WORD_GUARD 252
#define KEEL_WORD_TURNS 256  // For each slot, how many calls it has served.
#define KEEL_SLOTS 4096      // Each of 16 64-bit words.
#define KEEL_WORD_RECORDS (KEEL_WORD_TURNS + KEEL_SLOTS)
#define KEEL_RECORD_WORDS 262144
#define KEEL_WORD_GUARD_COPY 327680  // On Vulkan. Out of reach of what earlier launches report.
#define KEEL_FAILURE_STRING_WORDS 120
#define KEEL_LINKED_FORMAT 0x80000000
#define KEEL_LINKED_STRING 0x80000001
#define KEEL_LINKED_INTEGERS 0x80000002
#define KEEL_LINKED_FLOATS 0x80000003
#define KEEL_LINKED_DOUBLES 0x80000004

#if defined(__OPENCL_VERSION__) || defined(__OPENCL_C_VERSION__)
#define KEEL_GLOBAL __global
#define KEEL_TEXT __constant char*
#define KEEL_FUNCTION static inline
#define KEEL_U64 ulong
#define KEEL_ID(axis, name) get_global_id(axis)
#define KEEL_ADD(word, value) atomic_add(word, value)
#define KEEL_TYPE(value) __typeof__((value) + 0)
#ifdef cl_khr_fp64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#define KEEL_DOUBLE_BITS(value) as_ulong((double)(value))
#else
// Widens by hand. Subnormal numbers print as zero.
#define KEEL_DOUBLE_BITS(value) keel_widen(as_uint((float)(value)))
static inline ulong keel_widen(uint bits) {
  const ulong exponent = bits >> 23 & 255;
  const ulong rest = (exponent == 255 ? 2047 : exponent + 896) << 52 | (ulong)(bits & 0x7fffff)
                                                                           << 29;
  return (ulong)(bits >> 31) << 63 | (exponent == 0 ? 0 : rest);
}
#endif
#elif defined(__CUDACC__)
#define KEEL_GLOBAL
#define KEEL_TEXT const char*
#define KEEL_FUNCTION static inline __device__
#define KEEL_U64 unsigned long long
#define KEEL_ID(axis, name) (blockIdx.name * blockDim.name + threadIdx.name)
#define KEEL_ADD(word, value) atomicAdd(word, value)
#define KEEL_TYPE(value) decltype((value) + 0)
#define KEEL_DOUBLE_BITS(value) (KEEL_U64) __double_as_longlong((double)(value))
#endif

#ifdef KEEL_FUNCTION

#define keel_services keel_services_v2
#define KEEL_SERVICES KEEL_GLOBAL unsigned* keel_services

// Code that writes records or failures itself must call this too.
KEEL_FUNCTION void keel_report(KEEL_SERVICES) {
  const unsigned guard = keel_services[KEEL_WORD_GUARD];
  if (guard != 0) keel_services[guard] = guard;
}

// NVIDIA's compilers read a literal through the read-only cache, which would keep the kernel from
// starting early. They do not if they cannot tell where the pointer comes from.
KEEL_FUNCTION KEEL_TEXT keel_hide_origin(KEEL_TEXT text) {
#if defined(__CUDACC__)
  asm("" : "+l"(text));
#elif defined(__NVPTX__)
  __asm__("" : "+l"(text));
#endif
  return text;
}

KEEL_FUNCTION unsigned keel_string_words(KEEL_TEXT text) {
  text = keel_hide_origin(text);
  unsigned length = 0;
  while (text[length] != 0) ++length;
  return length / 4 + 1;
}

KEEL_FUNCTION void keel_put_string(KEEL_GLOBAL unsigned* to, KEEL_TEXT text, unsigned words) {
  text = keel_hide_origin(text);
  unsigned at = 0;
  for (unsigned word = 0; word < words; ++word) {
    unsigned bits = 0;
    for (unsigned shift = 0; shift < 32; shift += 8) {
      if (text[at] != 0) bits |= ((unsigned)text[at++] & 255) << shift;
    }
    to[word] = bits;
  }
}

// Gives where the record starts, or 0 if there is no room.
KEEL_FUNCTION unsigned keel_begin_record(KEEL_SERVICES, KEEL_TEXT format, unsigned count) {
  const unsigned size = 2 + 2 * count + keel_string_words(format);
  // Looking first keeps the count from wrapping round.
  if (((volatile KEEL_GLOBAL unsigned*)keel_services)[KEEL_WORD_USED] > KEEL_RECORD_WORDS) return 0;
  const unsigned used = KEEL_ADD(keel_services + KEEL_WORD_USED, size);
  if (used == 0) keel_report(keel_services);
  if (used >= KEEL_RECORD_WORDS) return 0;
  const unsigned start = KEEL_WORD_RECORDS + used;
  keel_services[start] = size;
  if (used + size > KEEL_RECORD_WORDS) return 0;
  keel_services[start + 1] = count;
  keel_put_string(keel_services + start + 2 + 2 * count, format, size - 2 - 2 * count);
  return start;
}

KEEL_FUNCTION void keel_put_value(KEEL_SERVICES, unsigned start, unsigned index, KEEL_U64 bits,
                                  unsigned real) {
  if (start == 0) return;
  keel_services[start + 1] |= real << (8 + index);
  keel_services[start + 2 + 2 * index] = (unsigned)bits;
  keel_services[start + 3 + 2 * index] = (unsigned)(bits >> 32);
}

KEEL_FUNCTION int keel_fail(KEEL_SERVICES, KEEL_TEXT file, unsigned line, KEEL_TEXT condition) {
  // Looking first keeps the count from wrapping round.
  if (((volatile KEEL_GLOBAL unsigned*)keel_services)[KEEL_WORD_FAILURES] >= 1000000) return 0;
  if (KEEL_ADD(keel_services + KEEL_WORD_FAILURES, 1u) != 0) return 0;
  keel_report(keel_services);
  KEEL_GLOBAL unsigned* failure = keel_services + KEEL_WORD_FAILURE;
  failure[0] = line;
  failure[1] = (unsigned)KEEL_ID(0, x);
  failure[2] = (unsigned)KEEL_ID(1, y);
  failure[3] = (unsigned)KEEL_ID(2, z);
  keel_put_string(failure + 4, file, KEEL_FAILURE_STRING_WORDS);
  keel_put_string(failure + 4 + KEEL_FAILURE_STRING_WORDS, condition, KEEL_FAILURE_STRING_WORDS);
  return 0;
}

// A call gives up after about a minute, so that no kernel can wait for ever.
KEEL_FUNCTION KEEL_U64 keel_exchange(KEEL_SERVICES, unsigned function, KEEL_U64 a, KEEL_U64 b,
                                     KEEL_U64 c) {
  volatile KEEL_GLOBAL unsigned* words = keel_services;
  const KEEL_U64 mailbox =
      keel_services[KEEL_WORD_MAILBOX] | (KEEL_U64)keel_services[KEEL_WORD_MAILBOX + 1] << 32;
  KEEL_U64 patience = (KEEL_U64)keel_services[KEEL_WORD_PATIENCE] << 10;
  const unsigned ticket = KEEL_ADD(keel_services + KEEL_WORD_TICKETS, 1u);
  const unsigned place = ticket % KEEL_SLOTS;
  const KEEL_U64 stamp = (KEEL_U64)(ticket + 1) << 32;
  volatile KEEL_GLOBAL KEEL_U64* slot = (volatile KEEL_GLOBAL KEEL_U64*)mailbox + 16 * place;
  KEEL_U64 answer = 0;
  // One loop for both waits, so that no work-item waits for another of its own subgroup to leave.
  for (unsigned stage = 0; stage < 2;) {
    if (patience == 0 || ((--patience & 255) == 0 && words[KEEL_WORD_UNANSWERED] != 0)) {
      words[KEEL_WORD_UNANSWERED] = 1;
      keel_report(keel_services);
      return 0;
    }
    if (stage == 1) {
      const KEEL_U64 low = slot[8] - stamp, high = slot[9] - stamp;
      if ((low | high) >> 32 == 0) {
        answer = low | high << 32;
        words[KEEL_WORD_TURNS + place] = (ticket + KEEL_SLOTS) / KEEL_SLOTS;
        stage = 2;
      }
    } else if (words[KEEL_WORD_TURNS + place] == ticket / KEEL_SLOTS) {
      slot[0] = stamp | function;
      slot[1] = stamp | (unsigned)a;
      slot[2] = stamp | a >> 32;
      slot[3] = stamp | (unsigned)b;
      slot[4] = stamp | b >> 32;
      slot[5] = stamp | (unsigned)c;
      slot[6] = stamp | c >> 32;
      stage = 1;
    }
  }
  return answer;
}

#define keel_call_host(function, a, b, c) keel_exchange(keel_services, function, a, b, c)

#undef assert
#define assert(condition) \
  ((condition) ? 1 : keel_fail(keel_services, __FILE__, __LINE__, #condition))

#define KEEL_PUT(index, value)                                                                  \
  {                                                                                             \
    const KEEL_TYPE(value) keel_value = (value);                                                \
    const unsigned keel_real = (KEEL_TYPE(value))1 / 2 != 0;                                    \
    keel_put_value(keel_services, keel_start, index,                                            \
                   keel_real ? KEEL_DOUBLE_BITS(keel_value) : (KEEL_U64)keel_value, keel_real); \
  }
#define KEEL_PUT_0(f)
#define KEEL_PUT_1(f, a) KEEL_PUT(0, a)
#define KEEL_PUT_2(f, a, b) KEEL_PUT_1(f, a) KEEL_PUT(1, b)
#define KEEL_PUT_3(f, a, b, c) KEEL_PUT_2(f, a, b) KEEL_PUT(2, c)
#define KEEL_PUT_4(f, a, b, c, d) KEEL_PUT_3(f, a, b, c) KEEL_PUT(3, d)
#define KEEL_PUT_5(f, a, b, c, d, e) KEEL_PUT_4(f, a, b, c, d) KEEL_PUT(4, e)
#define KEEL_PUT_6(f, a, b, c, d, e, g) KEEL_PUT_5(f, a, b, c, d, e) KEEL_PUT(5, g)
#define KEEL_PUT_7(f, a, b, c, d, e, g, h) KEEL_PUT_6(f, a, b, c, d, e, g) KEEL_PUT(6, h)
#define KEEL_PUT_8(f, a, b, c, d, e, g, h, i) KEEL_PUT_7(f, a, b, c, d, e, g, h) KEEL_PUT(7, i)
#define KEEL_FIRST(first, ...) first
#define KEEL_TENTH(f, a, b, c, d, e, g, h, i, tenth, ...) tenth
#define KEEL_PRINT_COUNTED(count, ...)                                       \
  do {                                                                       \
    const unsigned keel_start =                                              \
        keel_begin_record(keel_services, KEEL_FIRST(__VA_ARGS__, 0), count); \
    (void)keel_start;                                                        \
    KEEL_PUT_##count(__VA_ARGS__)                                            \
  } while (0)
#define KEEL_PRINT(count, ...) KEEL_PRINT_COUNTED(count, __VA_ARGS__)
#undef printf
#define printf(...) KEEL_PRINT(KEEL_TENTH(__VA_ARGS__, 8, 7, 6, 5, 4, 3, 2, 1, 0, 0), __VA_ARGS__)

#endif  // KEEL_FUNCTION
#endif  // KEEL_KERNEL_H_
