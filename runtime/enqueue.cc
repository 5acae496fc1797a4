// The calls of keel/queue.h.
#include "runtime/assisted_launch.h"
#include "runtime/buffer.h"
#include "runtime/instance.h"
#include "runtime/launch.h"
#include "runtime/queue.h"
#include "runtime/staged_copy.h"

namespace keel::runtime {
namespace {

using Type = Operation::Type;

template <typename Body>
class JobOf final : public Job {
 public:
  JobOf(TaskGroup& group, Body body) : Job(group), body_(std::move(body)) {}
  void run() override { body_(); }

 private:
  Body body_;
};

void make_job(Operation& operation, std::string_view name, TaskGroup& group, auto body) {
  operation.name = name;
  operation.owner = base::make_ref<JobOf<decltype(body)>>(group, std::move(body));
  operation.type = Type::kJob;
}

uint64_t enqueue_copy(Queue& queue, const keel_copy_t* given) {
  const Copy copy(given);
  const bool reads = copy.source.is_reached_by(queue.hardware());
  const bool writes = copy.target.is_reached_by(queue.hardware());
  if (copy.bytes() == 0 || (reads && writes)) {
    return queue.enqueue([&](Operation& operation) { copy.record(operation); });
  }
  const CopySide& other = reads ? copy.target : copy.source;
  if (reads != writes && other.host && copy.bytes() <= Staging::kBounceBytes) {
    const Allocation& bounce = queue.bounce_buffer();
    const keel_driver_region_t bounced = tight_region(bounce.memory, bounce.offset, copy.extent);
    return queue.enqueue([&](Operation& operation) {
      copy.use_memory(operation);
      operation.type = reads ? Type::kDownload : Type::kUpload;
      operation.host = other.host_box();
      operation.command = reads ? copy_command(copy.source.region(), bounced, copy.extent)
                                : copy_command(bounced, copy.target.region(), copy.extent);
    });
  }
  return queue.enqueue([&](Operation& operation) {
    copy.use_memory(operation);
    Hardware& hardware = queue.hardware();
    make_job(operation, "staged copy", hardware.transfers,
             [copy, &hardware] { run_staged(copy, hardware); });
  });
}

uint64_t enqueue_wait(Queue& queue, Signal& signal, uint64_t value) {
  // What has gathered there must reach the vendor before the vendor can do the waiting.
  uint64_t batch = 0;
  if (const Ref<Queue> other = signal.queue(value); other && other.get() != &queue) {
    other->flush();
    if (signal.is_timeline) batch = other->batch_of(value);
  }
  return queue.enqueue([&](Operation& operation) {
    if (&signal == &queue.timeline()) {
      if (value <= queue.last_point()) return;
      fail(KEEL_ERROR_INVALID_ARGUMENT, "a queue cannot wait for its own point ", value,
           ", which would come after the wait");
    }
    operation.type = Type::kWait;
    operation.batch = batch;
    operation.signal = Ref(&signal);
    operation.value = value;
  });
}

uint64_t enqueue_signal(Queue& queue, Signal& signal, uint64_t value) {
  signal.check_not_timeline("raise it");
  try {
    return queue.enqueue([&](Operation& operation) {
      signal.expect_raise_by(queue.timeline(), value);
      signal.add_raiser();
      operation.type = Type::kSignal;
      operation.signal = Ref(&signal);
      operation.value = value;
    });
  } catch (const Failure&) {
    try {
      queue.check_usable();
    } catch (const Failure& failure) {
      signal.fail_after(queue.timeline(), queue.last_point(), failure);
    }
    throw;
  }
}

void call_host_function(Instance& instance, keel_host_function_t function, void* user_data,
                        Cleanup& cleanup) {
  const CallbackScope scope(instance, cleanup);
  if (!instance.may_call_back())
    fail(KEEL_ERROR_CANCELLED, "the instance was shut down before a host function ran");
  const keel_status_t status = call_user("a host function", function, user_data);
  if (status != KEEL_OK) {
    fail(as_lasting(status), "a host function returned \"", keel_status_name(status), "\"");
  }
}

keel_status_t copy_and_wait(keel_queue_t* handle, const keel_copy_t& copy, keel_buffer_t* buffer,
                            const char* function = __builtin_FUNCTION()) {
  return guard(
      [&] {
        Queue& queue = Queue::from(handle);
        Buffer::from(buffer);
        // Before the copy is enqueued, since its memory is borrowed only until this returns.
        RunningJob::refuse_wait_for(queue.timeline(), queue.last_point());
        wait_for(queue.timeline(), enqueue_copy(queue, &copy), kNever);
      },
      function);
}

}  // namespace
}  // namespace keel::runtime

using namespace keel::runtime;

