// What a file may ask of the reader. docs/code-objects.md lists these beside real libraries' needs.
#pragma once

#include <cstdint>

namespace keel::codeobj::limits {

inline constexpr uint64_t kImages = 1 << 20;
inline constexpr uint64_t kImageBytes = (uint64_t{1} << 31) - 1;
inline constexpr uint64_t kBundleEntries = 4096;
inline constexpr uint64_t kNameBytes = 1 << 20;
inline constexpr uint64_t kTargetBytes = 256;
inline constexpr uint64_t kParameters = 1 << 16;
inline constexpr uint64_t kMetadataDepth = 32;
inline constexpr uint64_t kSpirvIds = 1 << 24;
inline constexpr int kZstdWindowLog = 30;

// All that a file decompresses to: a floor, plus a multiple of its size.
inline constexpr uint64_t kExpansionFloor = 256 << 20;
inline constexpr uint64_t kExpansionFactor = 1024;

// All that is visited while reading, which grows with the square of the size when many table
// entries point to the same bytes: a floor, plus a multiple of the size.
inline constexpr uint64_t kWorkFloor = 16 << 20;
inline constexpr uint64_t kWorkFactor = 32;

}  // namespace keel::codeobj::limits
