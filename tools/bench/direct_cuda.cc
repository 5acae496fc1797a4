// The baseline on the CUDA driver API.
#include <map>

#include "base/shared_library.h"
#include "drivers/cuda/api.h"
#include "tools/bench/contender.h"

namespace keel::bench {
namespace {

using cuda::cu;

void check(CUresult result) { cuda::check(result, "run the CUDA baseline"); }

class DirectCuda final : public Contender {
 public:
  DirectCuda(const keel_native_t& native, std::string_view target)
      : current_(reinterpret_cast<CUcontext>(native.handles[0])) {
    const base::SharedLibrary library("libcuda.so.1", "");
    library.bind(allocate_async_, "cuMemAllocAsync");
    library.bind(upload_async_, "cuMemcpyHtoDAsync_v2");
    library.bind(download_async_, "cuMemcpyDtoHAsync_v2");
    library.bind(free_async_, "cuMemFreeAsync");
    library.bind(set_pool_attribute_, "cuMemPoolSetAttribute");
    library.bind(trim_pool_, "cuMemPoolTrimTo");
    PFN_cuDeviceGetDefaultMemPool_v11020 default_pool = nullptr;
    library.bind(default_pool, "cuDeviceGetDefaultMemPool");
    check(default_pool(&pool_, native.handles[1]));
    uint64_t keep_all = UINT64_MAX;
    check(set_pool_attribute_(pool_, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, &keep_all));
    for (CUstream* stream : {&stream_, &second_stream_})
      check(cu.StreamCreateWithPriority(stream, CU_STREAM_NON_BLOCKING, 0));
    for (CUevent& event : events_) check(cu.EventCreate(&event, CU_EVENT_DISABLE_TIMING));
    for (size_t index = 0; index < kKernels.size(); ++index) {
      const std::string_view ptx = code_of(kKernels[index], target);
      if (ptx.empty()) continue;
      CUmodule& module = modules_[kKernels[index].file];
      if (!module) check(cu.ModuleLoadDataEx(&module, ptx.data(), 0, nullptr, nullptr));
      check(cu.ModuleGetFunction(&functions_[index], module, kKernels[index].name));
    }
  }

  ~DirectCuda() override {
    free_all();
    for (const auto& [file, module] : modules_) cu.ModuleUnload(module);
    for (CUevent event : events_) cu.EventDestroy(event);
    for (CUstream stream : {stream_, second_stream_}) cu.StreamDestroy(stream);
  }

  BufferId allocate(uint64_t size, bool pinned) override {
    CUdeviceptr address = 0;
    check(pinned ? cu.MemHostAlloc(reinterpret_cast<void**>(&address), size, 0)
                 : cu.MemAlloc(&address, size));
    buffers_.emplace_back(address, pinned);
    return buffers_.size() - 1;
  }

  void free_all() override {
    for (const auto& [address, pinned] : buffers_)
      pinned ? cu.MemFreeHost(reinterpret_cast<void*>(address)) : cu.MemFree(address);
    buffers_.clear();
    trim_pool_(pool_, 0);
  }

  void* host_pointer(BufferId pinned) override {
    return reinterpret_cast<void*>(buffers_[pinned].first);
  }

  void run(std::span<const Launch> launches) override {
    for (const Launch& launch : launches) enqueue(launch, stream_);
    finish();
  }

  std::function<void()> record(std::span<const Launch> launches) override {
    const auto graph = cuda::make<cuda::GraphHandle>(
        "create a graph", [](auto* out) { return cu.GraphCreate(out, 0); });
    CUgraphNode last = nullptr;
    for (Launch launch : launches) {
      Arguments arguments = arguments_of(launch);
      const CUDA_KERNEL_NODE_PARAMS_v2 node{
          functions_[launch.kernel], launch.groups, 1, 1, kKernels[launch.kernel].size, 1, 1, 0,
          arguments.data()};
      CUgraphNode before = last;
      check(cu.GraphAddKernelNode(&last, graph.get(), before ? &before : nullptr, before != nullptr,
                                  &node));
    }
    const std::shared_ptr<CUgraphExec_st> executable = cuda::make<cuda::Executable>(
        "instantiate a graph",
        [&](auto* out) { return cu.GraphInstantiateWithFlags(out, graph.get(), 0); });
    return [this, executable] {
      check(cu.GraphLaunch(executable.get(), stream_));
      finish();
    };
  }

