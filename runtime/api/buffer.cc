// The calls of keel/buffer.h.
#include "keel/buffer.h"
#include "runtime/memory/allocate.h"
#include "runtime/memory/device_memory.h"
#include "runtime/memory/foreign_memory.h"
#include "runtime/memory/growable.h"

using namespace keel::runtime;

namespace {

DeviceMemory& memory_of(keel_device_t* device) {
  return DeviceMemory::of(Device::from(device).physical);
}

}  // namespace

keel_status_t keel_buffer_allocate(keel_device_t* device, const keel_buffer_desc_t* desc,
                                   keel_buffer_t** out) {
  return guard([&] {
    auto& result = cleared(out);
    result = hand_over(allocate_buffer(Device::from(device), desc, kNoQueue));
  });
}

keel_status_t keel_buffer_register(keel_device_t* handle, void* memory, uint64_t size,
                                   keel_cleanup_t released, void* user_data, keel_buffer_t** out) {
  return guard([&] {
    auto& result = cleared(out);
    Device& device = Device::from(handle);
    const auto cleanup = make_ref<Cleanup>(device.instance);
    result = hand_over(register_memory(device, memory, size, *cleanup));
    cleanup->arm(released, user_data);
  });
}

keel_status_t keel_buffer_view(keel_buffer_t* buffer, uint64_t offset, uint64_t size,
                               keel_buffer_t** out) {
  return guard([&] {
    auto& result = cleared(out);
    result = hand_over(Buffer::from(buffer).view(offset, size));
  });
}

keel_status_t keel_buffer_commit(keel_buffer_t* handle, uint64_t offset, uint64_t size) {
  return guard([&] {
    const Buffer& buffer = Buffer::from(handle);
    buffer.check_range(offset, size, "the range");
    Growable::from(*buffer.allocation).commit(buffer.offset + offset, size);
  });
}

keel_status_t keel_buffer_decommit(keel_buffer_t* handle, uint64_t offset, uint64_t size) {
  return guard([&] {
    const Buffer& buffer = Buffer::from(handle);
    buffer.check_range(offset, size, "the range");
    Growable::from(*buffer.allocation).decommit(buffer.offset + offset, size);
  });
}

void keel_buffer_retain(keel_buffer_t* buffer) { Buffer::retain_handle(buffer); }
void keel_buffer_release(keel_buffer_t* buffer) { Buffer::release_handle(buffer); }

keel_status_t keel_buffer_retain_until(keel_buffer_t* buffer, keel_signal_t* signal,
                                       uint64_t value) {
  return guard([&] { Buffer::from(buffer).retain_until(Signal::from(signal), value); });
}

keel_status_t keel_buffer_info(keel_buffer_t* handle, keel_buffer_info_t* info) {
  return guard([&] {
    const Buffer& buffer = Buffer::from(handle);
    const Allocation& allocation = *buffer.allocation;
    write_struct(info,
                 {.kind = allocation.kind,
                  .size = buffer.size,
                  .device = buffer.device->handle(),
                  .host_pointer = allocation.host ? allocation.host + buffer.offset : nullptr,
                  .device_address = allocation.address ? allocation.address + buffer.offset : 0},
                 "the buffer info");
  });
}

keel_status_t keel_pool_statistics(keel_device_t* device, keel_memory_kind_t kind,
                                   keel_pool_statistics_t* statistics) {
  return guard([&] {
    write_struct(statistics, memory_of(device).pool(kind).statistics(), "the statistics");
  });
}

keel_status_t keel_pool_set_limit(keel_device_t* device, keel_memory_kind_t kind, uint64_t bytes) {
  return guard([&] { memory_of(device).pool(kind).set_limit(bytes); });
}

keel_status_t keel_pool_trim(keel_device_t* device, keel_memory_kind_t kind, uint64_t keep_bytes) {
  return guard([&] { memory_of(device).trim(kind, keep_bytes); });
}
