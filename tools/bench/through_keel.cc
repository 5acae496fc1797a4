#include <string>

#include "tools/bench/contender.h"

namespace keel::bench {
namespace {

class ThroughKeel final : public Contender {
 public:
  explicit ThroughKeel(const Device& device) : device_(device), queue_(device.create_queue()) {
    for (uint32_t kernel = 0; kernel < kKernels.size(); ++kernel)
      kernels_.push_back(load_kernel(device, kernel));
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
    for (const Launch& launch : launches)
      describe(launch, [&](const keel_launch_t& desc) { queue_.enqueue(desc); });
    queue_.finish();
  }

  std::function<void()> record(std::span<const Launch> launches) override {
    const Graph graph = device_.create_graph();
    std::vector<uint32_t> last;
    for (const Launch& launch : launches)
      describe(launch, [&](const keel_launch_t& desc) { last = {graph.add(desc, last)}; });
    return [this, graph] {
      queue_.replay(graph);
      queue_.finish();
    };
  }

  void upload(const void* memory, BufferId target, uint64_t size) override {
    check(keel_queue_write(queue_.get(), buffers_[target].get(), 0, memory, size));
  }

  void download(BufferId source, void* memory, uint64_t size) override {
    check(keel_queue_read(queue_.get(), buffers_[source].get(), 0, memory, size));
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
  void describe(const Launch& launch, auto use) const {
    use(keel::launch(kernels_[launch.kernel], launch.groups, kKernels[launch.kernel].size,
                     {buffers_[launch.buffers[0]], buffers_[launch.buffers[1]], launch.values[0],
                      launch.values[1]}));
  }

  const Device device_;
  const Queue queue_;
  std::vector<Kernel> kernels_;
  std::vector<Buffer> buffers_;
};

}  // namespace

Kernel load_kernel(const Device& device, uint32_t kernel) {
  const std::string name = kKernels[kernel].name;
  const std::string_view target = device.text("target");
  if (target == "vulkan") return device.load(code().find(name + ".spv")).kernel();
  return device.load(code().find(target.starts_with("sm_") ? "kernels.ptx" : "kernels.cl"))
      .kernel(name.c_str());
}

std::unique_ptr<Contender> through_keel(const Device& device) {
  return std::make_unique<ThroughKeel>(device);
}

}  // namespace keel::bench
