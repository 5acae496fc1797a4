#include "runtime/queue/queue_memory.h"

#include "runtime/memory/allocate.h"
#include "runtime/memory/device_memory.h"

namespace keel::runtime {

Allocation& QueueMemory::bounce_buffer() {
  std::call_once(bounce_allocated_,
                 [&] { bounce_ = DeviceMemory::of(device_.physical).allocate_bounce_buffer(); });
  return *bounce_;
}

Ref<Buffer> QueueMemory::scratch_buffer(keel_memory_kind_t kind, uint64_t size) {
  const std::lock_guard lock(scratch_mutex_);
  if (!scratch_[kind]) {
    const keel_buffer_desc_t desc{sizeof(desc), 0, size, kind};
    scratch_[kind] = allocate_buffer(device_, &desc, kNoQueue);
    if (uint8_t* bytes = scratch_[kind]->allocation->host) std::memset(bytes, 0, size);
  }
  return scratch_[kind];
}

}  // namespace keel::runtime
