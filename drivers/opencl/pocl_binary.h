// PoCL trusts the sizes in its program binaries, and crashes on one that is cut short.
#pragma once

#include <cstring>
#include <string_view>

#include "drivers/support/driver.h"

namespace keel::opencl {

inline bool is_pocl_binary(driver::Bytes code) {
  constexpr std::string_view kMagic("poclbin\0", 8);
  return std::string_view(reinterpret_cast<const char*>(code.data()), code.size())
      .starts_with(kMagic);
}

// Checks that the header, the files and the kernels' records lie inside `code`.
inline void check_pocl_binary(driver::Bytes code) {
  const auto require = [&](uint64_t offset, uint64_t size) {
    if (offset > code.size() || size > code.size() - offset) {
      base::fail(KEEL_ERROR_BAD_CODE_OBJECT, "the PoCL binary is cut short or damaged at byte ",
                 offset);
    }
  };
  const auto read = [&](uint64_t offset, size_t size) {
    uint64_t value = 0;
    require(offset, size);
    std::memcpy(&value, code.data() + offset, size);
    return value;
  };
  const uint64_t version = read(16, 4);
  if (version < 9 || version > 12) return;  // The layout below is of these.
  const uint64_t kernels = read(20, 4);
  const uint64_t roots = read(32, 4);
  constexpr uint64_t kHasSizeOfVariables = 2;  // A flag, from PoCL 4 on.
  uint64_t offset = read(24, 8) & kHasSizeOfVariables ? 85 : 77;
  for (uint64_t record = 0; record < roots + kernels; ++record) {
    const uint64_t size = read(offset, 8);
    if (record < roots) offset += 8;  // Only a kernel's size counts itself.
    require(offset, size == 0 ? UINT64_MAX : size);
    offset += size;
  }
}

}  // namespace keel::opencl
