#include "drivers/hsa/reservation.h"

namespace keel::hsa {

Reservation::Reservation(hsa_agent_t gpu, hsa_amd_memory_pool_t pool, uint64_t size)
    : gpu_(gpu), pool_(pool), size_(size), pages_(kPageSize, [this](uint64_t page) {
        api().hsa_amd_vmem_unmap(start_of(page), kPageSize);
      }) {
  check(api().hsa_amd_vmem_address_reserve(&start_, size, 0, 0),
        "reserve addresses for " + base::byte_count(size));
}

Reservation::~Reservation() {
  decommit(0, size_);
  api().hsa_amd_vmem_address_free(start_, size_);
}

void Reservation::commit(uint64_t offset, uint64_t size) {
  pages_.add(
      offset, size, [&](uint64_t page) { map_page(page); }, [&] { allow_access(offset, size); });
}

void Reservation::map_page(uint64_t page) const {
  constexpr uint32_t kPinned = 1;  // The host's memory may not stand in for the GPU's.
  // Once the handle is released, the mapping alone keeps the memory.
  const Owned<PhysicalMemory, &Api::hsa_amd_vmem_handle_release> memory(
      "allocate a page of growable memory", [&](PhysicalMemory* out) {
        return api().hsa_amd_vmem_handle_create(pool_, kPageSize, kPinned, 0, out);
      });
  check(api().hsa_amd_vmem_map(start_of(page), kPageSize, 0, memory.get(), 0),
        "map a page of growable memory");
}

// ROCr 6.0 takes only one mapping in each call.
void Reservation::allow_access(uint64_t offset, uint64_t size) const {
  const AgentAccess access{HSA_ACCESS_PERMISSION_RW, gpu_};
  for (uint64_t page = offset; page < offset + size; page += kPageSize) {
    check(api().hsa_amd_vmem_set_access(start_of(page), kPageSize, &access, 1),
          "open a page of growable memory to the GPU");
  }
}

}  // namespace keel::hsa
