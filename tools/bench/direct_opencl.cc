// The baseline on OpenCL.
#include <map>
#include <optional>

#include "drivers/opencl/api.h"
#include "tools/bench/contender.h"

namespace keel::bench {
namespace {

using opencl::cl;
using opencl::make;

constexpr std::string_view kOpenClAction = "run the OpenCL baseline";

void check(cl_int error) { opencl::check(error, kOpenClAction); }

class DirectOpencl final : public Contender {
 public:
  explicit DirectOpencl(const keel_native_t& native)
      : context_(reinterpret_cast<cl_context>(native.handles[0])) {
    auto* device = reinterpret_cast<cl_device_id>(native.handles[1]);
    for (opencl::CommandQueue* queue : {&queue_, &second_queue_})
      *queue =
          make<opencl::CommandQueue>(kOpenClAction, cl.CreateCommandQueue, context_, device, 0);
    std::map<std::string_view, opencl::Program> programs;
    for (const KernelSpec& kernel : kKernels) {
      opencl::Program& program = programs[kernel.file];
      if (!program) {
        const char* source = code_of(kernel, "opencl").data();
        program = make<opencl::Program>(kOpenClAction, cl.CreateProgramWithSource, context_, 1,
                                        &source, nullptr);
        check(cl.BuildProgram(program.get(), 1, &device, "", nullptr, nullptr));
      }
      kernels_.push_back(
          make<opencl::KernelHandle>(kOpenClAction, cl.CreateKernel, program.get(), kernel.name));
    }
  }

  ~DirectOpencl() override { free_all(); }

  BufferId allocate(uint64_t size, bool pinned) override {
    Memory& memory = buffers_.emplace_back(
        make<opencl::Buffer>(kOpenClAction, cl.CreateBuffer, context_,
                             pinned ? CL_MEM_ALLOC_HOST_PTR : 0, size, nullptr));
    cl_int error = CL_SUCCESS;
    if (pinned)
      memory.host =
          cl.EnqueueMapBuffer(queue_.get(), memory.buffer.get(), CL_TRUE,
                              CL_MAP_READ | CL_MAP_WRITE, 0, size, 0, nullptr, nullptr, &error);
    check(error);
    return buffers_.size() - 1;
  }

  void free_all() override {
    for (const Memory& memory : buffers_) {
      if (memory.host)
        cl.EnqueueUnmapMemObject(queue_.get(), memory.buffer.get(), memory.host, 0, nullptr,
                                 nullptr);
    }
    cl.Finish(queue_.get());
    buffers_.clear();
    last_ = {};
  }

  void* host_pointer(BufferId pinned) override { return buffers_[pinned].host; }

  void run(std::span<const Launch> launches) override {
    for (const Launch& launch : launches) enqueue(launch, queue_.get());
    check(cl.Finish(queue_.get()));
  }

  std::function<void()> record(std::span<const Launch> launches) override {
    return [this, launches] { run(launches); };
  }

  void run_with_uploads(std::span<const Launch> launches,
                        std::span<const SmallUpload> uploads) override {
    for (size_t index = 0; index < launches.size(); ++index) {
      start_upload(uploads[index].data(), launches[index].buffers[1], sizeof(SmallUpload));
      enqueue(launches[index], queue_.get());
    }
    check(cl.Finish(queue_.get()));
  }

  void run_with_fills(std::span<const Launch> launches) override {
    for (const Launch& launch : launches) {
      check(cl.EnqueueFillBuffer(queue_.get(), buffers_[launch.buffers[1]].buffer.get(),
                                 launch.values.data(), sizeof(uint32_t), 0,
                                 kFilledWords * sizeof(uint32_t), 0, nullptr, nullptr));
      enqueue(launch, queue_.get());
    }
    check(cl.Finish(queue_.get()));
  }

  // OpenCL asks for a flush before another queue waits for an event.
  void run_on_two_queues(std::span<const Launch> launches) override {
    const std::array queues = {queue_.get(), second_queue_.get()};
    opencl::Event last;
    for (size_t index = 0; index < launches.size(); ++index) {
      cl_event done = nullptr;
      enqueue(launches[index], queues[index % 2], last.get(), &done);
      last.reset(done);
      check(cl.Flush(queues[index % 2]));
    }
    check(cl.Finish(queues[(launches.size() - 1) % 2]));
  }

