#include <array>

#include "drivers/cuda/api.h"
#include "tests/support/interposer/wrap.h"

namespace keel::interposer {
namespace {

struct Cuda {
  using Status = CUresult;
  static constexpr Status kOutOfMemory = CUDA_ERROR_OUT_OF_MEMORY;
  static constexpr auto kInfallible =
      std::to_array<std::string_view>({"cuCtxPushCurrent", "cuGetError", "cuThreadExchange"});
  static constexpr auto kDestroyers = std::to_array<Lifetime>({
      {"cuCtxPushCurrent", "cuCtxPopCurrent"},
      {"cuDevicePrimaryCtxRetain", "cuDevicePrimaryCtxRelease"},
      {"cuEventCreate", "cuEventDestroy"},
      {"cuExternalMemoryGetMappedBuffer", "cuMemFree"},
      {"cuGraphCreate", "cuGraphDestroy"},
      {"cuGraphInstantiateWithFlags", "cuGraphExecDestroy"},
      {"cuImportExternalMemory", "cuDestroyExternalMemory"},
      {"cuLinkCreate", "cuLinkDestroy"},
      {"cuMemAddressReserve", "cuMemAddressFree"},
      {"cuMemAlloc", "cuMemFree"},
      {"", "cuMemFreeAsync"},
      {"cuMemAllocManaged", "cuMemFree"},
      {"cuMemCreate", "cuMemRelease"},
      {"cuMemHostAlloc", "cuMemFreeHost"},
      {"cuMemHostRegister", "cuMemHostUnregister"},
      {"cuMemImportFromShareableHandle", "cuMemRelease"},
      {"cuMemMap", "cuMemUnmap"},
      {"cuModuleLoadDataEx", "cuModuleUnload"},
      {"cuStreamCreateWithPriority", "cuStreamDestroy"},
  });
};

void* wrap_finder(void* address) {
  static PFN_cuGetProcAddress_v12000 find = nullptr;
  find = reinterpret_cast<decltype(find)>(address);
  const decltype(find) outer = [](const char* name, void** function, auto... details) {
    const CUresult result = find(name, function, details...);
    *function = interpose(name, *function);
    return result;
  };
  return reinterpret_cast<void*>(outer);
}

[[gnu::constructor]] void wrap_all() {
#define KEEL_EACH(name, version) KEEL_WRAP(Cuda, "cu" #name, PFN_cu##name##_v##version)
  KEEL_CUDA_FUNCTIONS(KEEL_EACH)
  add_wrapper("cuGetProcAddress_v2", wrap_finder);
}

}  // namespace
}  // namespace keel::interposer
