// Buffers on memory that does not come from a pool: the caller's own, a vendor's, or another
// process's.
#pragma once

#include "runtime/memory/buffer.h"

namespace keel::runtime {

// Memory that the driver made for such a buffer. It keeps `owner` alive.
class DriverAllocation final : public Reaped<Allocation> {
 public:
  DriverAllocation(PhysicalDevice& physical, keel_memory_kind_t kind, Ref<RefCounted> owner)
      : Reaped(physical.reaper, &physical, kind), owner_(std::move(owner)) {}

  // `create(memory, info)` is the driver's call. Gives the size.
  uint64_t create(auto create) {
    keel_driver_memory_t* created = nullptr;
    physical->check(create(&created, &info_));
    place(created, info_);
    return info_.size;
  }

 private:
  ~DriverAllocation() override {
    if (memory) physical->table.memory_destroy(memory);
  }

  Ref<RefCounted> owner_;
  keel_driver_memory_info_t info_{};
};

// These block. `cleanup` is held until Keel and the vendor have both let go of the memory.
Ref<Buffer> register_memory(Device& device, void* memory, uint64_t size, Cleanup& cleanup);
Ref<Buffer> import_memory(Device& device, const keel_native_t& memory, uint64_t size,
                          Cleanup& cleanup);

// Memory that processes share. Each of these blocks.
Ref<Buffer> allocate_exportable(Device& device, uint64_t size);
keel_shared_memory_t export_memory(const Buffer& buffer);
Ref<Buffer> open_shared_memory(Device& device, const keel_shared_memory_t& shared);

}  // namespace keel::runtime
