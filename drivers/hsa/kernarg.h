// The memory that one queue's kernels read their arguments from. On MI300 and MI350 it is device
// memory, which the host writes over the bus, so that a kernel does not start with a read over it.
#pragma once

#include <atomic>
#include <memory>
#include <vector>

#include "drivers/hsa/memory.h"

namespace keel::hsa {

// A ring that grows instead of waiting for the GPU. Positions count bytes and never wrap.
class KernargRing {
 public:
  static constexpr uint64_t kMaxAlignment = 4096;
  static constexpr uint64_t kCacheLine = 64;

  explicit KernargRing(const Device& device) : device_(device) {}

  static uint64_t whole_lines(uint64_t size) { return (size + kCacheLine - 1) & -kCacheLine; }

  // The host must only write to what this gives. `alignment` is a power of two, or zero.
  std::byte* allocate(uint64_t size, uint64_t alignment);
  // Makes what has been written arrive before any packet that is written later.
  void flush();
  // The end of all that has been allocated.
  uint64_t position() const { return head_; }
  // What lies before `position` may be used again. May overlap the other calls.
  void release(uint64_t position) { tail_.store(position, std::memory_order_release); }

 private:
  void grow(uint64_t least);

  const Device& device_;
  // The last is in use. The others, which are smaller than it together, may still be read.
  std::vector<std::unique_ptr<Memory>> blocks_;
  uint64_t capacity_ = 0;  // Of the last block, and a power of two.
  uint64_t origin_ = 0;    // The position at which that block came into use.
  uint64_t head_ = 0;
  uint64_t flushed_ = 0;
  std::atomic<uint64_t> tail_ = 0;
};

}  // namespace keel::hsa
