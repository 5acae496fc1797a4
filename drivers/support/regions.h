// Breaks a copy into the pieces that a vendor can do.
#pragma once

#include "keel/driver.h"

namespace keel::driver {

inline bool is_linear(const keel_driver_copy_t& copy) {
  return copy.extent[1] == 1 && copy.extent[2] == 1;
}

// Vendors count the distance between slices in rows.
inline bool has_whole_rows(const keel_driver_copy_t& copy) {
  return copy.source.pitch[1] % copy.source.pitch[0] == 0 &&
         copy.target.pitch[1] % copy.target.pitch[0] == 0;
}

// Calls `visit(source_offset, target_offset)` for the start of each slice.
void for_each_slice(const keel_driver_copy_t& copy, auto visit) {
  for (uint64_t slice = 0; slice < copy.extent[2]; ++slice) {
    visit(copy.source.offset + slice * copy.source.pitch[1],
          copy.target.offset + slice * copy.target.pitch[1]);
  }
}

// Likewise for each row.
void for_each_row(const keel_driver_copy_t& copy, auto visit) {
  for_each_slice(copy, [&](uint64_t source, uint64_t target) {
    for (uint64_t row = 0; row < copy.extent[1]; ++row) {
      visit(source + row * copy.source.pitch[0], target + row * copy.target.pitch[0]);
    }
  });
}

}  // namespace keel::driver
