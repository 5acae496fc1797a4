#include "runtime/queue/enqueue.h"

#include "runtime/command/staged_copy.h"
#include "runtime/memory/device_memory.h"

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
  operation.set_job(name, make_ref<JobOf<decltype(body)>>(group, std::move(body)));
}

// A small copy between the device and the host's own memory.
uint64_t enqueue_bounced(Queue& queue, const Copy& copy) {
  const Allocation& bounce = queue.memory().bounce_buffer();
  const keel_driver_region_t region = tight_region(bounce.memory, bounce.offset, copy.extent);
  return queue.enqueue([&](Operation& operation) {
    copy.use_memory(operation);
    operation.bounce = bounce.host;
    if (copy.source.is_reached) {
      operation.type = Type::kDownload;
      operation.host = copy.target.host_box();
      operation.command = copy_command(copy.source.region(), region, copy.extent);
    } else {
      operation.type = Type::kUpload;
      operation.host = copy.source.host_box();
      operation.command = copy_command(region, copy.target.region(), copy.extent);
    }
  });
}

void call_host_function(CallbackGate& gate, keel_host_function_t function, void* user_data,
                        Cleanup& cleanup) {
  const CallbackScope scope(gate, cleanup);
  if (!gate.may_call_back())
    fail(KEEL_ERROR_CANCELLED, "the instance was shut down before a host function ran");
  const keel_status_t status = call_user("a host function", function, user_data);
  if (status != KEEL_OK)
    fail(as_permanent(status), "a host function returned \"", status_name(status), "\"");
}

uint64_t enqueue_event(Queue& queue, uint64_t feature, uint32_t type,
                       const keel_driver_event_t& event) {
  queue.physical.require(feature);
  if (event.handle == 0) fail(KEEL_ERROR_INVALID_ARGUMENT, "the event is null");
  return queue.enqueue([&](Operation& operation) {
    operation.command = {.type = type, .native = event};
    operation.heavy = true;
  });
}

}  // namespace

uint64_t enqueue_with_host(Queue& queue, const Copy& copy) {
  const CopySide& unreached = copy.source.is_reached ? copy.target : copy.source;
  if (copy.source.is_reached != copy.target.is_reached && unreached.host &&
      copy.bytes() <= DeviceMemory::kBounceBytes)
    return enqueue_bounced(queue, copy);
  PhysicalDevice& physical = queue.physical;
  return queue.enqueue([&](Operation& operation) {
    copy.use_memory(operation);
    make_job(operation, "staged copy", physical.transfers,
             [copy, &physical] { run_staged(copy, physical); });
  });
}

uint64_t enqueue_with_host(Queue& queue, const Fill& fill) {
  return queue.enqueue([&](Operation& operation) {
    operation.use(*fill.allocation);
    make_job(operation, "fill", queue.physical.transfers, [fill] { fill.run_on_host(); });
  });
}

uint64_t enqueue_wait(Queue& queue, Signal& signal, uint64_t value) {
  // The device can only do the waiting once it has been sent what the other queue has gathered.
  uint64_t batch = 0;
  if (const Ref<Producer> producer = signal.producer(value); producer && producer.get() != &queue) {
    auto& other = static_cast<Queue&>(*producer);
    other.flush();
    if (signal.is_timeline) batch = other.batch_of(value);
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
    // If the queue has failed, so does the signal, as if the operation had been skipped.
    try {
      queue.check_usable();
    } catch (const Failure& failure) {
      signal.fail_after(queue.timeline(), queue.last_point(), failure);
    }
    throw;
  }
}

uint64_t enqueue_host_function(Queue& queue, keel_host_function_t function, keel_cleanup_t cleanup,
                               void* user_data) {
  CallbackGate& gate = queue.device().instance;
  return queue.enqueue([&](Operation& operation) {
    const auto held = make_ref<Cleanup>(gate);
    make_job(operation, "host function", Process::get().host_functions,
             [&gate, function, user_data, held] {
               call_host_function(gate, function, user_data, *held);
             });
    held->arm(cleanup, user_data);
  });
}

uint64_t enqueue_timestamp(Queue& queue, uint64_t& nanoseconds) {
  queue.physical.require(KEEL_DRIVER_TIMESTAMPS);
  return queue.enqueue([&](Operation& operation) {
    operation.command = {.type = KEEL_DRIVER_TIMESTAMP, .timestamp = &nanoseconds};
  });
}

uint64_t enqueue_native_wait(Queue& queue, const keel_driver_event_t& event) {
  return enqueue_event(queue, KEEL_DRIVER_NATIVE_WAITS, KEEL_DRIVER_WAIT_NATIVE, event);
}

uint64_t enqueue_native_signal(Queue& queue, const keel_driver_event_t& event) {
  return enqueue_event(queue, KEEL_DRIVER_NATIVE_SIGNALS, KEEL_DRIVER_SIGNAL_NATIVE, event);
}

}  // namespace keel::runtime