  void run_with_uploads(std::span<const Launch> launches,
                        std::span<const SmallUpload> uploads) override {
    for (size_t index = 0; index < launches.size(); ++index) {
      check(upload_async_(buffers_[launches[index].buffers[1]].first, uploads[index].data(),
                          sizeof(SmallUpload), stream_));
      enqueue(launches[index], stream_);
    }
    finish();
  }

  void run_with_fills(std::span<const Launch> launches) override {
    for (const Launch& launch : launches) {
      check(cu.MemsetD32Async(buffers_[launch.buffers[1]].first, launch.values[0], kFilledWords,
                              stream_));
      enqueue(launch, stream_);
    }
    finish();
  }

  void run_on_two_queues(std::span<const Launch> launches) override {
    const std::array streams = {stream_, second_stream_};
    for (size_t index = 0; index < launches.size(); ++index) {
      const size_t turn = index % 2;
      if (index > 0) check(cu.StreamWaitEvent(streams[turn], events_[1 - turn], 0));
      enqueue(launches[index], streams[turn]);
      check(cu.EventRecord(events_[turn], streams[turn]));
    }
    check(cu.StreamSynchronize(streams[(launches.size() - 1) % 2]));
  }

  void upload(const void* memory, BufferId target, uint64_t size) override {
    check(upload_async_(buffers_[target].first, memory, size, stream_));
    finish();
  }
  void download(BufferId source, void* memory, uint64_t size) override {
    check(download_async_(memory, buffers_[source].first, size, stream_));
    finish();
  }
  void copy(BufferId source, BufferId target, uint64_t size) override {
    transfer(buffers_[source].first, buffers_[target].first, size);
  }

  void churn(std::span<const uint64_t> sizes, std::optional<BufferId> relay) override {
    for (size_t index = 0; index < sizes.size(); ++index) {
      const uint64_t size = sizes[index];
      CUdeviceptr address = 0;
      check(allocate_async_(&address, size, stream_));
      if (relay) {
        const CUdeviceptr from = buffers_[*relay].first + 4 * index;
        transfer(from, address + last_word(size), 4);
        transfer(address + last_word(size), from + 4 * sizes.size(), 4);
      }
      check(free_async_(address, stream_));
    }
    finish();
  }

 private:
  using Arguments = std::array<void*, kMostBuffers + kMostValues>;

  Arguments arguments_of(Launch& launch) {
    const uint32_t buffers = kKernels[launch.kernel].buffers;
    Arguments arguments{};
    for (uint32_t index = 0; index < buffers; ++index)
      arguments[index] = &buffers_[launch.buffers[index]].first;
    for (uint32_t index = 0; index < kMostValues; ++index)
      arguments[buffers + index] = &launch.values[index];
    return arguments;
  }

  void enqueue(Launch launch, CUstream stream) {
    Arguments arguments = arguments_of(launch);
    check(cu.LaunchKernel(functions_[launch.kernel], launch.groups, 1, 1,
                          kKernels[launch.kernel].size, 1, 1, 0, stream, arguments.data(),
                          nullptr));
  }

  void transfer(CUdeviceptr source, CUdeviceptr target, uint64_t size) {
    check(cu.MemcpyAsync(target, source, size, stream_));
    finish();
  }

  void finish() { check(cu.StreamSynchronize(stream_)); }

  const cuda::Current current_;
  PFN_cuMemAllocAsync_v11020 allocate_async_ = nullptr;
  PFN_cuMemcpyHtoDAsync_v3020 upload_async_ = nullptr;
  PFN_cuMemcpyDtoHAsync_v3020 download_async_ = nullptr;
  PFN_cuMemFreeAsync_v11020 free_async_ = nullptr;
  PFN_cuMemPoolSetAttribute_v11020 set_pool_attribute_ = nullptr;
  PFN_cuMemPoolTrimTo_v11020 trim_pool_ = nullptr;
  CUmemoryPool pool_ = nullptr;
  CUstream stream_ = nullptr;
  CUstream second_stream_ = nullptr;
  std::array<CUevent, 2> events_{};
  std::map<std::string_view, CUmodule> modules_;
  std::array<CUfunction, kKernels.size()> functions_{};
  std::vector<std::pair<CUdeviceptr, bool>> buffers_;
};

}  // namespace

std::unique_ptr<Contender> direct_cuda(const Device& device) {
  cuda::load_api();
  return std::make_unique<DirectCuda>(result_of<keel_native_t>(keel_device_native, device.get()),
                                      device.text("target"));
}

}  // namespace keel::bench
