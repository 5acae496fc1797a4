#include "runtime/memory/allocate.h"

#include "runtime/memory/device_memory.h"
#include "runtime/memory/foreign_memory.h"
#include "runtime/memory/growable.h"
#include "runtime/memory/guarded.h"

namespace keel::runtime {
namespace {

Ref<Buffer> allocate_growable(Device& device, const keel_buffer_desc_t& desc) {
  if (desc.kind != KEEL_MEMORY_DEVICE)
    fail(KEEL_ERROR_UNSUPPORTED, "a growable buffer is device memory, and of no other kind");
  if (desc.flags & KEEL_BUFFER_EXPORTABLE)
    fail(KEEL_ERROR_UNSUPPORTED, "a growable buffer cannot be exported");
  device.physical.require(KEEL_DRIVER_GROWABLE_MEMORY);
  PhysicalDevice& physical = device.open();
  Pool& pool = DeviceMemory::of(physical).pool(desc.kind);
  // Released buffers may still have the addresses.
  const auto reserve = [&](bool) { return make_ref<Growable>(physical, pool, desc.size); };
  return make_ref<Buffer>(device, physical.retry_if_out_of_memory(reserve), desc.size);
}

}  // namespace

Ref<Buffer> allocate_buffer(Device& device, const keel_buffer_desc_t* given, QueueId queue) {
  const auto desc = read_struct(given, "the buffer descriptor");
  check_flags(desc.flags, KEEL_BUFFER_UNPOOLED | KEEL_BUFFER_EXPORTABLE | KEEL_BUFFER_GROWABLE,
              "the buffer descriptor");
  if (desc.flags & KEEL_BUFFER_GROWABLE) [[unlikely]]
    return allocate_growable(device, desc);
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
