#include "runtime/queue/enqueue.h"

#include "runtime/command/pieces.h"
#include "runtime/command/staged_copy.h"
#include "runtime/queue/assisted_launch.h"
#include "runtime/queue/file_writes.h"

namespace keel::runtime {
namespace {

using Type = Operation::Type;

// From here on, an upload in two pieces saves more than a second vendor call costs.
constexpr uint64_t kSplitUploadBytes = 512 * base::kKibibyte;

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

// The executor gives the command its place in the ring.
void describe_bounced(Operation& operation, const Copy& copy, const Piece& piece,
                      BounceRing& ring) {
  const auto& [position, extent] = piece;
  const keel_driver_region_t region = ring.region_of_start(extent);
  copy.use_memory(operation);
  operation.ring = &ring;
  operation.heavy = copy.bytes() > QueueMemory::kSmallCopyBytes;
  if (copy.source.is_reached) {
    operation.type = Type::kDownload;
    operation.host = copy.target.host_box(position);
    operation.command = copy_command(copy.source.region(position), region, extent);
  } else {
    operation.type = Type::kUpload;
    operation.host = copy.source.host_box(position);
    operation.command = copy_command(region, copy.target.region(position), extent);
  }
}

// A small copy between the device and the host's own memory. A longer upload goes in two pieces, so
// that the device copies the first while the host copies the second.
uint64_t enqueue_bounced(Queue& queue, const Copy& copy, BounceRing& ring) {
  const auto describe = [&](Operation& operation, const Piece& piece) {
    describe_bounced(operation, copy, piece, ring);
  };
  const bool is_contiguous = copy.extent[0] == copy.bytes();
  if (copy.source.is_reached || copy.bytes() < kSplitUploadBytes || !is_contiguous)
    return queue.enqueue([&](Operation& operation) { describe(operation, {{}, copy.extent}); });
  const Pieces pieces(copy.extent, copy.bytes() / 4 * 3);
  return queue.enqueue_all(std::array{pieces[0], pieces[1]}, describe);
}

// Gives launches with `checked` what they need. Making it blocks, the first time for each queue.
class LaunchChecks {
 public:
  LaunchChecks(Queue& queue, bool calls_host)
      : queue_(queue),
        memory_(queue.memory().services()),
        mailbox_(calls_host ? &queue.memory().mailbox() : nullptr) {}

  // A clean-up has to run on a worker thread before the launch's point, and so also takes a job.
  void apply(Operation& operation, keel_cleanup_t cleanup = nullptr) const {
    if (!cleanup && Guard::can_check(operation, queue_.physical))
      return queue_.guard().set_memory(memory_);
    const auto job = make_ref<AssistedLaunch>(operation, queue_.device().instance, memory_,
                                              operation.checked->call ? mailbox_ : nullptr);
    operation.set_job(operation.name, job);
    job->arm(cleanup);
  }

 private:
  Queue& queue_;
  const ServicesMemory& memory_;
  const Allocation* const mailbox_;
};

void call_host_function(CallbackGate& gate, keel_host_function_t function, void* user_data,
                        Cleanup& cleanup) {
  const CallbackScope scope(gate, cleanup);
  if (!gate.may_call_back())
    fail(KEEL_ERROR_CANCELLED, "the instance was shut down before a host function ran");
  const keel_status_t status = call_user("a host function", function, user_data);
  if (status != KEEL_OK)
    fail(as_permanent(status), "a host function returned \"", status_name(status), "\"");
}

void make_host_function(Operation& operation, Queue& queue, keel_host_function_t function,
                        keel_cleanup_t cleanup, void* user_data) {
  CallbackGate& gate = queue.device().instance;
  const auto held = make_ref<Cleanup>(gate);
  make_job(
      operation, "host function", Process::get().host_functions,
      [&gate, function, user_data, held] { call_host_function(gate, function, user_data, *held); });
  held->arm(cleanup, user_data);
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

uint64_t enqueue_with_host(Queue& queue, const Launch& launch) {
  const keel_launch_services_t services = launch.services().value_or(keel_launch_services_t{});
  const LaunchChecks checks(queue, services.call);
  return queue.enqueue([&](Operation& operation) {
    launch.record(operation);
    if (operation.checked) return checks.apply(operation, services.cleanup);
    // The launch is empty, and its clean-up still has its turn.
    if (services.cleanup)
      make_host_function(
          operation, queue, [](void*) -> keel_status_t { return KEEL_OK; }, services.cleanup,
          services.user_data);
  });
}

uint64_t enqueue_copies_of(Queue& queue, std::span<const Work* const> works, RefCounted& owner) {
  const LaunchChecks checks(queue, std::ranges::any_of(works, [](const Work* work) {
                              return work->checked && work->checked->call;
                            }));
  return queue.enqueue_all(works, [&](Operation& operation, const Work* work) {
    operation.copy_from(*work);
    operation.hold(owner);
    if (operation.checked) checks.apply(operation);
  });
}

uint64_t enqueue_with_host(Queue& queue, const Copy& copy) {
  const CopySide& unreached = copy.source.is_reached ? copy.target : copy.source;
  if (copy.source.is_reached != copy.target.is_reached && unreached.host) {
    if (BounceRing* ring = queue.memory().bounce_ring(copy.bytes()))
      return enqueue_bounced(queue, copy, *ring);
  }
  PhysicalDevice& physical = queue.physical;
  return queue.enqueue([&](Operation& operation) {
    copy.use_memory(operation);
    make_job(operation, "staged copy", physical.transfers,
             [copy, &physical] { run_staged(copy, physical); });
  });
}

uint64_t enqueue_file_copy(Queue& queue, int descriptor, const FileRange& range, bool to_file) {
  const std::shared_ptr<const File> file = File::share(descriptor, to_file);
  const Copy copy(*file, range, to_file);
  PhysicalDevice& physical = queue.physical;
  if (to_file) finish_file_writes_at_exit();
  // The time limit is for a host function that waits for this caller.
  while (File::are_too_many_open() && queue.wait_for_oldest(now() + kSecond)) {
  }
  return queue.enqueue([&](Operation& operation) {
    if (copy.bytes() == 0) return;
    copy.use_memory(operation);
    make_job(operation, to_file ? "copy to a file" : "copy from a file", physical.transfers,
             [file, copy, &physical] { run_staged(copy, physical); });
    if (to_file) queue.last_file_write = queue.last_point() + 1;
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
  return queue.enqueue([&](Operation& operation) {
    make_host_function(operation, queue, function, cleanup, user_data);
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
