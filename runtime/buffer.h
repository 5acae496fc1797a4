// A caller's handle on a range of an allocation.
#pragma once

#include "keel/buffer.h"
#include "runtime/allocation.h"
#include "runtime/device.h"

namespace keel::runtime {

class Buffer final : public base::RefCounted, public Handle<Buffer, keel_buffer_t> {
 public:
  static constexpr const char* kNoun = "buffer";

  Buffer(Device& device, Ref<Allocation> allocation, uint64_t size)
      : device(&device), allocation(std::move(allocation)), size(size) {}

  static Ref<Buffer> allocate(Device& device, const keel_buffer_desc_t* desc, QueueId queue);
  // As the driver's `memory_share`.
  static Ref<Buffer> share(Device& device, int descriptor, uint64_t size);
  Ref<Buffer> view(uint64_t start, uint64_t length);

  // `what` names the range in the message.
  void check_range(uint64_t start, uint64_t length, const char* what) const {
    if (start > size || length > size - start) [[unlikely]] {
      fail(KEEL_ERROR_INVALID_ARGUMENT, what, " is past the end of its buffer: ", length,
           " bytes at offset ", start, ", in a buffer of ", size);
    }
  }

  void check_belongs_to(const Hardware& hardware, const char* what) const {
    if (&allocation->hardware != &hardware) [[unlikely]] {
      fail(KEEL_ERROR_INVALID_ARGUMENT, what, " belongs to another device: it is on ",
           allocation->hardware.id, ", and the work is for ", hardware.id);
    }
  }

  const Ref<Device> device;
  const Ref<Allocation> allocation;
  const uint64_t size;
  uint64_t offset = 0;  // In the allocation.

 private:
  ~Buffer() override;

  Ref<Buffer> whole_;  // For a view, the buffer that stands for the whole allocation.
};

// Memory that a driver made for something other than a pool. `owner` must outlive it.
class DriverAllocation final : public Reaped<Allocation> {
 public:
  DriverAllocation(Hardware& hardware, keel_memory_kind_t kind, Ref<base::RefCounted> owner)
      : Reaped(hardware, hardware, kind), owner_(std::move(owner)) {}

  // `create(memory, info)` is the driver's call. Gives the size.
  uint64_t create(auto create) {
    keel_driver_memory_t* created = nullptr;
    hardware.check(create(&created, &info_));
    place(created, info_);
    return info_.size;
  }

 private:
  ~DriverAllocation() override {
    if (memory) hardware.table.memory_destroy(memory);
  }

  Ref<base::RefCounted> owner_;
  keel_driver_memory_info_t info_{};
};

}  // namespace keel::runtime
