// A stream, with an event after each batch.
#include <utility>

#include "drivers/cuda/chains.h"
#include "drivers/cuda/sequences.h"
#include "drivers/cuda/transfers.h"
#include "drivers/support/ring.h"

namespace keel::cuda {
namespace {

Event create_event(unsigned flags) {
  return make<Event>("create an event", [&](auto* out) { return cu.EventCreate(out, flags); });
}

// The legacy default stream counts too while a stream that it would wait for is being captured.
bool is_being_captured(CUstream stream) {
  CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
  const CUresult result = cu.StreamIsCapturing(stream, &status);
  // Any other failure is left for the next call on the stream to report.
  return result == CUDA_SUCCESS ? status != CU_STREAM_CAPTURE_STATUS_NONE
                                : result == CUDA_ERROR_STREAM_CAPTURE_IMPLICIT;
}

// Work that Keel put on such a stream would not run, and would become part of the other's graph.
void refuse_if_being_captured(CUstream stream) {
  if (is_being_captured(stream)) {
    base::fail(KEEL_ERROR_INVALID_ARGUMENT,
               "the stream is being captured into a CUDA graph. End the capture first, or use a "
               "queue with a stream of its own.");
  }
}

class Queue final : public driver::Queue, private TransferSink {
 public:
  Queue(Device& device, CUstream borrowed) : device_(device), stream_(borrowed) {}
  Queue(Device& device, Stream stream) : Queue(device, stream.get()) { owned_ = std::move(stream); }

  ~Queue() override {
    *reached_ = UINT64_MAX;
    const Current current(device_.context());
    sequences_.clear();
    chains_.clear();
    lone_indirect_.reset();
    marks_ = {};
    stamps_ = {};
    owned_.reset();
  }

  void submit(driver::Commands commands, uint64_t value) override {
    const Current current(device_.context());
    if (!owned_ || commands[0]->type == KEEL_DRIVER_END_NATIVE) refuse_if_being_captured(stream_);
    // On an idle queue, someone is likely to be waiting. A busy one is spared the cost.
    const bool is_awaited = marks_.empty() && commands[0]->type != KEEL_DRIVER_WAIT;
    while (!commands.empty()) {
      const auto fixed = std::ranges::find(commands, NodeKind::kFixed, [&](const auto* command) {
        return node_kind(device_, *command);
      });
      const size_t count = std::max<size_t>(fixed - commands.begin(), 1);
      send_run(commands.first(count), value);
      commands = commands.subspan(count);
    }
    if (progress_word_ && is_awaited && stamps_.empty()) write_progress_word(value);
    const std::lock_guard lock(marks_mutex_);
    record(marks_, CU_EVENT_DISABLE_TIMING, value, nullptr);
  }

  bool assist() override { return chains_.assist(); }

  void poll(uint64_t& reached) override {
    reached = *reached_;
    // A query costs half as much as a launch, so a backlog is searched in growing steps.
    for (size_t step = 1; !marks_.empty(); step = std::min(step, marks_.size())) {
      if (has_finished(marks_[step - 1])) {
        for (size_t count = 0; count < step; ++count) reached = pop_mark();
        step *= 2;
      } else if (std::exchange(step, 1) == 1) {
        return;
      }
    }
  }

  void drain() override {
    const Current current(device_.context());
    check(is_being_captured(stream_) ? await_last_mark() : cu.StreamSynchronize(stream_),
          "finish the queue's work");
  }

  uint64_t begin_native() override {
    const Current current(device_.context());
    if (!owned_) refuse_if_being_captured(stream_);
    return reinterpret_cast<uint64_t>(stream_);
  }

 private:
  struct Mark {
    Event event;
    uint64_t value = 0;
    uint64_t* time = nullptr;
  };

  // The oldest mark has finished. Gives its value.
  uint64_t pop_mark() {
    for (; !stamps_.empty() && stamps_.front().value == marks_.front().value; stamps_.pop()) {
      const Current current(device_.context());
      *stamps_.front().time = device_.read_clock(stamps_.front().event);
    }
    *reached_ = marks_.front().value;
    const std::lock_guard lock(marks_mutex_);
    marks_.pop();
    return *reached_;
  }

