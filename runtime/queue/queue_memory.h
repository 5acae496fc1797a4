// The memory that a queue keeps for its own operations. Each block is allocated at its first use,
// which blocks. Since the operations run in order, they can all share it.
#pragma once

#include <array>

#include "runtime/memory/buffer.h"

namespace keel::runtime {

class QueueMemory {
 public:
  explicit QueueMemory(Device& device) : device_(device) {}

  // Pinned memory for small copies from and to the host.
  Allocation& bounce_buffer();
  // Memory for jobs, one block of each kind. Fine-grained memory starts as zeros.
  Ref<Buffer> scratch_buffer(keel_memory_kind_t kind, uint64_t size);

 private:
  Device& device_;
  std::once_flag bounce_allocated_;
  Ref<Allocation> bounce_;
  Mutex<kQueueMemoryLock> scratch_mutex_;  // Guards `scratch_`.
  std::array<Ref<Buffer>, KEEL_MEMORY_FINE_GRAINED + 1> scratch_;
};

}  // namespace keel::runtime
