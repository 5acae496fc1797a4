// The memory behind a buffer. Queued work holds this and not the buffer's handle, so the caller can
// release a buffer that is still in use.
#pragma once

#include <atomic>
#include <cstdint>

#include "keel/driver.h"
#include "runtime/object/base_names.h"

namespace keel::runtime {

class PhysicalDevice;

// Identifies a queue, for queue-ordered reuse. Never used twice.
using QueueId = uint64_t;
constexpr QueueId kNoQueue = 0;

// Subclasses own the memory and free it. A plain Allocation owns none, and backs an empty buffer.
class Allocation : public RefCounted {
 public:
  Allocation(PhysicalDevice* physical, keel_memory_kind_t kind) : physical(physical), kind(kind) {}

  // Makes this the part of `vendor_memory` that starts `start` bytes after what was asked for.
  void place(keel_driver_memory_t* vendor_memory, const keel_driver_memory_info_t& info,
             uint64_t start = 0) {
    memory = vendor_memory;
    offset = info.offset + start;
    address = info.device_address ? info.device_address + offset : 0;
    host = info.host_pointer ? static_cast<uint8_t*>(info.host_pointer) + offset : nullptr;
    native = info.native;
  }

  // A use by any other queue ends the right of `only_queue` to reuse the memory early.
  void note_use_by(QueueId queue) {
    const QueueId current = only_queue.load(std::memory_order_relaxed);
    if (current != kNoQueue && current != queue) [[unlikely]]
      note_use_by_another();
  }
  virtual void note_use_by_another() { only_queue.store(kNoQueue, std::memory_order_relaxed); }

  // The last buffer has gone, but work or a graph still holds the memory. If there is an
  // `only_queue`, it can have the memory again at once, since its next use comes after that work.
  virtual void note_released() {}

  PhysicalDevice* const physical;
  const keel_memory_kind_t kind;
  bool is_growable = false;                // It is then a Growable.
  keel_driver_memory_t* memory = nullptr;  // Null if the vendor does not know the memory.
  uint64_t offset = 0;                     // In `memory`.
  uint64_t address = 0;
  uint8_t* host = nullptr;
  const uint64_t* native = nullptr;
  uint64_t exportable_size = 0;  // Of the vendor's block, if it can be exported.
  std::atomic<QueueId> only_queue{kNoQueue};
};

}  // namespace keel::runtime
