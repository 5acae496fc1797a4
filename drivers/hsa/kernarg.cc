#include "drivers/hsa/kernarg.h"

#include <algorithm>
#include <bit>

#include "drivers/hsa/device.h"

namespace keel::hsa {
namespace {

constexpr uint64_t kCacheLine = 64;
constexpr uint64_t kFirstCapacity = 16 << 10;

uint64_t align_up(uint64_t value, uint64_t power_of_two) {
  return (value + power_of_two - 1) & -power_of_two;
}

}  // namespace

std::byte* KernargRing::allocate(uint64_t size, uint64_t alignment) {
  // Scalar loads may read past the last argument, to the end of its line.
  size = align_up(std::max<uint64_t>(size, 1), kCacheLine);
  uint64_t start = align_up(head_, std::max(alignment, kCacheLine));
  if ((start & (capacity_ - 1)) + size > capacity_) start = align_up(start, capacity_);
  if (start + size - std::max(origin_, tail_.load(std::memory_order_acquire)) > capacity_) {
    grow(size);
    start = origin_;
  }
  head_ = start + size;
  return static_cast<std::byte*>(blocks_.back()->info.host_pointer) + (start & (capacity_ - 1));
}

void KernargRing::grow(uint64_t least) {
  const uint64_t capacity = std::max({kFirstCapacity, 2 * capacity_, std::bit_ceil(least)});
  blocks_.push_back(Memory::allocate(device_, device_.pools.kernarg, capacity, true));
  capacity_ = capacity;
  origin_ = align_up(head_, capacity);
}

}  // namespace keel::hsa
