// Growable memory, through ROCr's virtual memory functions: a range of addresses, behind which
// device memory comes and goes.
//
// ROCr maps and frees a piece of physical memory only as a whole, so each page is a piece of its
// own. Kernels and DMA copies need only addresses, and cross from one piece to the next.
#pragma once

#include "drivers/hsa/api.h"
#include "drivers/support/mapped_pages.h"

namespace keel::hsa {

// Not thread-safe. Sizes and offsets are multiples of `kPageSize`.
class Reservation {
 public:
  static constexpr uint64_t kPageSize = 2 << 20;  // The GPU's large page.

  Reservation(hsa_agent_t gpu, hsa_amd_memory_pool_t pool, uint64_t size);
  Reservation(const Reservation&) = delete;
  Reservation& operator=(const Reservation&) = delete;
  ~Reservation();

  uint64_t address() const { return reinterpret_cast<uint64_t>(start_); }

  // For pages that are not committed. After a failure they still are not.
  void commit(uint64_t offset, uint64_t size);
  // Passes over pages that are not committed.
  void decommit(uint64_t offset, uint64_t size) noexcept { pages_.remove(offset, size); }

 private:
  void map_page(uint64_t page) const;
  void allow_access(uint64_t offset, uint64_t size) const;
  void* start_of(uint64_t page) const { return static_cast<std::byte*>(start_) + page; }

  const hsa_agent_t gpu_;
  const hsa_amd_memory_pool_t pool_;
  const uint64_t size_;
  void* start_ = nullptr;
  driver::MappedPages pages_;
};

}  // namespace keel::hsa