keel_status_t keel_queue_create(keel_device_t* device, const keel_queue_desc_t* desc,
                                keel_queue_t** out) {
  return guard([&] {
    auto& result = cleared(out);
    result = hand_over(keel::base::make_ref<Queue>(
        Device::from(device), read_optional_struct(desc, "the queue descriptor")));
  });
}

void keel_queue_retain(keel_queue_t* handle) {
  if (Queue* queue = Queue::counted(handle, 1)) queue->add_handle();
}

void keel_queue_release(keel_queue_t* handle) {
  if (Queue* queue = Queue::counted(handle, -1)) queue->remove_handle();
}

keel_signal_t* keel_queue_timeline(keel_queue_t* handle) {
  const Queue* queue = Queue::find(handle);
  return queue ? queue->timeline().handle() : nullptr;
}

keel_device_t* keel_queue_device(keel_queue_t* handle) {
  const Queue* queue = Queue::find(handle);
  return queue ? queue->device().handle() : nullptr;
}

keel_status_t keel_queue_launch(keel_queue_t* handle, const keel_launch_t* given, uint64_t* point) {
  return on_queue(handle, point, [&](Queue& queue) {
    const Launch launch(given, queue.hardware());
    if (launch.needs_the_host()) [[unlikely]]
      return enqueue_assisted(queue, launch);
    return queue.enqueue([&](Operation& operation) { launch.record(operation); });
  });
}

keel_status_t keel_queue_copy(keel_queue_t* handle, const keel_copy_t* copy, uint64_t* point) {
  return on_queue(handle, point, [&](Queue& queue) { return enqueue_copy(queue, copy); });
}

keel_status_t keel_queue_fill(keel_queue_t* handle, const keel_fill_t* given, uint64_t* point) {
  return on_queue(handle, point, [&](Queue& queue) {
    const Fill fill(given, queue.hardware());
    return queue.enqueue([&](Operation& operation) {
      if (fill.is_for_device()) return fill.record(operation);
      operation.use(*fill.allocation);
      make_job(operation, "fill", queue.hardware().transfers, [fill] { fill.run_on_host(); });
    });
  });
}

keel_status_t keel_queue_wait(keel_queue_t* handle, keel_signal_t* signal, uint64_t value,
                              uint64_t* point) {
  return on_queue(handle, point,
                  [&](Queue& queue) { return enqueue_wait(queue, Signal::from(signal), value); });
}

keel_status_t keel_queue_signal(keel_queue_t* handle, keel_signal_t* signal, uint64_t value,
                                uint64_t* point) {
  return on_queue(handle, point,
                  [&](Queue& queue) { return enqueue_signal(queue, Signal::from(signal), value); });
}

keel_status_t keel_queue_call(keel_queue_t* handle, keel_host_function_t function,
                              keel_cleanup_t cleanup, void* user_data, uint64_t* point) {
  return on_queue(handle, point, [&](Queue& queue) {
    required(function, "the host function");
    Instance& instance = queue.device().instance;
    return queue.enqueue([&](Operation& operation) {
      const auto held = keel::base::make_ref<Cleanup>(instance);
      make_job(operation, "host function", Process::get().host_functions,
               [&instance, function, user_data, held] {
                 call_host_function(instance, function, user_data, *held);
               });
      held->arm(cleanup, user_data);
    });
  });
}

keel_status_t keel_queue_timestamp(keel_queue_t* handle, uint64_t* nanoseconds, uint64_t* point) {
  return on_queue(handle, point, [&](Queue& queue) {
    required(nanoseconds, "the place for the timestamp");
    queue.hardware().require(KEEL_DRIVER_TIMESTAMPS);
    return queue.enqueue([&](Operation& operation) {
      operation.command = {.type = KEEL_DRIVER_TIMESTAMP, .timestamp = nanoseconds};
    });
  });
}

keel_status_t keel_queue_allocate(keel_queue_t* handle, const keel_buffer_desc_t* desc,
                                  keel_buffer_t** out, uint64_t* point) {
  if (out) *out = nullptr;
  return on_queue(handle, point, [&](Queue& queue) {
    auto& result = cleared(out);
    if (const Failure* failure = queue.timeline().failure()) throw Failure(*failure);
    result = hand_over(Buffer::allocate(queue.device(), desc, queue.id()));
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
  return guard([&] { Queue::from(handle).finish(deadline_after(timeout_ns)); });
}

keel_status_t keel_queue_wait_for_room(keel_queue_t* handle, uint64_t timeout_ns) {
  return guard([&] { Queue::from(handle).wait_for_room(timeout_ns); });
}

keel_status_t keel_queue_cancel(keel_queue_t* queue) {
  return guard([&] { Queue::from(queue).cancel("the queue was cancelled"); });
}

keel_status_t keel_queue_statistics(keel_queue_t* queue, keel_queue_statistics_t* statistics) {
  return guard(
      [&] { write_struct(statistics, Queue::from(queue).statistics(), "the statistics"); });
}