  void upload(const void* memory, BufferId target, uint64_t size) override {
    start_upload(memory, target, size);
    check(cl.Finish(queue_.get()));
  }

  void download(BufferId source, void* memory, uint64_t size) override {
    check(cl.EnqueueReadBuffer(queue_.get(), buffers_[source].buffer.get(), CL_TRUE, 0, size,
                               memory, 0, nullptr, nullptr));
  }

  void copy(BufferId source, BufferId target, uint64_t size) override {
    buffers_[source].host ? upload(buffers_[source].host, target, size)
                          : download(source, buffers_[target].host, size);
  }

  // OpenCL takes the memory only when it is first used.
  void churn(std::span<const uint64_t> sizes, std::optional<BufferId> relay) override {
    for (size_t index = 0; index < sizes.size(); ++index) {
      const uint64_t size = sizes[index];
      const auto buffer =
          make<opencl::Buffer>(kOpenClAction, cl.CreateBuffer, context_, 0, size, nullptr);
      cl_mem handle = buffer.get();
      check(cl.EnqueueMigrateMemObjects(
          queue_.get(), 1, &handle, CL_MIGRATE_MEM_OBJECT_CONTENT_UNDEFINED, 0, nullptr, nullptr));
      if (relay) {
        cl_mem words = buffers_[*relay].buffer.get();
        check(cl.EnqueueCopyBuffer(queue_.get(), words, handle, 4 * index, last_word(size), 4, 0,
                                   nullptr, nullptr));
        check(cl.EnqueueCopyBuffer(queue_.get(), handle, words, last_word(size),
                                   4 * (sizes.size() + index), 4, 0, nullptr, nullptr));
      }
      check(cl.Finish(queue_.get()));
    }
  }

 private:
  struct Memory {
    opencl::Buffer buffer;
    void* host = nullptr;
  };

  void start_upload(const void* memory, BufferId target, uint64_t size) {
    check(cl.EnqueueWriteBuffer(queue_.get(), buffers_[target].buffer.get(), CL_FALSE, 0, size,
                                memory, 0, nullptr, nullptr));
  }

  // Sets only the arguments that have changed.
  void enqueue(const Launch& launch, cl_command_queue queue, cl_event after = nullptr,
               cl_event* done = nullptr) {
    const KernelSpec& spec = kKernels[launch.kernel];
    cl_kernel kernel = kernels_[launch.kernel].get();
    const std::optional<Launch> last = std::exchange(last_[launch.kernel], launch);
    for (cl_uint index = 0; index < spec.buffers; ++index) {
      cl_mem buffer = buffers_[launch.buffers[index]].buffer.get();
      if (!last || last->buffers[index] != launch.buffers[index])
        check(cl.SetKernelArg(kernel, index, sizeof(cl_mem), &buffer));
    }
    for (cl_uint index = 0; index < spec.values; ++index) {
      if (!last || last->values[index] != launch.values[index])
        check(cl.SetKernelArg(kernel, spec.buffers + index, 4, &launch.values[index]));
    }
    const size_t local = spec.size;
    const size_t global = local * launch.groups;
    check(cl.EnqueueNDRangeKernel(queue, kernel, 1, nullptr, &global, &local, after != nullptr,
                                  after ? &after : nullptr, done));
  }

  cl_context context_;
  opencl::CommandQueue queue_;
  opencl::CommandQueue second_queue_;
  std::vector<opencl::KernelHandle> kernels_;
  std::array<std::optional<Launch>, kKernels.size()> last_;  // The arguments that each kernel has.
  std::vector<Memory> buffers_;
};

}  // namespace

std::unique_ptr<Contender> direct_opencl(const Device& device) {
  opencl::load_api();
  return std::make_unique<DirectOpencl>(result_of<keel_native_t>(keel_device_native, device.get()));
}

}  // namespace keel::bench
