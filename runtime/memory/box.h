// Three-dimensional ranges of bytes, in the host's memory and in a driver's.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>

#include "base/arithmetic.h"
#include "keel/driver.h"

namespace keel::runtime {

using Extent = std::array<uint64_t, 3>;  // Bytes in a row, rows in a slice, slices.
using Pitch = std::array<uint64_t, 2>;   // From row to row, and from slice to slice.

inline uint64_t volume(const Extent& extent) { return extent[0] * extent[1] * extent[2]; }
inline Pitch tight_pitch(const Extent& extent) { return {extent[0], extent[0] * extent[1]}; }

inline uint64_t offset_of(const Extent& position, const Pitch& pitch) {
  return position[0] + position[1] * pitch[0] + position[2] * pitch[1];
}

struct HostBox {
  HostBox from(const Extent& position) const { return {bytes + offset_of(position, pitch), pitch}; }

  uint8_t* bytes;
  Pitch pitch;
};

// From the first byte to just past the last.
inline uint64_t span_of(const Extent& extent, const Pitch& pitch) {
  using base::saturating_add;
  using base::saturating_multiply;
  if (std::ranges::count(extent, 0) > 0) return 0;
  return saturating_add(saturating_add(extent[0], saturating_multiply(extent[1] - 1, pitch[0])),
                        saturating_multiply(extent[2] - 1, pitch[1]));
}

// Who reads the copy next. For a device, long rows are written past the processor's caches.
enum class Reader { kHost, kDevice };

void copy_box(const HostBox& source, const HostBox& target, const Extent& extent, Reader reader);

// A box of `extent` with no gaps, at `offset` in `memory`.
inline keel_driver_region_t tight_region(keel_driver_memory_t* memory, uint64_t offset,
                                         const Extent& extent) {
  const Pitch pitch = tight_pitch(extent);
  return {memory, offset, {pitch[0], pitch[1]}};
}

inline keel_driver_command_t copy_command(const keel_driver_region_t& source,
                                          const keel_driver_region_t& target,
                                          const Extent& extent) {
  return {.type = KEEL_DRIVER_COPY, .copy = {source, target, {extent[0], extent[1], extent[2]}}};
}

}  // namespace keel::runtime
