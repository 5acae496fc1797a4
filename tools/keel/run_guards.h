// Finds a kernel's writes outside the buffers of `keel run`.
//
// Each buffer lies between two guards that are filled with a pattern, and are compared with it once
// the kernel has ended. A write that lands beyond a guard, or leaves the pattern as it was, is not
// seen, and neither is a read.
#pragma once

#include <string>

#include "keel/keel.hpp"

namespace keel::tool {

class GuardedBuffer {
 public:
  // `number` tells a run's buffers apart, and `work_items` is the size of its launch.
  GuardedBuffer(const Device& device, const Queue& queue, uint64_t size, uint32_t number,
                uint64_t work_items);

  const Buffer& buffer() const { return buffer_; }
  // The buffer and the guard after it.
  Buffer with_upper_guard() const;

  // Such as "has 8 bytes, and the kernel wrote to byte 8", or "" if the guards are intact. Blocks.
  std::string damage(const Queue& queue) const;

 private:
  uint32_t pattern_;
  uint64_t guard_bytes_ = 0;
  Buffer whole_;
  Buffer buffer_;
};

// Whether a Vulkan shader in the file may ask for the length of a binding's array.
bool asks_for_array_length(const std::string& path, const char* options);

}  // namespace keel::tool
