#include "drivers/cuda/api.h"

#include <algorithm>

#include "base/shared_library.h"
#include "keel/driver.h"

namespace keel::cuda {
namespace {

// Newer than the oldest headers that Keel builds with.
constexpr int kErrorContained = 226;
constexpr int kErrorTensorMemoryLeak = 721;

// The functions that Keel can do without, by the start of their names, and the features that go
// with each. Where there are none, the caller has another way.
constexpr uint64_t kVirtualMemory = KEEL_DRIVER_GROWABLE_MEMORY | KEEL_DRIVER_SHARED_MEMORY;
constexpr auto kOptional = std::to_array<std::pair<std::string_view, uint64_t>>({
    {"cuCtxEnablePeerAccess", 0},
    {"cuCtxGetStreamPriorityRange", KEEL_DRIVER_QUEUE_PRIORITY},
    {"cuDestroyExternalMemory", KEEL_DRIVER_SHARED_MEMORY},
    {"cuDeviceCanAccessPeer", 0},
    {"cuEventElapsedTime", KEEL_DRIVER_TIMESTAMPS},
    {"cuExternalMemory", KEEL_DRIVER_SHARED_MEMORY},
    {"cuGraphAddDependencies", 0},
    {"cuGraph", KEEL_DRIVER_GRAPHS},
    {"cuImportExternalMemory", KEEL_DRIVER_SHARED_MEMORY},
    {"cuMemAddress", kVirtualMemory},
    {"cuMemAllocManaged", KEEL_DRIVER_MANAGED_MEMORY},
    {"cuMemCreate", kVirtualMemory},
    {"cuMemExport", KEEL_DRIVER_SHARED_MEMORY},
    {"cuMemFreeAsync", 0},
    {"cuMemGetAllocationGranularity", kVirtualMemory},
    {"cuMemGetInfo", KEEL_DRIVER_FREE_MEMORY},
    {"cuMemHostGetDevicePointer", KEEL_DRIVER_REGISTERED_MEMORY},
    {"cuMemHostRegister", KEEL_DRIVER_REGISTERED_MEMORY},
    {"cuMemHostUnregister", KEEL_DRIVER_REGISTERED_MEMORY},
    {"cuMemImport", KEEL_DRIVER_SHARED_MEMORY},
    {"cuMemMap", kVirtualMemory},
    {"cuMemRelease", kVirtualMemory},
    {"cuMemSetAccess", kVirtualMemory},
    {"cuMemUnmap", kVirtualMemory},
    {"cuOccupancy", KEEL_DRIVER_OCCUPANCY | KEEL_DRIVER_COOPERATIVE_LAUNCH},
    {"cuStreamWriteValue32", 0},
});

keel_status_t status_of(CUresult result) {
  switch (static_cast<int>(result)) {
    case CUDA_ERROR_OUT_OF_MEMORY:
      return KEEL_ERROR_OUT_OF_MEMORY;
    case CUDA_ERROR_INVALID_VALUE:
    case CUDA_ERROR_INVALID_CLUSTER_SIZE:
    case CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES:
    case CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE:
    case CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED:
      return KEEL_ERROR_INVALID_ARGUMENT;
    case CUDA_ERROR_NOT_SUPPORTED:
    case CUDA_ERROR_JIT_COMPILER_NOT_FOUND:
    case CUDA_ERROR_JIT_COMPILATION_DISABLED:
      return KEEL_ERROR_UNSUPPORTED;
    case CUDA_ERROR_NOT_FOUND:
      return KEEL_ERROR_NOT_FOUND;
    case CUDA_ERROR_INVALID_IMAGE:
    case CUDA_ERROR_INVALID_SOURCE:
    case CUDA_ERROR_SHARED_OBJECT_INIT_FAILED:
      return KEEL_ERROR_BAD_CODE_OBJECT;
    case CUDA_ERROR_NO_BINARY_FOR_GPU:
    case CUDA_ERROR_UNSUPPORTED_PTX_VERSION:
      return KEEL_ERROR_WRONG_TARGET;
    case CUDA_ERROR_INVALID_PTX:
    case CUDA_ERROR_SHARED_OBJECT_SYMBOL_NOT_FOUND:
      return KEEL_ERROR_COMPILE_FAILED;
    case CUDA_ERROR_DEVICE_UNAVAILABLE:
    case CUDA_ERROR_DEVICE_NOT_LICENSED:
      return KEEL_ERROR_UNAVAILABLE;
    // After each of these, every call in the context fails.
    case CUDA_ERROR_ASSERT:
    case CUDA_ERROR_CONTEXT_IS_DESTROYED:
    case CUDA_ERROR_ECC_UNCORRECTABLE:
    case CUDA_ERROR_EXTERNAL_DEVICE:
    case CUDA_ERROR_HARDWARE_STACK_ERROR:
    case CUDA_ERROR_ILLEGAL_ADDRESS:
    case CUDA_ERROR_ILLEGAL_INSTRUCTION:
    case CUDA_ERROR_INVALID_ADDRESS_SPACE:
    case CUDA_ERROR_INVALID_PC:
    case CUDA_ERROR_LAUNCH_FAILED:
    case CUDA_ERROR_LAUNCH_TIMEOUT:
    case CUDA_ERROR_MISALIGNED_ADDRESS:
    case CUDA_ERROR_MPS_CLIENT_TERMINATED:
    case CUDA_ERROR_NVLINK_UNCORRECTABLE:
    case kErrorContained:
    case kErrorTensorMemoryLeak:
      return KEEL_ERROR_DEVICE_LOST;
    default:
      return KEEL_ERROR_INTERNAL;
  }
}

std::string describe(CUresult result) {
  const char* name = nullptr;
  const char* text = nullptr;
  cu.GetErrorName(result, &name);
  cu.GetErrorString(result, &text);
  return base::concat(text ? text : "unknown error", " (", name ? name : "CUresult", ", ",
                      static_cast<int>(result), ")");
}

const char* remedy_for_start(CUresult result) {
  switch (result) {
    case CUDA_ERROR_NO_DEVICE:
      return "Check CUDA_VISIBLE_DEVICES and, in a container, that it was given the GPU.";
    case CUDA_ERROR_SYSTEM_DRIVER_MISMATCH:
      return "The kernel module and libcuda differ in version: restart after a driver upgrade.";
    case CUDA_ERROR_STUB_LIBRARY:
      return "That is the toolkit's stub: take its folder out of LD_LIBRARY_PATH.";
    default:
      return "Check that nvidia-smi works.";
  }
}

}  // namespace

constinit Api cu{};

void load_api() {
  // Not libcuda.so, which may be the toolkit's stub.
  const base::SharedLibrary library("libcuda.so.1",
                                    "Install NVIDIA's driver to use an NVIDIA GPU.");
  const auto find =
      reinterpret_cast<PFN_cuGetProcAddress_v12000>(library.find("cuGetProcAddress_v2"));
  if (!find) {
    base::fail(KEEL_ERROR_UNAVAILABLE,
               "libcuda.so.1 is older than CUDA 12.0. Install driver 525 or later.");
  }
  const auto bind = [&](auto& function, const char* name, int version) {
    const CUresult result = find(name, reinterpret_cast<void**>(&function), version,
                                 CU_GET_PROC_ADDRESS_LEGACY_STREAM, nullptr);
    if (result == CUDA_SUCCESS && function) return true;
    const auto* optional = std::ranges::find_if(kOptional, [&](const auto& entry) {
      return std::string_view(name).starts_with(entry.first);
    });
    if (optional == kOptional.end()) {
      base::fail(KEEL_ERROR_UNAVAILABLE, "libcuda.so.1 does not give ", name, ". ",
                 remedy_for_start(result));
    }
    function = [](auto...) { return CUDA_ERROR_NOT_SUPPORTED; };
    cu.missing_features |= optional->second;
    return false;
  };
#define KEEL_BIND(name, version) bind(cu.name, "cu" #name, version);
  KEEL_CUDA_FUNCTIONS(KEEL_BIND)
#undef KEEL_BIND
  if (const CUresult result = cu.Init(0); result != CUDA_SUCCESS) {
    base::fail(KEEL_ERROR_UNAVAILABLE, "cannot start CUDA: ", describe(result), ". ",
               remedy_for_start(result));
  }
  int version = 0;
  check(cu.DriverGetVersion(&version), "read the driver's version");
  if (version < 12040 || (cu.missing_features & KEEL_DRIVER_GRAPHS) ||
      !bind(cu.GraphAddDependencies, "cuGraphAddDependencies", 12030))
    cu.GraphAddDependencies = nullptr;
}

bool accepted(CUresult result, std::string_view action) {
  const keel_status_t status = status_of(result);
  if (status == KEEL_ERROR_OUT_OF_MEMORY || status == KEEL_ERROR_DEVICE_LOST)
    fail_with(result, action);
  return result == CUDA_SUCCESS;
}

void fail_with(CUresult result, std::string_view action, std::string_view log) {
  base::fail(status_of(result), "cannot ", action, ": ", describe(result), log.empty() ? "" : "\n",
             log);
}

}  // namespace keel::cuda
