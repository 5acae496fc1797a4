// The memory behind a buffer. Queued work holds this, not the buffer's handle.
#pragma once

#include <atomic>
#include <cstdint>

#include "base/ref.h"
#include "keel/driver.h"

namespace keel::runtime {

class Hardware;

// Identifies a queue, for queue-ordered reuse. Never used twice.
using QueueId = uint64_t;
constexpr QueueId kNoQueue = 0;

// On its own, this owns nothing: it stands for an empty buffer, or for the caller's memory.
class Allocation : public base::RefCounted {
 public:
  Allocation(Hardware& hardware, keel_memory_kind_t kind) : hardware(hardware), kind(kind) {}

  // Makes this the part of `vendor_memory` that starts `start` bytes after what was asked for.
  void place(keel_driver_memory_t* vendor_memory, const keel_driver_memory_info_t& info,
             uint64_t start = 0) {
    memory = vendor_memory;
    offset = info.offset + start;
    address = info.device_address ? info.device_address + offset : 0;
    host = info.host_pointer ? static_cast<uint8_t*>(info.host_pointer) + offset : nullptr;
    native = info.native;
  }

  void note_use_by(QueueId queue) {
    const QueueId current = only_queue.load(std::memory_order_relaxed);
    if (current != kNoQueue && current != queue)
      only_queue.store(kNoQueue, std::memory_order_relaxed);
  }

  // The last buffer has gone, and only `only_queue` may still use the memory.
  virtual void offer_to_queue() {}

  Hardware& hardware;
  const keel_memory_kind_t kind;
  keel_driver_memory_t* memory = nullptr;  // Null where the vendor knows nothing of it.
  uint64_t offset = 0;                     // In `memory`.
  uint64_t address = 0;
  uint8_t* host = nullptr;
  const uint64_t* native = nullptr;
  uint64_t exportable_size = 0;  // Of the vendor's block, if it can be exported.
  std::atomic<QueueId> only_queue{kNoQueue};
};

}  // namespace keel::runtime
