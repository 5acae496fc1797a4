// The bytes that one packet touched.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <vector>

namespace keel::amd_gpu {

// Ranges are of backing memory, so that two GPU addresses of one locked page meet.
class RangeSet {
 public:
  struct Range {
    const std::byte* begin;
    const std::byte* end;
  };

  void add(const std::byte* begin, uint64_t size) {
    if (!ranges_.empty() && begin >= ranges_.back().begin && begin <= ranges_.back().end) {
      ranges_.back().end = std::max(ranges_.back().end, begin + size);
      return;
    }
    if (ranges_.size() >= merge_at_) merge_at_ = 2 * merged().size() + kLeastMerge;
    ranges_.push_back({begin, begin + size});
  }

  // Sorted and disjoint.
  const std::vector<Range>& merged() {
    std::ranges::sort(ranges_, {}, &Range::begin);
    size_t kept = 0;
    for (const Range& range : ranges_) {
      if (kept != 0 && range.begin <= ranges_[kept - 1].end) {
        ranges_[kept - 1].end = std::max(ranges_[kept - 1].end, range.end);
      } else {
        ranges_[kept++] = range;
      }
    }
    ranges_.resize(kept);
    return ranges_;
  }

 private:
  static constexpr size_t kLeastMerge = 4096;

  std::vector<Range> ranges_;
  size_t merge_at_ = kLeastMerge;
};

struct Footprint {
  RangeSet reads;
  RangeSet writes;
  RangeSet atomics;
  RangeSet cached_host_reads;  // Those of coarse-grained host memory again.
  bool writes_host = false;
};

}  // namespace keel::amd_gpu
