// A set of numbers, kept as ranges that neither overlap nor touch.
#pragma once

#include <algorithm>
#include <cstdint>
#include <map>

namespace keel::base {

// Ranges are half-open, and an empty one changes nothing. If a change throws, the set is as it was.
class RangeSet {
 public:
  void add(uint64_t begin, uint64_t end) {
    if (begin >= end) return;
    const auto first = begin_by_end_.lower_bound(begin);
    for (auto at = first; at != begin_by_end_.end() && at->second <= end; ++at) {
      begin = std::min(begin, at->second);
      end = std::max(end, at->first);
    }
    const auto merged = begin_by_end_.insert_or_assign(end, begin).first;
    begin_by_end_.erase(begin_by_end_.lower_bound(begin), merged);
  }

  void remove(uint64_t begin, uint64_t end) {
    if (begin >= end || !overlaps(begin, end)) return;
    auto at = begin_by_end_.upper_bound(begin);
    if (at->second < begin) begin_by_end_.emplace(begin, at->second);
    at = begin_by_end_.erase(at, begin_by_end_.upper_bound(end));
    if (at != begin_by_end_.end()) at->second = std::max(at->second, end);
  }

  bool overlaps(uint64_t begin, uint64_t end) const {
    const auto at = begin_by_end_.upper_bound(begin);
    return at != begin_by_end_.end() && at->second < end;
  }

  // The lowest number from `begin` on that is not in the set.
  uint64_t first_missing(uint64_t begin) const {
    const auto at = begin_by_end_.upper_bound(begin);
    return at != begin_by_end_.end() && at->second <= begin ? at->first : begin;
  }

 private:
  std::map<uint64_t, uint64_t> begin_by_end_;
};

}  // namespace keel::base
