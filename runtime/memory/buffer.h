// A caller's handle on a range of an allocation.
#pragma once

#include "keel/buffer.h"
#include "runtime/device/device.h"
#include "runtime/memory/allocation.h"
#include "runtime/sync/signal.h"

namespace keel::runtime {

class Buffer final : public RefCounted, public Handle<Buffer, keel_buffer_t> {
 public:
  static constexpr const char* kNoun = "buffer";

  Buffer(Device& device, Ref<Allocation> allocation, uint64_t size)
      : device(&device), allocation(std::move(allocation)), size(size) {}

  Ref<Buffer> view(uint64_t start, uint64_t length);
  // Keeps the memory from being reused until the point is over.
  void retain_until(Signal& signal, uint64_t value) const;

  // `what` names the range in the message.
  void check_range(uint64_t start, uint64_t length, const char* what) const {
    if (start > size || length > size - start) [[unlikely]] {
      fail(KEEL_ERROR_INVALID_ARGUMENT, what, " is past the end of its buffer: ", length,
           " bytes at offset ", start, ", in a buffer of ", size);
    }
  }

  void check_belongs_to(const PhysicalDevice& physical, const char* what) const {
    if (allocation->physical != &physical) [[unlikely]] {
      fail(KEEL_ERROR_INVALID_ARGUMENT, what, " belongs to another device: it is on ",
           allocation->physical->id, ", and the work is for ", physical.id);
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

}  // namespace keel::runtime
