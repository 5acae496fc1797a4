// A stream, with an event after each batch.
#include "drivers/cuda/graph.h"
#include "drivers/cuda/transfers.h"
#include "drivers/support/ring.h"

namespace keel::cuda {
namespace {

Event create_event(unsigned flags) {
  return make<Event>("create an event", [&](auto* out) { return cu.EventCreate(out, flags); });
}

class Queue final : public driver::Queue, private TransferSink {
 public:
  Queue(Device& device, int32_t priority) : device_(device), chains_(device) {
    int least = 0;
    int greatest = 0;
    check(cu.CtxGetStreamPriorityRange(&least, &greatest), "read the range of priorities");
    // Non-blocking, so that other libraries' work on the default stream is not ordered with it.
    stream_ = make<Stream>("create a stream", [&](auto* out) {
      return cu.StreamCreateWithPriority(out, CU_STREAM_NON_BLOCKING, priority > 0 ? greatest : 0);
    });
  }

  ~Queue() override {
    const Current current(device_.context());
    chains_.clear();
    marks_ = {};
    stamps_ = {};
    stream_.reset();
  }

  void submit(driver::Commands commands, uint64_t value) override {
    const Current current(device_.context());
    while (!commands.empty()) {
      const auto [count, sent] = chains_.send(commands, stream_.get());
      for (const driver::Command* command : commands.first(sent ? 0 : count)) send(*command, value);
      commands = commands.subspan(count);
    }
    const std::lock_guard lock(marks_mutex_);
    record(marks_, CU_EVENT_DISABLE_TIMING, value, nullptr);
  }

  void poll(uint64_t& reached) override {
    const Current current(device_.context());
    for (reached = reached_; !marks_.empty(); reached = reached_) {
      const CUresult result = cu.EventQuery(marks_.front().event.get());
      if (result == CUDA_ERROR_NOT_READY) return;
      check(result, "finish the queue's work");
      for (; !stamps_.empty() && stamps_.front().value == marks_.front().value; stamps_.pop()) {
        *stamps_.front().time = device_.read_clock(stamps_.front().event);
      }
      reached_ = marks_.front().value;
      const std::lock_guard lock(marks_mutex_);
      marks_.pop();
    }
  }

  void drain() override {
    const Current current(device_.context());
    check(cu.StreamSynchronize(stream_.get()), "finish the queue's work");
  }

  uint64_t begin_native() override { return reinterpret_cast<uint64_t>(stream_.get()); }

 private:
  struct Mark {
    Event event;
    uint64_t value = 0;
    uint64_t* time = nullptr;
  };

  void record(driver::Ring<Mark>& ring, unsigned flags, uint64_t value, uint64_t* time) {
    Mark& mark = ring.spare();
    if (!mark.event) mark.event = create_event(flags);
    check(cu.EventRecord(mark.event.get(), stream_.get()), "record an event");
    mark.value = value;
    mark.time = time;
    ring.push();
  }

  void send(const driver::Command& command, uint64_t value) {
    switch (command.type) {
      case KEEL_DRIVER_LAUNCH:
        return launch(command.launch);
      case KEEL_DRIVER_COPY:
        return translate(command.copy, *this);
      case KEEL_DRIVER_FILL:
        return translate(command.fill, *this);
      case KEEL_DRIVER_TIMESTAMP:
        return record(stamps_, CU_EVENT_DEFAULT, value, command.timestamp);
      case KEEL_DRIVER_WAIT:
        return driver::as<Queue>(command.wait.queue).hold_up(stream_.get(), command.wait.value);
      case KEEL_DRIVER_REPLAY:
        return driver::as<Graph>(command.replay.graph).replay(command.replay, stream_.get());
      default:
        return;
    }
  }

  void launch(const keel_driver_launch_t& launch) {
    const CUDA_KERNEL_NODE_PARAMS_v2 node = translate_(launch);
    const auto [x, y, z] = launch.cluster_size;
    CUlaunchAttribute cluster{.id = CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION,
                              .value = {.clusterDim = {x, y, z}}};
    const CUlaunchConfig config{node.gridDimX,  node.gridDimY,  node.gridDimZ,       node.blockDimX,
                                node.blockDimY, node.blockDimZ, node.sharedMemBytes, stream_.get(),
                                &cluster,       x != 0};
    check(cu.LaunchKernelEx(&config, node.func, node.kernelParams, nullptr), "launch a kernel");
  }

  void copy(const CUDA_MEMCPY3D& copy) override {
    check(copy.srcPitch == 0
              ? cu.MemcpyAsync(copy.dstDevice, copy.srcDevice, copy.WidthInBytes, stream_.get())
              : cu.Memcpy3DAsync(&copy, stream_.get()),
          "copy");
  }

  void set(const CUDA_MEMSET_NODE_PARAMS& set) override {
    CUstream stream = stream_.get();
    check(set.height > 1
              ? cu.MemsetD2D32Async(set.dst, set.pitch, set.value, set.width, set.height, stream)
          : set.elementSize == 4 ? cu.MemsetD32Async(set.dst, set.value, set.width, stream)
          : set.elementSize == 2 ? cu.MemsetD16Async(set.dst, set.value, set.width, stream)
                                 : cu.MemsetD8Async(set.dst, set.value, set.width, stream),
          "fill");
  }

  // Makes another queue's stream wait for this one.
  void hold_up(CUstream other, uint64_t value) {
    const std::lock_guard lock(marks_mutex_);
    for (size_t index = 0; value > reached_ && index < marks_.size(); ++index) {
      if (marks_[index].value >= value) {
        return check(cu.StreamWaitEvent(other, marks_[index].event.get(), 0),
                     "wait for another queue");
      }
    }
  }

  Device& device_;
  Stream stream_;
  Chains chains_;
  LaunchTranslator translate_;
  driver::Ring<Mark> stamps_;
  std::atomic<uint64_t> reached_{0};
  std::mutex marks_mutex_;  // Guards changes to `marks_`, which other queues read.
  driver::Ring<Mark> marks_;
};

}  // namespace

std::unique_ptr<driver::Queue> Device::create_queue(int32_t priority) {
  const Current current(context_);
  return std::make_unique<Queue>(*this, priority);
}

}  // namespace keel::cuda
