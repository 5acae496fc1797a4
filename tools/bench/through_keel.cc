// The benchmarks' work through Keel.
#include "tools/bench/contender.h"

namespace keel::bench {
namespace {

class ThroughKeel final : public Contender {
 public:
  explicit ThroughKeel(const Device& device) : device_(device), queue_(device.create_queue()) {
    for (uint32_t kernel = 0; kernel < kKernels.size(); ++kernel) {
      if (!code_of(kKernels[kernel], device.text("target")).empty())
        kernels_[kernel] = load_kernel(device, kernel);
    }
  }

  BufferId allocate(uint64_t size, bool pinned) override {
    buffers_.push_back(device_.allocate(size, pinned ? KEEL_MEMORY_PINNED : KEEL_MEMORY_DEVICE));
    return buffers_.size() - 1;
  }

  void free_all() override {
    buffers_.clear();
    device_.trim(KEEL_MEMORY_DEVICE);
    device_.trim(KEEL_MEMORY_PINNED);
  }

  void* host_pointer(BufferId pinned) override { return buffers_[pinned].info().host_pointer; }

  void run(std::span<const Launch> launches) override {
    for (const Launch& launch : launches) queue_.enqueue(describe(launch));
    queue_.finish();
  }

  std::function<void()> record(std::span<const Launch> launches) override {
    const Graph graph = device_.create_graph();
    std::vector<uint32_t> last;
    for (const Launch& launch : launches) last = {graph.add(describe(launch), last)};
    return [this, graph] {
      queue_.replay(graph);
      queue_.finish();
    };
  }

  void run_with_uploads(std::span<const Launch> launches,
                        std::span<const SmallUpload> uploads) override {
    for (size_t index = 0; index < launches.size(); ++index) {
      queue_.copy(uploads[index].data(), buffers_[launches[index].buffers[1]], sizeof(SmallUpload));
      queue_.enqueue(describe(launches[index]));
    }
    queue_.finish();
  }

  void run_with_fills(std::span<const Launch> launches) override {
    for (const Launch& launch : launches) {
      queue_.enqueue(keel_fill_t{sizeof(keel_fill_t), sizeof(uint32_t), launch.values.data(),
                                 buffers_[launch.buffers[1]].get(), 0,
                                 kFilledWords * sizeof(uint32_t)});
      queue_.enqueue(describe(launch));
    }
    queue_.finish();
  }

  void run_on_two_queues(std::span<const Launch> launches) override {
    if (!second_queue_) second_queue_ = device_.create_queue();
    const std::array queues = {queue_, second_queue_};
    const std::array timelines = {queue_.timeline(), second_queue_.timeline()};
    uint64_t point = 0;
    for (size_t index = 0; index < launches.size(); ++index) {
      if (index > 0) queues[index % 2].wait(timelines[1 - index % 2], point);
      point = queues[index % 2].enqueue(describe(launches[index]));
    }
    queues[(launches.size() - 1) % 2].finish();
  }

  void upload(const void* memory, BufferId target, uint64_t size) override {
    check(keel_queue_write(queue_.get(), buffers_[target].get(), 0, memory, size));
  }

  void download(BufferId source, void* memory, uint64_t size) override {
    check(keel_queue_read(queue_.get(), buffers_[source].get(), 0, memory, size));
  }

  void load_file(int descriptor, std::span<const BufferId> targets, uint64_t size, void*,
                 std::optional<BufferId>) override {
    for (size_t index = 0; index < targets.size(); ++index)
      queue_.copy_from_file(descriptor, buffers_[targets[index]], index * size);
    queue_.finish();
  }

  void copy(BufferId source, BufferId target, uint64_t size) override {
    queue_.copy(buffers_[source], buffers_[target], size);
    queue_.finish();
  }

  void churn(std::span<const uint64_t> sizes, std::optional<BufferId> relay) override {
    for (size_t index = 0; index < sizes.size(); ++index) {
      const Buffer buffer = queue_.allocate(sizes[index]);
      if (!relay) continue;
      const Buffer word = buffer.view(last_word(sizes[index]), 4);
      queue_.copy(buffers_[*relay].view(4 * index, 4), word, 4);
      queue_.copy(word, buffers_[*relay].view(4 * (sizes.size() + index), 4), 4);
    }
    queue_.finish();
  }

 private:
  // The result is valid until the next call.
  keel_launch_t describe(const Launch& launch) {
    const KernelSpec& kernel = kKernels[launch.kernel];
    keel_launch_t desc = keel::launch(kernels_[launch.kernel], launch.groups, kernel.size, {});
    desc.arguments = arguments_.data();
    for (uint32_t index = 0; index < kernel.buffers; ++index)
      arguments_[desc.argument_count++] = Argument(buffers_[launch.buffers[index]]);
    for (uint32_t index = 0; index < kernel.values; ++index)
      arguments_[desc.argument_count++] = Argument(launch.values[index]);
    return desc;
  }

  const Device device_;
  const Queue queue_;
  Queue second_queue_;
  std::array<Kernel, kKernels.size()> kernels_;
  std::array<keel_argument_t, kMostBuffers + kMostValues> arguments_{};
  std::vector<Buffer> buffers_;
};

}  // namespace

std::unique_ptr<Contender> through_keel(const Device& device) {
  return std::make_unique<ThroughKeel>(device);
}

}  // namespace keel::bench
