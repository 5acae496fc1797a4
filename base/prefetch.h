// Asks for memory that is about to be used.
#pragma once

#include <cstddef>

namespace keel::base {

inline void prefetch(const void* memory, size_t size) {
  constexpr size_t kCacheLine = 64;
  const auto* bytes = static_cast<const char*>(memory);
  for (size_t at = 0; at < size; at += kCacheLine) __builtin_prefetch(bytes + at);
  if (size > 0) __builtin_prefetch(bytes + size - 1);
}

}  // namespace keel::base
