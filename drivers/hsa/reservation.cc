#include "drivers/hsa/reservation.h"

#include <algorithm>

namespace keel::hsa {

Reservation::Reservation(hsa_agent_t gpu, hsa_amd_memory_pool_t pool, uint64_t size)
    : gpu_(gpu), pool_(pool), size_(size) {
  check(api().hsa_amd_vmem_address_reserve(&start_, size, 0, 0),
        "reserve addresses for " + base::byte_count(size));
}

Reservation::~Reservation() {
  decommit(0, size_);
  api().hsa_amd_vmem_address_free(start_, size_);
}

void Reservation::commit(uint64_t offset, uint64_t size) {
  const uint64_t end = (offset + size) / kPageSize;
  if (mapped_.size() < end) mapped_.resize(end);
  try {
    for (uint64_t page = offset / kPageSize; page < end; ++page) commit_page(page);
  } catch (...) {
    decommit(offset, size);
    throw;
  }
}

void Reservation::commit_page(uint64_t page) {
  constexpr uint32_t kPinned = 1;  // The host's memory may not stand in for the GPU's.
  // Once the handle is released, the mapping alone keeps the memory.
  const Owned<PhysicalMemory, &Api::hsa_amd_vmem_handle_release> memory(
      "allocate a page of growable memory", [&](PhysicalMemory* out) {
        return api().hsa_amd_vmem_handle_create(pool_, kPageSize, kPinned, 0, out);
      });
  check(api().hsa_amd_vmem_map(start_of(page), kPageSize, 0, memory.get(), 0),
        "map a page of growable memory");
  mapped_[page] = true;
  // ROCr 6.0 takes only one mapping in each call.
  const AgentAccess access{HSA_ACCESS_PERMISSION_RW, gpu_};
  check(api().hsa_amd_vmem_set_access(start_of(page), kPageSize, &access, 1),
        "open a page of growable memory to the GPU");
}

void Reservation::decommit(uint64_t offset, uint64_t size) noexcept {
  const uint64_t end = std::min<uint64_t>((offset + size) / kPageSize, mapped_.size());
  for (uint64_t page = offset / kPageSize; page < end; ++page) {
    if (mapped_[page]) api().hsa_amd_vmem_unmap(start_of(page), kPageSize);
    mapped_[page] = false;
  }
}

}  // namespace keel::hsa
