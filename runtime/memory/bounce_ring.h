// Pinned memory through which a queue's small copies pass, from and to plain memory. Each copy has
// a part from its start until it has finished, and they finish in order.
#pragma once

#include "base/arithmetic.h"
#include "runtime/memory/allocation.h"
#include "runtime/memory/box.h"

namespace keel::runtime {

class BounceRing {
 public:
  BounceRing(Ref<Allocation> memory, uint64_t size) : memory_(std::move(memory)), size_(size) {}

  // Null if there is no room yet.
  uint8_t* take(uint64_t bytes) {
    const uint64_t part = aligned(bytes);
    const bool is_wrapped = parts_ > 0 && head_ <= tail_;
    uint64_t start = head_;
    if (start + part > (is_wrapped ? tail_ : size_)) {
      if (is_wrapped || part > tail_) return nullptr;
      start = 0;
    }
    head_ = start + part;
    ++parts_;
    return memory_->host + start;
  }

  // For the oldest part.
  void give_back(const uint8_t* part, uint64_t bytes) {
    tail_ = part - memory_->host + aligned(bytes);
    if (--parts_ == 0) clear();
  }

  void clear() { parts_ = head_ = tail_ = 0; }

  keel_driver_region_t region_of_start(const Extent& extent) const {
    return tight_region(memory_->memory, memory_->offset, extent);
  }
  // In the driver's memory.
  uint64_t offset_of(const uint8_t* part) const { return memory_->offset + (part - memory_->host); }

 private:
  // A cache line, so that the host does not write one that the device is reading.
  static uint64_t aligned(uint64_t bytes) { return base::round_up(bytes, 64); }

  const Ref<Allocation> memory_;
  const uint64_t size_;
  uint64_t parts_ = 0;
  uint64_t head_ = 0;  // Where the newest part ends.
  uint64_t tail_ = 0;  // Where the last part that was given back ended.
};

}  // namespace keel::runtime