  // Synchronising a stream that is being captured would spoil the capture.
  CUresult await_last_mark() {
    return driver::persist(CUDA_ERROR_NOT_READY, [&] {
      const std::lock_guard lock(marks_mutex_);
      return marks_.empty() ? CUDA_SUCCESS : cu.EventQuery(marks_.back().event.get());
    });
  }

  // Some systems, such as virtual GPUs, cannot write from a stream. The events suffice there.
  void write_progress_word(uint64_t value) {
    const CUresult result = cu.StreamWriteValue32(
        stream_, reinterpret_cast<CUdeviceptr>(progress_word_.get()), ++writes_, 0);
    if (result == CUDA_ERROR_NOT_SUPPORTED) return progress_word_.reset();
    check(result, "mark the queue's progress");
    last_written_batch_ = value;
  }

  bool has_finished(const Mark& mark) {
    if (mark.value == last_written_batch_) {
      if (std::atomic_ref(*progress_word_).load(std::memory_order_acquire) == writes_) return true;
      if (++unanswered_polls_ % 128 != 0) return false;  // Only the event can tell of a fault.
    }
    const Current current(device_.context());
    const CUresult result = cu.EventQuery(mark.event.get());
    if (result != CUDA_ERROR_NOT_READY) check(result, "finish the queue's work");
    return result == CUDA_SUCCESS;
  }

  void record(driver::Ring<Mark>& ring, unsigned flags, uint64_t value, uint64_t* time) {
    Mark& mark = ring.spare();
    if (!mark.event) mark.event = create_event(flags);
    check(cu.EventRecord(mark.event.get(), stream_), "record an event");
    mark.value = value;
    mark.time = time;
    ring.push();
  }

  // One command, or several that can all be kernels in a graph.
  void send_run(driver::Commands commands, uint64_t value) {
    if (commands.size() == 1) return send(*commands[0], value);
    if (device_.remembers_sequences && sequences_.send(commands, stream_)) return;
    while (!commands.empty()) {
      const auto [count, sent] = chains_.send(commands, stream_);
      for (const driver::Command* command : commands.first(sent ? 0 : count)) send(*command, value);
      commands = commands.subspan(count);
    }
  }

  void send(const driver::Command& command, uint64_t value) {
    switch (command.type) {
      case KEEL_DRIVER_LAUNCH:
        return command.launch.grid_memory ? launch_indirect(command) : launch(command);
      case KEEL_DRIVER_COPY:
        return command.guard.memory ? launch(command) : translate(command.copy, *this);
      case KEEL_DRIVER_FILL:
        return command.guard.memory ? launch(command) : translate(command.fill, *this);
      case KEEL_DRIVER_TIMESTAMP:
        return record(stamps_, CU_EVENT_DEFAULT, value, command.timestamp);
      case KEEL_DRIVER_WAIT:
        return driver::as<Queue>(command.wait.queue).hold_up(stream_, command.wait.value);
      case KEEL_DRIVER_REPLAY:
        return driver::as<Graph>(command.replay.graph)
            .replay(command.replay, stream_, {reached_, value});
      case KEEL_DRIVER_WAIT_NATIVE:
        return check(
            cu.StreamWaitEvent(stream_, reinterpret_cast<CUevent>(command.native.handle), 0),
            "wait for the event");
      case KEEL_DRIVER_SIGNAL_NATIVE:
        return check(cu.EventRecord(reinterpret_cast<CUevent>(command.native.handle), stream_),
                     "record the event");
      default:
        return;
    }
  }

  // The device can only set the grid of a launch that is in a graph.
  void launch_indirect(const driver::Command& command) {
    const std::shared_lock rewriting(device_.unloads_mutex);
    if (!lone_indirect_ || !lone_indirect_->rewrite(0, command))
      lone_indirect_.emplace(device_, std::array{&command});
    lone_indirect_->launch(stream_);
  }

