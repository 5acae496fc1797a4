// The baseline on HIP, which is how programs reach the GPUs of the HSA driver.
#include <map>

#include "tools/bench/contender.h"
#include "tools/bench/hip_api.h"

namespace keel::bench {
namespace {

class DirectHip final : public Contender {
 public:
  DirectHip(const Hip& hip, const Device& device) : hip_(hip) {
    const std::string bus_address(device.text("physical_id").substr(sizeof "pci"));
    int ordinal = 0;
    check(hip_.DeviceGetByPCIBusId(&ordinal, bus_address.c_str()));
    check(hip_.SetDevice(ordinal));
    check(hip_.DeviceGetDefaultMemPool(&pool_, ordinal));
    uint64_t keep_all = UINT64_MAX;
    check(hip_.MemPoolSetAttribute(pool_, Hip::kReleaseThreshold, &keep_all));
    for (void*& stream : streams_)
      check(hip_.StreamCreateWithFlags(&stream, Hip::kNonBlockingStream));
    for (void*& event : events_) check(hip_.EventCreateWithFlags(&event, Hip::kEventWithoutTime));
    for (size_t index = 0; index < kKernels.size(); ++index) {
      auto& [code, module] = modules_[kKernels[index].file];
      if (!module) {
        code = device.load(code_of(kKernels[index], device.text("target"))).binary();
        check(hip_.ModuleLoadData(&module, code.data()));
      }
      check(hip_.ModuleGetFunction(&functions_[index], module, kKernels[index].name));
    }
  }

  ~DirectHip() override {
    free_all();
    for (const auto& [file, loaded] : modules_) hip_.ModuleUnload(loaded.second);
    for (void* event : events_) hip_.EventDestroy(event);
    for (void* stream : streams_) hip_.StreamDestroy(stream);
  }

  BufferId allocate(uint64_t size, bool pinned) override {
    void* memory = nullptr;
    check(pinned ? hip_.HostMalloc(&memory, size, 0) : hip_.Malloc(&memory, size));
    buffers_.push_back({static_cast<char*>(memory), pinned});
    return buffers_.size() - 1;
  }

  void free_all() override {
    for (const auto [memory, pinned] : buffers_) pinned ? hip_.HostFree(memory) : hip_.Free(memory);
    buffers_.clear();
    hip_.MemPoolTrimTo(pool_, 0);
  }

  void* host_pointer(BufferId pinned) override { return buffers_[pinned].memory; }

  void run(std::span<const Launch> launches) override {
    for (const Launch& launch : launches) enqueue(launch);
    finish();
  }

  std::function<void()> record(std::span<const Launch> launches) override {
    void* graph = nullptr;
    void* instance = nullptr;
    check(hip_.StreamBeginCapture(streams_[0], 0));
    for (const Launch& launch : launches) enqueue(launch);
    check(hip_.StreamEndCapture(streams_[0], &graph));
    const std::shared_ptr<void> captured(graph, hip_.GraphDestroy);
    check(hip_.GraphInstantiateWithFlags(&instance, graph, 0));
    return [this, executable = std::shared_ptr<void>(instance, hip_.GraphExecDestroy)] {
      check(hip_.GraphLaunch(executable.get(), streams_[0]));
      finish();
    };
  }

  void run_with_uploads(std::span<const Launch> launches,
                        std::span<const SmallUpload> uploads) override {
    for (size_t index = 0; index < launches.size(); ++index) {
      check(hip_.MemcpyAsync(buffers_[launches[index].buffers[1]].memory, uploads[index].data(),
                             sizeof(SmallUpload), Hip::kToDevice, streams_[0]));
      enqueue(launches[index]);
    }
    finish();
  }

  void run_with_fills(std::span<const Launch> launches) override {
    for (const Launch& launch : launches) {
      check(hip_.MemsetD32Async(buffers_[launch.buffers[1]].memory,
                                static_cast<int>(launch.values[0]), kFilledWords, streams_[0]));
      enqueue(launch);
    }
    finish();
  }

  void run_on_two_queues(std::span<const Launch> launches) override {
    for (size_t index = 0; index < launches.size(); ++index) {
      const size_t turn = index % 2;
      if (index > 0) check(hip_.StreamWaitEvent(streams_[turn], events_[1 - turn], 0));
      enqueue(launches[index], turn);
      check(hip_.EventRecord(events_[turn], streams_[turn]));
    }
    finish((launches.size() - 1) % 2);
  }

  void upload(const void* memory, BufferId target, uint64_t size) override {
    transfer(memory, buffers_[target].memory, size, Hip::kToDevice);
  }
  void download(BufferId source, void* memory, uint64_t size) override {
    transfer(buffers_[source].memory, memory, size, Hip::kToHost);
  }
  void copy(BufferId source, BufferId target, uint64_t size) override {
    transfer(buffers_[source].memory, buffers_[target].memory, size);
  }

  void churn(std::span<const uint64_t> sizes, std::optional<BufferId> relay) override {
    for (size_t index = 0; index < sizes.size(); ++index) {
      void* memory = nullptr;
      check(hip_.MallocAsync(&memory, sizes[index], streams_[0]));
      if (relay) {
        char* const from = buffers_[*relay].memory + 4 * index;
        char* const through = static_cast<char*>(memory) + last_word(sizes[index]);
        transfer(from, through, 4);
        transfer(through, from + 4 * sizes.size(), 4);
      }
      check(hip_.FreeAsync(memory, streams_[0]));
    }
    finish();
  }

 private:
  struct Allocation {
    char* memory;
    bool pinned;
  };

  void check(int status) const { hip_.check(status); }

  void enqueue(Launch launch, size_t stream = 0) {
    const KernelSpec& kernel = kKernels[launch.kernel];
    std::array<void*, kMostBuffers + kMostValues> arguments{};
    for (uint32_t index = 0; index < kernel.buffers; ++index)
      arguments[index] = &buffers_[launch.buffers[index]].memory;
    for (uint32_t index = 0; index < kernel.values; ++index)
      arguments[kernel.buffers + index] = &launch.values[index];
    check(hip_.ModuleLaunchKernel(functions_[launch.kernel], launch.groups, 1, 1, kernel.size, 1, 1,
                                  0, streams_[stream], arguments.data(), nullptr));
  }

  void transfer(const void* source, void* target, uint64_t size, int kind = Hip::kEitherWay) {
    check(hip_.MemcpyAsync(target, source, size, kind, streams_[0]));
    finish();
  }

  void finish(size_t stream = 0) { check(hip_.StreamSynchronize(streams_[stream])); }

  const Hip hip_;
  void* pool_ = nullptr;
  std::array<void*, 2> streams_{};
  std::array<void*, 2> events_{};
  // Each file's code, as Keel compiled it for itself, and HIP's module of that.
  std::map<std::string_view, std::pair<std::string, void*>> modules_;
  std::array<void*, kKernels.size()> functions_{};
  std::vector<Allocation> buffers_;
};

}  // namespace

std::unique_ptr<Contender> direct_hip(const Device& device) {
  const std::optional<Hip> hip = Hip::find();
  return hip ? std::make_unique<DirectHip>(*hip, device) : nullptr;
}

}  // namespace keel::bench
