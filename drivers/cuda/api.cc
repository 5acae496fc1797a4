#include "drivers/cuda/api.h"

#include "base/shared_library.h"

namespace keel::cuda {
namespace {

// Newer than the oldest headers that Keel builds with.
constexpr int kErrorContained = 226;
constexpr int kErrorTensorMemoryLeak = 721;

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
    if (result != CUDA_SUCCESS || !function) {
      base::fail(KEEL_ERROR_UNAVAILABLE, "libcuda.so.1 does not give ", name, ". ",
                 remedy_for_start(result));
    }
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
  if (version >= 12040) bind(cu.GraphAddDependencies, "cuGraphAddDependencies", 12030);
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
