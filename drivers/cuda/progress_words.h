// Words of pinned memory that streams write to. Reading one is quicker than asking about an event.
#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include "drivers/cuda/api.h"

namespace keel::cuda {

class ProgressWords {
 public:
  struct Returner {
    void operator()(uint32_t* word) const {
      const std::lock_guard lock(owner->mutex_);
      owner->free_.push_back(word);
    }
    ProgressWords* owner;
  };
  using Word = std::unique_ptr<uint32_t, Returner>;

  // The context must be current. They live for ever.
  void allocate() {
    void* memory = nullptr;
    free_.reserve(kCount);
    check(cu.MemHostAlloc(&memory, kCount * kCacheLine, CU_MEMHOSTALLOC_DEVICEMAP),
          "allocate pinned memory");
    for (size_t index = 0; index < kCount; ++index)
      free_.push_back(reinterpret_cast<uint32_t*>(static_cast<char*>(memory) + index * kCacheLine));
  }

  // Holds zero. Null when all are taken.
  Word take() {
    const std::lock_guard lock(mutex_);
    if (free_.empty()) return {nullptr, {this}};
    Word word(free_.back(), {this});
    free_.pop_back();
    *word = 0;
    return word;
  }

 private:
  static constexpr size_t kCount = 1024;
  static constexpr size_t kCacheLine = 64;

  std::mutex mutex_;  // Guards `free_`.
  std::vector<uint32_t*> free_;
};

}  // namespace keel::cuda
