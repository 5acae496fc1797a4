// Memory that another library allocated, or that another API or process shares.
#include <fcntl.h>
#include <unistd.h>

#include <optional>

#include "base/arithmetic.h"
#include "drivers/cuda/virtual_memory.h"

namespace keel::cuda {
namespace {

// An exportable allocation, Keel's own or another process's, mapped into this one.
class Mapped final : public Reserved {
 public:
  using Reserved::Reserved;

  ~Mapped() override {
    const Current current(context_);
    if (mapped_) cu.MemUnmap(info.device_address, info.size);
    if (handle_) cu.MemRelease(*handle_);
  }

  // Takes the handle, even if it fails.
  void map(CUmemGenericAllocationHandle handle) {
    handle_ = handle;
    check(cu.MemMap(info.device_address, info.size, 0, handle, 0), "map the shared memory");
    mapped_ = true;
    allow_access(0, info.size);
  }

  int export_descriptor() override {
    const Current current(context_);
    int descriptor = -1;
    check(cu.MemExportToShareableHandle(&descriptor, *handle_,
                                        CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR, 0),
          "export the memory");
    return descriptor;
  }

 private:
  std::optional<CUmemGenericAllocationHandle> handle_;
  bool mapped_ = false;
};

// Vulkan's memory.
class External final : public Memory {
 public:
  // `refusal` is why the descriptor did not open as CUDA's own memory.
  External(CUcontext context, int descriptor, uint64_t size, CUresult refusal) : context_(context) {
    // A successful import takes the descriptor.
    const CUDA_EXTERNAL_MEMORY_HANDLE_DESC desc{
        CU_EXTERNAL_MEMORY_HANDLE_TYPE_OPAQUE_FD,
        {.fd = fcntl(descriptor, F_DUPFD_CLOEXEC, STDERR_FILENO + 1)},
        size};
    CUexternalMemory memory = nullptr;
    if (const CUresult result = cu.ImportExternalMemory(&memory, &desc); result != CUDA_SUCCESS) {
      close(desc.handle.fd);
      constexpr std::string_view kAction = "open the descriptor as GPU memory";
      for (const CUresult each : {result, refusal}) accepted(each, kAction);
      fail_with(CUDA_ERROR_INVALID_VALUE, kAction);
    }
    memory_.reset(memory);
    const CUDA_EXTERNAL_MEMORY_BUFFER_DESC range{0, size};
    CUdeviceptr address = 0;
    check(cu.ExternalMemoryGetMappedBuffer(&address, memory, &range), "map the shared memory");
    info = {.size = size, .device_address = address, .native = {address}};
  }

  ~External() override {
    const Current current(context_);
    cu.MemFree(info.device_address);
    memory_.reset();
  }

 private:
  CUcontext context_;
  std::unique_ptr<CUextMemory_st, Destroyer<&Api::DestroyExternalMemory>> memory_;
};

}  // namespace

std::unique_ptr<driver::Memory> Device::share(int descriptor, uint64_t size) {
  const Current current(context_);
  const CUmemAllocationProp kind = device_memory(CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR);
  size_t granule = 0;
  check(ask_page_size(kind, granule), "ask for the granularity");
  auto memory = std::make_unique<Mapped>(context_, kind, base::round_up(size, granule));
  CUmemGenericAllocationHandle handle = 0;
  if (descriptor < 0) {
    check(cu.MemCreate(&handle, memory->info.size, &kind, 0), "allocate");
  } else {
    const CUresult result = size % granule != 0
                                ? CUDA_ERROR_INVALID_VALUE
                                : cu.MemImportFromShareableHandle(
                                      &handle, reinterpret_cast<void*>(intptr_t{descriptor}),
                                      kind.requestedHandleTypes);
    if (result != CUDA_SUCCESS)
      return std::make_unique<External>(context_, descriptor, size, result);
  }
  memory->map(handle);
  return memory;
}

std::unique_ptr<driver::Memory> Device::import_memory(const keel_native_t& native, uint64_t size) {
  const Current current(context_);
  const CUdeviceptr first = native.handles[0] + native.offset;
  for (const CUdeviceptr byte : {first, first + size - 1}) {
    CUdeviceptr seen = 0;
    if (byte < first || first < native.offset ||
        !accepted(cu.PointerGetAttribute(&seen, CU_POINTER_ATTRIBUTE_DEVICE_POINTER, byte),
                  "find the memory") ||
        seen != byte) {
      base::fail(KEEL_ERROR_INVALID_ARGUMENT, base::hex(byte),
                 " is not in memory that this GPU reaches");
    }
  }
  auto memory = std::make_unique<Memory>();
  // From an aligned base, so that the runtime's checks of offsets hold for addresses too.
  memory->info = {.size = size,
                  .offset = first % 256,
                  .device_address = first - first % 256,
                  .native = {first - first % 256}};
  return memory;
}

}  // namespace keel::cuda
