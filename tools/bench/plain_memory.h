// The plain host memory that all copy cases share, since a gibibyte takes longer to make than to
// copy. Pages that no case asks for are never touched.
#pragma once

#include <cstdint>
#include <memory>

namespace keel::bench {

class PlainMemory {
 public:
  explicit PlainMemory(uint64_t largest_copy)
      : source_(
            std::make_unique_for_overwrite<uint64_t[]>(largest_copy / 8 + kPlaces * kPageWords)),
        target_(std::make_unique_for_overwrite<uint64_t[]>(largest_copy / 8)) {}

  // No two words are alike, and each call starts a page further on. So neither a misplaced chunk
  // nor what an earlier copy left behind can pass a check.
  const void* new_source(uint64_t size) {
    const uint64_t start = calls_++ % kPlaces * kPageWords;
    for (; filled_ < start + size / 8; ++filled_)
      source_[filled_] = (filled_ + 1) * 0x9e3779b97f4a7c15;
    return &source_[start];
  }

  void* target() { return target_.get(); }

 private:
  static constexpr uint64_t kPlaces = 256;
  static constexpr uint64_t kPageWords = 512;

  const std::unique_ptr<uint64_t[]> source_;
  const std::unique_ptr<uint64_t[]> target_;
  uint64_t filled_ = 0;  // Words of the source.
  uint64_t calls_ = 0;
};

}  // namespace keel::bench
