// The calls of keel/queue.h.
#include "keel/queue.h"
#include "runtime/api/instance.h"
#include "runtime/api/on_queue.h"
#include "runtime/memory/allocate.h"
#include "runtime/queue/enqueue.h"

using namespace keel::runtime;
using keel::base::deadline_after;

namespace {

uint64_t enqueue_or_capture(Queue& queue, const auto* given) {
  if (queue.is_capturing() && add_to_capture(queue, given)) [[unlikely]]
    return queue.last_point();
  return enqueue_command(queue, given);
}

Ref<Buffer> allocate_in_order(Queue& queue, const keel_buffer_desc_t* desc) {
  if (queue.is_capturing()) [[unlikely]] {
    if (const Capture::Locked capture{queue}) return capture->allocate(desc);
  }
  return allocate_buffer(queue.device(), desc, queue.id());
}

keel_status_t copy_and_wait(keel_queue_t* handle, const keel_copy_t& copy, keel_buffer_t* buffer,
                            const char* function = __builtin_FUNCTION()) {
  return guard(
      [&] {
        Queue& queue = Queue::from(handle);
        Buffer::from(buffer);
        Capture::refuse(queue, "a blocking read or write");
        // Before the copy is enqueued, since its memory is borrowed only until this returns.
        RunningJob::refuse_wait_for(queue.timeline(), queue.last_point());
        wait_for(queue.timeline(), enqueue_command(queue, &copy), kNever);
      },
      function);
}

}  // namespace

keel_status_t keel_queue_create(keel_device_t* handle, const keel_queue_desc_t* desc,
                                keel_queue_t** out) {
  return guard([&] {
    auto& result = cleared(out);
    Device& device = Device::from(handle);
    result = hand_over(make_ref<Queue>(device, Instance::of(device).queues,
                                       read_optional_struct(desc, "the queue descriptor")));
  });
}

void keel_queue_retain(keel_queue_t* handle) {
  if (Queue* queue = Queue::find_and_count(handle, 1)) queue->add_handle();
}

void keel_queue_release(keel_queue_t* handle) {
  if (Queue* queue = Queue::find_and_count(handle, -1)) queue->remove_handle();
}

keel_signal_t* keel_queue_timeline(keel_queue_t* handle) {
  const Queue* queue = Queue::find(handle);
  return queue ? queue->timeline().handle() : nullptr;
}

keel_device_t* keel_queue_device(keel_queue_t* handle) {
  const Queue* queue = Queue::find(handle);
  return queue ? queue->device().handle() : nullptr;
}

keel_status_t keel_queue_launch(keel_queue_t* handle, const keel_launch_t* launch,
                                uint64_t* point) {
  return on_queue(handle, point, [&](Queue& queue) { return enqueue_or_capture(queue, launch); });
}

keel_status_t keel_queue_copy(keel_queue_t* handle, const keel_copy_t* copy, uint64_t* point) {
  return on_queue(handle, point, [&](Queue& queue) { return enqueue_or_capture(queue, copy); });
}

keel_status_t keel_queue_fill(keel_queue_t* handle, const keel_fill_t* fill, uint64_t* point) {
  return on_queue(handle, point, [&](Queue& queue) { return enqueue_or_capture(queue, fill); });
}

keel_status_t keel_queue_copy_from_file(keel_queue_t* handle, int32_t descriptor, uint64_t position,
                                        keel_buffer_t* buffer, uint64_t offset, uint64_t size,
                                        uint64_t* point) {
  return outside_capture(handle, point, "a copy from a file", [&](Queue& queue) {
    return enqueue_file_copy(queue, descriptor, {position, buffer, offset, size}, false);
  });
}

keel_status_t keel_queue_copy_to_file(keel_queue_t* handle, int32_t descriptor, uint64_t position,
                                      keel_buffer_t* buffer, uint64_t offset, uint64_t size,
                                      uint64_t* point) {
  return outside_capture(handle, point, "a copy to a file", [&](Queue& queue) {
    return enqueue_file_copy(queue, descriptor, {position, buffer, offset, size}, true);
  });
}

keel_status_t keel_queue_wait(keel_queue_t* handle, keel_signal_t* signal, uint64_t value,
                              uint64_t* point) {
  return on_queue(handle, point, [&](Queue& queue) {
    if (!queue.is_capturing()) return enqueue_wait(queue, Signal::from(signal), value);
    queue.check_usable();
    Capture::check_wait(queue, Signal::from(signal), value);
    return queue.last_point();
  });
}

keel_status_t keel_queue_signal(keel_queue_t* handle, keel_signal_t* signal, uint64_t value,
                                uint64_t* point) {
  return outside_capture(handle, point, "a signal", [&](Queue& queue) {
    return enqueue_signal(queue, Signal::from(signal), value);
  });
}

keel_status_t keel_queue_call(keel_queue_t* handle, keel_host_function_t function,
                              keel_cleanup_t cleanup, void* user_data, uint64_t* point) {
  return outside_capture(handle, point, "a host function", [&](Queue& queue) {
    required(function, "the host function");
    return enqueue_host_function(queue, function, cleanup, user_data);
  });
}

keel_status_t keel_queue_timestamp(keel_queue_t* handle, uint64_t* nanoseconds, uint64_t* point) {
  return outside_capture(handle, point, "a timestamp", [&](Queue& queue) {
    return enqueue_timestamp(queue, required(nanoseconds, "the place for the timestamp"));
  });
}

keel_status_t keel_queue_allocate(keel_queue_t* handle, const keel_buffer_desc_t* desc,
                                  keel_buffer_t** out, uint64_t* point) {
  if (out) *out = nullptr;
  return on_queue(handle, point, [&](Queue& queue) {
    auto& result = cleared(out);
    if (queue.timeline().failure()) queue.timeline().throw_failure();
    result = hand_over(allocate_in_order(queue, desc));
    return queue.last_point();
  });
}

keel_status_t keel_queue_write(keel_queue_t* queue, keel_buffer_t* buffer, uint64_t offset,
                               const void* memory, uint64_t size) {
  return copy_and_wait(queue,
                       {.struct_size = sizeof(keel_copy_t),
                        .source_memory = memory,
                        .target = buffer,
                        .target_offset = offset,
                        .extent = {size}},
                       buffer);
}

keel_status_t keel_queue_read(keel_queue_t* queue, keel_buffer_t* buffer, uint64_t offset,
                              void* memory, uint64_t size) {
  return copy_and_wait(queue,
                       {.struct_size = sizeof(keel_copy_t),
                        .source = buffer,
                        .source_offset = offset,
                        .target_memory = memory,
                        .extent = {size}},
                       buffer);
}

keel_status_t keel_queue_finish(keel_queue_t* handle, uint64_t timeout_ns) {
  return guard([&] {
    Queue& queue = Queue::from(handle);
    Capture::refuse(queue, "a wait for the queue to finish");
    queue.finish(deadline_after(timeout_ns));
  });
}

keel_status_t keel_queue_wait_for_room(keel_queue_t* handle, uint64_t timeout_ns) {
  return guard([&] { Queue::from(handle).wait_for_room(timeout_ns); });
}

keel_status_t keel_queue_cancel(keel_queue_t* queue) {
  return guard([&] {
    Queue& cancelled = Queue::from(queue);
    cancelled.timeline().note_failure_told();
    cancelled.cancel("the queue was cancelled");
  });
}

keel_status_t keel_queue_statistics(keel_queue_t* queue, keel_queue_statistics_t* statistics) {
  return guard(
      [&] { write_struct(statistics, Queue::from(queue).statistics(), "the statistics"); });
}
