#include "runtime/memory/box.h"

#ifdef __SSE2__
#include <emmintrin.h>
#endif

namespace keel::runtime {
namespace {

// This is up to a third faster than memcpy, which first fetches the lines that it overwrites.
void copy_past_caches(uint8_t* target, const uint8_t* source, uint64_t size) {
  uint64_t done = 0;
#ifdef __SSE2__
  done = -reinterpret_cast<uintptr_t>(target) % 64;
  std::memcpy(target, source, done);
#pragma GCC unroll 4
  for (; done + sizeof(__m128i) <= size; done += sizeof(__m128i)) {
    _mm_stream_si128(reinterpret_cast<__m128i*>(target + done),
                     _mm_loadu_si128(reinterpret_cast<const __m128i*>(source + done)));
  }
  _mm_sfence();
#endif
  std::memcpy(target + done, source + done, size - done);
}

}  // namespace

void copy_box(const HostBox& source, const HostBox& target, const Extent& extent, Reader reader) {
  const bool past_caches = reader == Reader::kDevice && extent[0] >= 32 * base::kKibibyte;
  for (uint64_t slice = 0; slice < extent[2]; ++slice) {
    for (uint64_t row = 0; row < extent[1]; ++row) {
      uint8_t* const to = target.bytes + offset_of({0, row, slice}, target.pitch);
      const uint8_t* const from = source.bytes + offset_of({0, row, slice}, source.pitch);
      past_caches ? copy_past_caches(to, from, extent[0]) : void(std::memcpy(to, from, extent[0]));
    }
  }
}

}  // namespace keel::runtime
