// The functions of AMD's HIP runtime that the benchmarks and tests call. They are declared here, so
// that building needs no HIP. Each gives 0 for success, and its handles are pointers.
#pragma once

#include <cstddef>
#include <optional>
#include <stdexcept>

#include "base/settings.h"
#include "base/shared_library.h"
#include "base/text.h"

namespace keel::bench {

#define KEEL_HIP_FUNCTIONS(X)                                                              \
  X(DeviceGetByPCIBusId, int* device, const char* id)                                      \
  X(DeviceGetDefaultMemPool, void** pool, int device)                                      \
  X(EventCreateWithFlags, void** event, unsigned flags)                                    \
  X(EventDestroy, void* event)                                                             \
  X(EventRecord, void* event, void* stream)                                                \
  X(Free, void* memory)                                                                    \
  X(FreeAsync, void* memory, void* stream)                                                 \
  X(GraphDestroy, void* graph)                                                             \
  X(GraphExecDestroy, void* executable)                                                    \
  X(GraphInstantiateWithFlags, void** executable, void* graph, unsigned long long flags)   \
  X(GraphLaunch, void* executable, void* stream)                                           \
  X(HostFree, void* memory)                                                                \
  X(HostMalloc, void** memory, size_t size, unsigned flags)                                \
  X(Malloc, void** memory, size_t size)                                                    \
  X(MallocAsync, void** memory, size_t size, void* stream)                                 \
  X(MemPoolSetAttribute, void* pool, int attribute, void* value)                           \
  X(MemPoolTrimTo, void* pool, size_t size)                                                \
  X(MemcpyAsync, void* target, const void* source, size_t size, int kind, void* stream)    \
  X(MemsetD32Async, void* target, int value, size_t count, void* stream)                   \
  X(ModuleGetFunction, void** function, void* module, const char* name)                    \
  X(ModuleLaunchKernel, void* function, unsigned grid_x, unsigned grid_y, unsigned grid_z, \
    unsigned size_x, unsigned size_y, unsigned size_z, unsigned local_bytes, void* stream, \
    void** arguments, void** extra)                                                        \
  X(ModuleLoadData, void** module, const void* image)                                      \
  X(ModuleUnload, void* module)                                                            \
  X(SetDevice, int device)                                                                 \
  X(StreamBeginCapture, void* stream, int mode)                                            \
  X(StreamCreateWithFlags, void** stream, unsigned flags)                                  \
  X(StreamDestroy, void* stream)                                                           \
  X(StreamEndCapture, void* stream, void** graph)                                          \
  X(StreamSynchronize, void* stream)                                                       \
  X(StreamWaitEvent, void* stream, void* event, unsigned flags)

struct Hip {
  static constexpr int kToDevice = 1;
  static constexpr int kToHost = 2;
  static constexpr int kEitherWay = 4;
  static constexpr unsigned kNonBlockingStream = 1;
  static constexpr unsigned kEventWithoutTime = 2;
  static constexpr int kReleaseThreshold = 4;

  // Empty if HIP is not installed.
  static std::optional<Hip> find() {
    const char* root = base::text_setting("ROCM_PATH");
    for (const std::string& folder :
         {std::string(), base::concat(root ? root : "/opt/rocm", "/lib/")}) {
      for (const int version : {7, 6, 5}) {
        try {
          return Hip(base::SharedLibrary(base::concat(folder, "libamdhip64.so.", version), ""));
        } catch (const base::Failure&) {
          continue;
        }
      }
    }
    return std::nullopt;
  }

  explicit Hip(const base::SharedLibrary& opened) : library(opened) {
#define KEEL_HIP_BIND(name, ...) library.bind(name, "hip" #name);
    KEEL_HIP_FUNCTIONS(KEEL_HIP_BIND)
#undef KEEL_HIP_BIND
    library.bind(GetErrorString, "hipGetErrorString");
  }

  void check(int status) const {
    if (status != 0) throw std::runtime_error(base::concat("HIP failed: ", GetErrorString(status)));
  }

  base::SharedLibrary library;
#define KEEL_HIP_DECLARE(name, ...) \
  int (*name)(__VA_ARGS__) = nullptr;  // NOLINT(bugprone-macro-parentheses)
  KEEL_HIP_FUNCTIONS(KEEL_HIP_DECLARE)
#undef KEEL_HIP_DECLARE
  const char* (*GetErrorString)(int status) = nullptr;
};

}  // namespace keel::bench
