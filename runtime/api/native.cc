// The calls of keel/native.h.
#include "keel/native.h"
#include "runtime/api/builtin_drivers.h"
#include "runtime/api/instance.h"
#include "runtime/api/on_queue.h"
#include "runtime/memory/foreign_memory.h"
#include "runtime/queue/enqueue.h"

#include <algorithm>

using namespace keel::runtime;

keel_status_t keel_device_native(keel_device_t* device, keel_native_t* native) {
  return guard([&] {
    keel_native_t result{};
    std::ranges::copy(Device::from(device).open().vendor_handles(), result.handles);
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
    if (const auto check_lendable = allocation.physical->table.memory_check_lendable)
      allocation.physical->check(check_lendable(allocation.memory));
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
    Capture::refuse(queue, "work on the native stream");
    write_struct(stream, {}, "the native handles");  // Refuses a bad struct before the loan.
    stream->handles[0] = queue.begin_native(keel::base::deadline_after(timeout_ns));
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
    Driver& started = Driver::get(&required(driver, "the driver's name"), builtin_drivers());
    result = hand_over(make_ref<Instance>(started, started.import(native)));
  });
}

keel_status_t keel_buffer_import(keel_device_t* handle, const keel_native_t* memory, uint64_t size,
                                 keel_cleanup_t released, void* user_data, keel_buffer_t** out) {
  return guard([&] {
    auto& result = cleared(out);
    Device& device = Device::from(handle);
    const auto native = read_struct(memory, "the native handles");
    const auto cleanup = make_ref<Cleanup>(device.instance);
    result = hand_over(import_memory(device, native, size, *cleanup));
    cleanup->arm(released, user_data);
  });
}

keel_status_t keel_queue_import(keel_device_t* handle, const keel_native_t* stream,
                                keel_queue_t** out) {
  return guard([&] {
    auto& result = cleared(out);
    const auto native = read_struct(stream, "the native handles");
    Device& device = Device::from(handle);
    result = hand_over(
        make_ref<Queue>(device, Instance::of(device).queues, keel_queue_desc_t{}, &native));
  });
}

keel_status_t keel_queue_wait_native(keel_queue_t* handle, uint64_t event, uint64_t value,
                                     uint64_t* point) {
  return outside_capture(handle, point, "a wait for a native event",
                         [&](Queue& queue) { return enqueue_native_wait(queue, {event, value}); });
}

keel_status_t keel_queue_signal_native(keel_queue_t* handle, uint64_t event, uint64_t value,
                                       uint64_t* point) {
  return outside_capture(handle, point, "a signal of a native event", [&](Queue& queue) {
    return enqueue_native_signal(queue, {event, value});
  });
}

keel_status_t keel_buffer_export(keel_buffer_t* buffer, keel_shared_memory_t* shared) {
  return guard([&] {
    write_struct(shared, {.descriptor = -1}, "the shared memory");
    write_struct(shared, export_memory(Buffer::from(buffer)), "the shared memory");
  });
}

keel_status_t keel_buffer_open_shared(keel_device_t* handle, const keel_shared_memory_t* shared,
                                      keel_buffer_t** out) {
  return guard([&] {
    auto& result = cleared(out);
    Device& device = Device::from(handle);
    result = hand_over(open_shared_memory(device, read_struct(shared, "the shared memory")));
  });
}
