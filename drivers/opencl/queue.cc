// An in-order command queue, with markers that tell how far it has come.
#include <mutex>

#include "base/prefetch.h"
#include "drivers/opencl/memory.h"
#include "drivers/opencl/module.h"
#include "drivers/support/ring.h"

namespace keel::opencl {
namespace {

// OpenCL has no status for a kernel's fault. NVIDIA's shows as an error on all later work.
void check_finished(cl_int error) {
  if (error == CL_OUT_OF_HOST_MEMORY) fail_with(error, "finish the queue's work");
  if (error < 0)
    base::fail(KEEL_ERROR_DEVICE_LOST, "the queue's work ended with ", describe(error),
               ", most likely from a kernel's fault");
}

using base::prefetch;

class Queue final : public driver::Queue {
 public:
  Queue(Device& device, CommandQueue queue) : device_(device), queue_(std::move(queue)) {}

  void submit(driver::Commands commands, uint64_t value) override {
    for (size_t index = 0; index < commands.size(); ++index) {
      // Each of the vendor's calls empties the nearest caches.
      if (index + 2 < commands.size()) prefetch(commands[index + 2], sizeof(driver::Command));
      if (index + 1 < commands.size() && commands[index + 1]->type == KEEL_DRIVER_LAUNCH) {
        const keel_driver_launch_t& next = commands[index + 1]->launch;
        prefetch(next.arguments, next.argument_count * sizeof(*next.arguments));
        prefetch(next.packed, next.packed_size);
      }
      send(*commands[index], value);
    }
    submitted_.store(value, std::memory_order_release);
    // NVIDIA's queues start without a flush, which would add a sixth to a launch. Should one not,
    // the runtime soon polls, and that flushes.
    if (device_.has(KEEL_DRIVER_QUICK_DRAIN)) return;
    const std::lock_guard lock(mutex_);
    mark();
  }

  void poll(uint64_t& reached) override {
    const std::lock_guard lock(mutex_);
    reached = reached_;
    reach(drained_);
    reached = reached_;
    check_finished(drain_error_);
    if (marked_ < submitted_ && reached_ < submitted_) mark();
    for (; !marks_.empty(); reached = reached_) {
      cl_int state = CL_QUEUED;
      check_finished(cl.GetEventInfo(marks_.front().event.get(), CL_EVENT_COMMAND_EXECUTION_STATUS,
                                     sizeof(state), &state, nullptr));
      check_finished(state);
      if (state != CL_COMPLETE) return;
      reach(marks_.front().value);
    }
  }

  void drain() override {
    const uint64_t submitted = submitted_;
    const cl_int error =
        driver::persist(CL_OUT_OF_HOST_MEMORY, [&] { return cl.Finish(queue_.get()); });
    const std::lock_guard lock(mutex_);
    if (error == CL_SUCCESS) {
      drained_ = std::max(drained_, submitted);
    } else {
      drain_error_ = error;
    }
    check_finished(error);
  }

  uint64_t begin_native() override { return reinterpret_cast<uint64_t>(queue_.get()); }

 private:
  struct Mark {
    Event event;
    uint64_t value = 0;
    uint64_t* time = nullptr;
  };

  void send(const driver::Command& command, uint64_t value) {
    switch (command.type) {
      case KEEL_DRIVER_LAUNCH:
        return driver::as<Kernel>(command.launch.kernel).launch(command.launch, queue_.get());
      case KEEL_DRIVER_COPY:
        return enqueue(command.copy, device_, queue_.get());
      case KEEL_DRIVER_FILL:
        return enqueue(command.fill, device_, queue_.get());
      case KEEL_DRIVER_TIMESTAMP:
        return stamp(command.timestamp, value);
      case KEEL_DRIVER_WAIT:
        return driver::as<Queue>(command.wait.queue).hold_up(queue_.get(), command.wait.value);
      case KEEL_DRIVER_WAIT_NATIVE:
        return check(cl.EnqueueBarrierWithWaitList(
                         queue_.get(), 1, reinterpret_cast<const cl_event*>(&command.native.handle),
                         nullptr),
                     "wait for the event");
      default:
        return;
    }
  }