  void launch(const driver::Command& command) {
    const CUDA_KERNEL_NODE_PARAMS_v2 node = calls_.translate(command);
    const std::span<CUlaunchAttribute> attributes = calls_.attributes(command);
    const CUlaunchConfig config{node.gridDimX,       node.gridDimY,
                                node.gridDimZ,       node.blockDimX,
                                node.blockDimY,      node.blockDimZ,
                                node.sharedMemBytes, stream_,
                                attributes.data(),   static_cast<unsigned>(attributes.size())};
    check(cu.LaunchKernelEx(&config, node.func, node.kernelParams, nullptr), "launch a kernel");
  }

  void copy(const CUDA_MEMCPY3D& copy) override {
    check(copy.srcPitch == 0
              ? cu.MemcpyAsync(copy.dstDevice, copy.srcDevice, copy.WidthInBytes, stream_)
              : cu.Memcpy3DAsync(&copy, stream_),
          "copy");
  }

  void set(const CUDA_MEMSET_NODE_PARAMS& set) override {
    check(set.height > 1
              ? cu.MemsetD2D32Async(set.dst, set.pitch, set.value, set.width, set.height, stream_)
          : set.elementSize == 4 ? cu.MemsetD32Async(set.dst, set.value, set.width, stream_)
          : set.elementSize == 2 ? cu.MemsetD16Async(set.dst, set.value, set.width, stream_)
                                 : cu.MemsetD8Async(set.dst, set.value, set.width, stream_),
          "fill");
  }

  // Makes another queue's stream wait for this one.
  void hold_up(CUstream other, uint64_t value) {
    const std::lock_guard lock(marks_mutex_);
    // The batch is usually among the newest.
    size_t index = marks_.size();
    while (index > 0 && marks_[index - 1].value >= value) --index;
    if (value > *reached_ && index < marks_.size())
      check(cu.StreamWaitEvent(other, marks_[index].event.get(), 0), "wait for another queue");
  }

  Device& device_;
  CUstream stream_;
  Stream owned_;
  Sequences sequences_{device_};
  Chains chains_{device_};
  std::optional<BuiltGraph> lone_indirect_;
  KernelCalls calls_{device_, false};
  driver::Ring<Mark> stamps_;
  ProgressWords::Word progress_word_ = device_.progress_words.take();
  uint32_t writes_ = 0;
  uint64_t last_written_batch_ = 0;
  uint32_t unanswered_polls_ = 0;
  // Graphs read this too, also after the queue has gone.
  const std::shared_ptr<std::atomic<uint64_t>> reached_ =
      std::make_shared<std::atomic<uint64_t>>(0);
  std::mutex marks_mutex_;  // Guards changes to `marks_`, which other queues read.
  driver::Ring<Mark> marks_;
};

}  // namespace

std::unique_ptr<driver::Queue> Device::create_queue(int32_t priority) {
  const Current current(context_);
  int least = 0;
  int greatest = 0;
  if (priority > 0)
    check(cu.CtxGetStreamPriorityRange(&least, &greatest), "read the range of priorities");
  // Non-blocking, so that other libraries' work on the default stream is not ordered with it.
  return std::make_unique<Queue>(*this, make<Stream>("create a stream", [&](auto* out) {
    return cu.StreamCreateWithPriority(out, CU_STREAM_NON_BLOCKING, greatest);
  }));
}

std::unique_ptr<driver::Queue> Device::import_queue(uint64_t native) {
  auto* stream = reinterpret_cast<CUstream>(native);
  if (stream == CU_STREAM_PER_THREAD) {
    base::fail(KEEL_ERROR_UNSUPPORTED,
               "the per-thread default stream is another stream on each of Keel's threads");
  }
  const Current current(context_);
  refuse_if_being_captured(stream);
  CUcontext owner = nullptr;
  check(cu.StreamGetCtx(stream, &owner), "ask the stream for its context");
  if (owner != context_)
    base::fail(KEEL_ERROR_INVALID_ARGUMENT, "the stream is not of this device's context");
  return std::make_unique<Queue>(*this, stream);
}

}  // namespace keel::cuda
