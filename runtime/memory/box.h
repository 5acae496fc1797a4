// Three-dimensional ranges of bytes, in the host's memory and in a driver's.
#pragma once

#include <array>
#include <cstdint>
#include <cstring>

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
  uint8_t* bytes;
  Pitch pitch;
};

inline void copy_box(const HostBox& source, const HostBox& target, const Extent& extent) {
  for (uint64_t slice = 0; slice < extent[2]; ++slice) {
    for (uint64_t row = 0; row < extent[1]; ++row) {
      std::memcpy(target.bytes + offset_of({0, row, slice}, target.pitch),
                  source.bytes + offset_of({0, row, slice}, source.pitch), extent[0]);
    }
  }
}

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
