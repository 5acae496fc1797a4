#include "drivers/hsa/kernarg.h"

#include <algorithm>
#include <bit>

#include "drivers/hsa/device.h"

namespace keel::hsa {
namespace {

constexpr uint64_t kFirstCapacity = 16 << 10;

uint64_t align_up(uint64_t value, uint64_t power_of_two) {
  return (value + power_of_two - 1) & -power_of_two;
}

// The language's fences do not cover write-combining memory.
void drain_write_buffers() {
#if defined(__x86_64__)
  __builtin_ia32_mfence();
#elif defined(__aarch64__)
  asm volatile("dsb sy" ::: "memory");
#else
  __sync_synchronize();
#endif
}

}  // namespace

std::byte* KernargRing::allocate(uint64_t size, uint64_t alignment) {
  size = whole_lines(std::max<uint64_t>(size, 1));
  uint64_t start = align_up(head_, std::max(alignment, kCacheLine));
  if ((start & (capacity_ - 1)) + size > capacity_) start = align_up(start, capacity_);
  if (start + size - std::max(origin_, tail_.load(std::memory_order_acquire)) > capacity_) {
    grow(size);
    start = origin_;
  }
  head_ = start + size;
  return static_cast<std::byte*>(blocks_.back()->info.host_pointer) + (start & (capacity_ - 1));
}

// The writes may still be in the processor's write-combining buffers, on the bus, or in the GPU's
// host data path. HIP empties that path through its register or, by default, by reading back a
// last write, which cannot overtake the earlier ones. This does both.
void KernargRing::flush() {
  if (!device_.arguments_on_device || flushed_ == head_) return;
  auto* const last = reinterpret_cast<volatile uint32_t*>(allocate(sizeof(uint32_t), 0));
  flushed_ = head_;
  drain_write_buffers();
  if (volatile uint32_t* flush_register = device_.host_path_flush) *flush_register = 1;
  *last = 1;
  drain_write_buffers();
  [[maybe_unused]] const uint32_t read_back = *last;
}

void KernargRing::grow(uint64_t least) {
  const uint64_t capacity = std::max({kFirstCapacity, 2 * capacity_, std::bit_ceil(least)});
  blocks_.push_back(Memory::allocate_for_arguments(device_, capacity));
  capacity_ = capacity;
  origin_ = align_up(head_, capacity);
}

}  // namespace keel::hsa
