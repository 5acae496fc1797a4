// The calls of keel/native.h.
#include "keel/native.h"

#include <algorithm>

#include "runtime/buffer.h"
#include "runtime/driver.h"
#include "runtime/queue.h"

namespace keel::runtime {
namespace {

uint64_t enqueue_event(Queue& queue, uint64_t feature, uint32_t type, uint64_t event,
                       uint64_t value) {
  queue.hardware().require(feature);
  if (event == 0) fail(KEEL_ERROR_INVALID_ARGUMENT, "the event is null");
  return queue.enqueue([&](Operation& operation) {
    operation.command = {.type = type, .native = {event, value}};
    operation.heavy = true;
  });
}

}  // namespace
}  // namespace keel::runtime

using namespace keel::runtime;

keel_status_t keel_device_native(keel_device_t* device, keel_native_t* native) {
  return guard([&] {
    keel_native_t result{};
    std::ranges::copy(Device::from(device).open().native(), result.handles);
    write_struct(native, result, "the native handles");
  });
}

keel_status_t keel_buffer_native(keel_buffer_t* handle, keel_native_t* native) {
  return guard([&] {
    const Buffer& buffer = Buffer::from(handle);
    const Allocation& allocation = *buffer.allocation;
    if (!allocation.memory) {
      fail(KEEL_ERROR_UNSUPPORTED,
           "the vendor has no handle for a buffer that is empty, or whose "
           "registration is emulated");
    }
    write_struct(native,
                 {.handles = {allocation.native[0], allocation.native[1]},
                  .offset = allocation.offset + buffer.offset},
                 "the native handles");
  });
}

keel_status_t keel_queue_begin_native(keel_queue_t* handle, uint64_t timeout_ns,
                                      keel_native_t* stream) {
  return guard([&] {
    Queue& queue = Queue::from(handle);
    write_struct(stream, {}, "the native handles");  // Refused now, while the stream is not lent.
    stream->handles[0] = queue.begin_native(deadline_after(timeout_ns));
  });
}

keel_status_t keel_queue_end_native(keel_queue_t* handle, uint64_t* point) {
  return on_queue(handle, point, [](Queue& queue) { return queue.end_native(); });
}

keel_status_t keel_instance_import(const char* driver, const keel_native_t* device,
                                   keel_instance_t** out) {
  return guard([&] {
    auto& result = cleared(out);
    const auto native = read_struct(device, "the native handles");
    if (native.handles[0] == 0) fail(KEEL_ERROR_INVALID_ARGUMENT, "the context is null");
    Driver& started = Process::get().driver(&required(driver, "the driver's name"));
    result = hand_over(keel::base::make_ref<Instance>(started, started.import(native)));
  });
}

keel_status_t keel_buffer_import(keel_device_t* handle, const keel_native_t* memory, uint64_t size,
                                 keel_cleanup_t released, void* user_data, keel_buffer_t** out) {
  return guard([&] {
    auto& result = cleared(out);
    Device& device = Device::from(handle);
    const auto native = read_struct(memory, "the native handles");
    Hardware& hardware = device.open();
    hardware.require(KEEL_DRIVER_IMPORTED_MEMORY);
    if (size > 0 && native.handles[0] == 0) fail(KEEL_ERROR_INVALID_ARGUMENT, "the memory is null");
    const auto cleanup = keel::base::make_ref<Cleanup>(device.instance);
    auto allocation = keel::base::make_ref<DriverAllocation>(hardware, KEEL_MEMORY_DEVICE, cleanup);
    if (size > 0) {
      allocation->create([&](auto... outputs) {
        return hardware.table.memory_import(hardware.device, &native, size, outputs...);
      });
    }
    result = hand_over(keel::base::make_ref<Buffer>(device, std::move(allocation), size));
    cleanup->arm(released, user_data);
  });
}

keel_status_t keel_queue_import(keel_device_t* device, const keel_native_t* stream,
                                keel_queue_t** out) {
  return guard([&] {
    auto& result = cleared(out);
    const auto native = read_struct(stream, "the native handles");
    result =
        hand_over(keel::base::make_ref<Queue>(Device::from(device), keel_queue_desc_t{}, &native));
  });
}

keel_status_t keel_queue_wait_native(keel_queue_t* handle, uint64_t event, uint64_t value,
                                     uint64_t* point) {
  return on_queue(handle, point, [&](Queue& queue) {
    return enqueue_event(queue, KEEL_DRIVER_NATIVE_WAITS, KEEL_DRIVER_WAIT_NATIVE, event, value);
  });
}

keel_status_t keel_queue_signal_native(keel_queue_t* handle, uint64_t event, uint64_t value,
                                       uint64_t* point) {
  return on_queue(handle, point, [&](Queue& queue) {
    return enqueue_event(queue, KEEL_DRIVER_NATIVE_SIGNALS, KEEL_DRIVER_SIGNAL_NATIVE, event,
                         value);
  });
}

keel_status_t keel_buffer_export(keel_buffer_t* handle, keel_shared_memory_t* shared) {
  return guard([&] {
    write_struct(shared, {.descriptor = -1}, "the shared memory");
    const Buffer& buffer = Buffer::from(handle);
    const Allocation& allocation = *buffer.allocation;
    Hardware& hardware = buffer.device->open();
    if (allocation.exportable_size == 0) {
      fail(KEEL_ERROR_INVALID_ARGUMENT,
           "the buffer is empty, or was not allocated with KEEL_BUFFER_EXPORTABLE");
    }
    keel_shared_memory_t result{
        .block_size = allocation.exportable_size, .offset = buffer.offset, .size = buffer.size};
    std::string_view(hardware.info.physical_id)
        .copy(result.physical_id, sizeof(result.physical_id) - 1);
    hardware.check(hardware.table.memory_export(allocation.memory, &result.descriptor));
    write_struct(shared, result, "the shared memory");
  });
}

keel_status_t keel_buffer_open_shared(keel_device_t* handle, const keel_shared_memory_t* given,
                                      keel_buffer_t** out) {
  return guard([&] {
    auto& result = cleared(out);
    Device& device = Device::from(handle);
    const auto shared = read_struct(given, "the shared memory");
    const std::string_view origin(shared.physical_id,
                                  strnlen(shared.physical_id, sizeof(shared.physical_id)));
    if (origin != device.hardware.info.physical_id) {
      fail(KEEL_ERROR_INVALID_ARGUMENT, "the memory is on \"", origin, "\", and ",
           device.hardware.id, " is \"", device.hardware.info.physical_id, '"');
    }
    if (shared.descriptor < 0 || shared.block_size == 0)
      fail(KEEL_ERROR_INVALID_ARGUMENT, "the shared memory has no descriptor or no size");
    result = hand_over(Buffer::share(device, shared.descriptor, shared.block_size)
                           ->view(shared.offset, shared.size));
  });
}
