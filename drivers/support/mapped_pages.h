// The pages of growable memory that are mapped, for a vendor that maps and frees each page alone.
#pragma once

#include <cstdint>
#include <functional>
#include <set>

namespace keel::driver {

// Not thread-safe. A page is named by its offset. Sizes and offsets are multiples of `page_size`.
class MappedPages {
 public:
  // `unmap` must not throw.
  MappedPages(uint64_t page_size, std::function<void(uint64_t page)> unmap)
      : page_size(page_size), unmap_(std::move(unmap)) {}

  // Calls `map` for each page of a range that has none mapped, and then `allow_access` once. If
  // either throws, the range is left as it was.
  void add(uint64_t offset, uint64_t size, const auto& map, const auto& allow_access) try {
    for (uint64_t page = offset; page < offset + size; page += page_size) {
      std::set<uint64_t> added = {page};  // Beforehand, so that nothing throws after the mapping.
      map(page);
      pages_.merge(added);
    }
    allow_access();
  } catch (...) {
    remove(offset, size);
    throw;
  }

  // Passes over pages that are not mapped.
  void remove(uint64_t offset, uint64_t size) noexcept {
    for (auto page = pages_.lower_bound(offset); page != pages_.end() && *page < offset + size;
         page = pages_.erase(page))
      unmap_(*page);
  }

  const uint64_t page_size;

 private:
  const std::function<void(uint64_t page)> unmap_;
  std::set<uint64_t> pages_;
};

}  // namespace keel::driver
