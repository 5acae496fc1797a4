#include "runtime/memory/allocate.h"

#include "runtime/memory/device_memory.h"
#include "runtime/memory/foreign_memory.h"
#include "runtime/memory/guarded.h"

namespace keel::runtime {

Ref<Buffer> allocate_buffer(Device& device, const keel_buffer_desc_t* given, QueueId queue) {
  const auto desc = read_struct(given, "the buffer descriptor");
  check_flags(desc.flags, KEEL_BUFFER_UNPOOLED | KEEL_BUFFER_EXPORTABLE, "the buffer descriptor");
  if (desc.flags & KEEL_BUFFER_EXPORTABLE) [[unlikely]] {
    if (desc.kind != KEEL_MEMORY_DEVICE)
      fail(KEEL_ERROR_UNSUPPORTED, "only device memory can be exported");
    if (desc.size > 0) return allocate_exportable(device, desc.size);
  }
  DeviceMemory& memory = DeviceMemory::of(device.open());
  Pool& pool = memory.pool(desc.kind);
  const bool pooled = !(desc.flags & KEEL_BUFFER_UNPOOLED) && device.instance.pooling;
  if (debug::on() && can_be_guarded(device.physical, desc.size)) [[unlikely]]
    return allocate_guarded(device, pool, desc.size, pooled);
  return make_ref<Buffer>(device,
                          desc.size == 0 ? make_ref<Allocation>(&device.physical, desc.kind)
                                         : memory.allocate(pool, desc.size, pooled, queue),
                          desc.size);
}

}  // namespace keel::runtime