  void flush() { check(cl.Flush(queue_.get()), "start the queue's work"); }

  Event marker() {
    cl_event event = nullptr;
    check(cl.EnqueueMarkerWithWaitList(queue_.get(), 0, nullptr, &event), "enqueue a marker");
    Event owned(event);
    flush();
    return owned;
  }

  void mark() {
    const uint64_t value = submitted_;
    marks_.spare() = {marker(), value};
    marks_.push();
    marked_ = value;
  }

  void reach(uint64_t value) {
    for (; !stamps_.empty() && stamps_.front().value <= value; stamps_.pop()) {
      const Event event = std::move(stamps_.front().event);
      check(cl.GetEventProfilingInfo(event.get(), CL_PROFILING_COMMAND_END, sizeof(cl_ulong),
                                     stamps_.front().time, nullptr),
            "read a timestamp");
    }
    for (; !marks_.empty() && marks_.front().value <= value; marks_.pop())
      marks_.front().event.reset();
    reached_ = std::max(reached_, value);
  }

  // Profiling slows every command of a queue, so a second one takes the time between two of ours.
  void stamp(uint64_t* time, uint64_t value) {
    if (!clock_) {
      clock_scratch_ = device_.create_buffer(0, sizeof(cl_uint));
      clock_ = device_.create_command_queue(CL_QUEUE_PROFILING_ENABLE);
    }
    const Event before = marker();
    cl_event after = before.get();
    cl_event stamped = nullptr;
    Mark& mark = stamps_.spare();
    const cl_uint zero = 0;
    check(cl.EnqueueFillBuffer(clock_.get(), clock_scratch_.get(), &zero, sizeof(zero), 0,
                               sizeof(zero), 1, &after, &stamped),
          "take a timestamp");
    mark = {Event(stamped), value, time};
    stamps_.push();
    check(cl.Flush(clock_.get()), "take a timestamp");
    check(cl.EnqueueBarrierWithWaitList(queue_.get(), 1, &stamped, nullptr), "take a timestamp");
  }

  // Makes another command queue wait for this one.
  void hold_up(cl_command_queue other, uint64_t value) {
    const std::lock_guard lock(mutex_);
    if (value <= reached_) return;
    if (marked_ < value) mark();
    size_t index = 0;
    while (marks_[index].value < value) ++index;
    cl_event event = marks_[index].event.get();
    check(cl.EnqueueBarrierWithWaitList(other, 1, &event, nullptr), "wait for another queue");
  }

  Device& device_;
  const CommandQueue queue_;
  CommandQueue clock_;
  Buffer clock_scratch_;
  driver::Ring<Mark> stamps_;
  std::atomic<uint64_t> submitted_{0};

  std::mutex mutex_;  // Guards the rest, which drains and other queues' waits use too.
  driver::Ring<Mark> marks_;
  uint64_t marked_ = 0;
  uint64_t drained_ = 0;
  uint64_t reached_ = 0;
  cl_int drain_error_ = CL_SUCCESS;
};

}  // namespace

std::unique_ptr<driver::Queue> Device::create_queue(int32_t) {
  return std::make_unique<Queue>(*this, create_command_queue());
}

std::unique_ptr<driver::Queue> Device::import_queue(uint64_t native) {
  auto* queue = reinterpret_cast<cl_command_queue>(native);
  if (query<cl_context>(cl.GetCommandQueueInfo, queue, CL_QUEUE_CONTEXT) != context() ||
      query<cl_device_id>(cl.GetCommandQueueInfo, queue, CL_QUEUE_DEVICE) != device_) {
    base::fail(KEEL_ERROR_INVALID_ARGUMENT,
               "the command queue is not of this device and its context");
  }
  if (query<cl_command_queue_properties>(cl.GetCommandQueueInfo, queue, CL_QUEUE_PROPERTIES) &
      CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE) {
    base::fail(KEEL_ERROR_UNSUPPORTED, "the command queue is out of order");
  }
  check(cl.RetainCommandQueue(queue), "take the command queue");
  return std::make_unique<Queue>(*this, CommandQueue(queue));
}

}  // namespace keel::opencl
