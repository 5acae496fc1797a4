// The CUDA driver API, opened at run time.
#pragma once

#include <cudaTypedefs.h>

#include <array>
#include <memory>
#include <string_view>

#include "base/failure.h"

namespace keel::cuda {

// Each function with the version of its signature. All are in CUDA 12.0.
#define KEEL_CUDA_FUNCTIONS(X)                       \
  X(CtxEnablePeerAccess, 4000)                       \
  X(CtxGetDevice, 2000)                              \
  X(CtxGetStreamPriorityRange, 5050)                 \
  X(CtxPopCurrent, 4000)                             \
  X(CtxPushCurrent, 4000)                            \
  X(DestroyExternalMemory, 10000)                    \
  X(DeviceCanAccessPeer, 4000)                       \
  X(DeviceGet, 2000)                                 \
  X(DeviceGetAttribute, 2000)                        \
  X(DeviceGetCount, 2000)                            \
  X(DeviceGetName, 2000)                             \
  X(DeviceGetUuid, 11040)                            \
  X(DevicePrimaryCtxRetain, 7000)                    \
  X(DeviceTotalMem, 3020)                            \
  X(DriverGetVersion, 2020)                          \
  X(EventCreate, 2000)                               \
  X(EventDestroy, 4000)                              \
  X(EventElapsedTime, 2000)                          \
  X(EventQuery, 2000)                                \
  X(EventRecord, 2000)                               \
  X(ExternalMemoryGetMappedBuffer, 10000)            \
  X(FuncGetAttribute, 2020)                          \
  X(FuncSetAttribute, 9000)                          \
  X(GetErrorName, 6000)                              \
  X(GetErrorString, 6000)                            \
  X(GraphAddEmptyNode, 10000)                        \
  X(GraphAddKernelNode, 12000)                       \
  X(GraphAddMemcpyNode, 10000)                       \
  X(GraphAddMemsetNode, 10000)                       \
  X(GraphCreate, 10000)                              \
  X(GraphDestroy, 10000)                             \
  X(GraphExecDestroy, 10000)                         \
  X(GraphExecKernelNodeSetParams, 12000)             \
  X(GraphInstantiateWithFlags, 11040)                \
  X(GraphKernelNodeGetAttribute, 11000)              \
  X(GraphKernelNodeSetAttribute, 11000)              \
  X(GraphLaunch, 10000)                              \
  X(GraphUpload, 11010)                              \
  X(ImportExternalMemory, 10000)                     \
  X(Init, 2000)                                      \
  X(LaunchKernel, 4000)                              \
  X(LaunchKernelEx, 11060)                           \
  X(LinkAddData, 6050)                               \
  X(LinkAddFile, 6050)                               \
  X(LinkComplete, 5050)                              \
  X(LinkCreate, 6050)                                \
  X(LinkDestroy, 5050)                               \
  X(MemAddressFree, 10020)                           \
  X(MemAddressReserve, 10020)                        \
  X(MemAlloc, 3020)                                  \
  X(MemAllocManaged, 6000)                           \
  X(MemCreate, 10020)                                \
  X(MemExportToShareableHandle, 10020)               \
  X(MemFree, 3020)                                   \
  X(MemFreeAsync, 11020)                             \
  X(MemFreeHost, 2000)                               \
  X(MemGetAllocationGranularity, 10020)              \
  X(MemGetInfo, 3020)                                \
  X(MemHostAlloc, 2020)                              \
  X(MemHostGetDevicePointer, 3020)                   \
  X(MemHostRegister, 6050)                           \
  X(MemHostUnregister, 4000)                         \
  X(MemImportFromShareableHandle, 10020)             \
  X(MemMap, 10020)                                   \
  X(MemRelease, 10020)                               \
  X(MemSetAccess, 10020)                             \
  X(MemUnmap, 10020)                                 \
  X(Memcpy3DAsync, 3020)                             \
  X(MemcpyAsync, 4000)                               \
  X(MemsetD16Async, 3020)                            \
  X(MemsetD2D32Async, 3020)                          \
  X(MemsetD32Async, 3020)                            \
  X(MemsetD8Async, 3020)                             \
  X(ModuleGetFunction, 2000)                         \
  X(ModuleGetGlobal, 3020)                           \
  X(ModuleLoadDataEx, 2010)                          \
  X(ModuleUnload, 2000)                              \
  X(OccupancyMaxActiveBlocksPerMultiprocessor, 6050) \
  X(PointerGetAttribute, 4000)                       \
  X(PointerGetAttributes, 7000)                      \
  X(StreamCreateWithPriority, 5050)                  \
  X(StreamDestroy, 4000)                             \
  X(StreamGetCtx, 9020)                              \
  X(StreamIsCapturing, 10000)                        \
  X(StreamSynchronize, 2000)                         \
  X(StreamWaitEvent, 3020)                           \
  X(StreamWriteValue32, 11070)                       \
  X(ThreadExchangeStreamCaptureMode, 10010)

// CUgraphEdgeData, which is newer than the oldest headers that Keel builds with.
struct EdgeData {
  uint8_t from_port = 0;
  uint8_t to_port = 0;
  uint8_t type = 0;
  std::array<uint8_t, 5> reserved{};
};
using AddDependencies = CUresult (*)(CUgraph, const CUgraphNode* from, const CUgraphNode* to,
                                     const EdgeData*, size_t count);

struct Api {
#define KEEL_DECLARE(name, version) PFN_cu##name##_v##version name;
  KEEL_CUDA_FUNCTIONS(KEEL_DECLARE)
#undef KEEL_DECLARE
  // Null before CUDA 12.4. Early launch and indirect grids need that version.
  AddDependencies GraphAddDependencies;
  // Those that need a function which this libcuda lacks. Such a function answers "not supported".
  uint64_t missing_features;
};

// Filled once by load_api, and constant from then on.
extern Api cu;

// Opens libcuda and initialises it. Fails as unavailable.
void load_api();

[[noreturn]] void fail_with(CUresult result, std::string_view action, std::string_view log = {});

// `action` completes "cannot ...".
inline void check(CUresult result, std::string_view action) {
  if (result != CUDA_SUCCESS) [[unlikely]]
    fail_with(result, action);
}

// For a call whose refusal is an answer. Lack of memory and a lost device are not, and are thrown.
bool accepted(CUresult result, std::string_view action);

// While any thread captures a stream into a graph, CUDA by default refuses polls, allocations and
// unloads on every thread, and the first such call spoils the capture. Keel's calls have nothing to
// do with the capture, so this lifts that rule for the calling thread, and then restores it.
class OutsideCaptures {
 public:
  OutsideCaptures() { cu.ThreadExchangeStreamCaptureMode(&mode_); }
  OutsideCaptures(const OutsideCaptures&) = delete;
  ~OutsideCaptures() { cu.ThreadExchangeStreamCaptureMode(&mode_); }

 private:
  CUstreamCaptureMode mode_ = CU_STREAM_CAPTURE_MODE_RELAXED;
};

// Makes a context current for a while, and then restores the caller's. Every call that needs a
// context is made under one of these.
class Current {
 public:
  explicit Current(CUcontext context) : pushed_(cu.CtxPushCurrent(context) == CUDA_SUCCESS) {}
  Current(const Current&) = delete;
  ~Current() {
    CUcontext popped = nullptr;
    if (pushed_) cu.CtxPopCurrent(&popped);
  }

 private:
  const OutsideCaptures outside_captures_;
  const bool pushed_;  // If not, the calls that follow report why.
};

template <auto destroy>
struct Destroyer {
  void operator()(auto* handle) const { (cu.*destroy)(handle); }
};

using Event = std::unique_ptr<CUevent_st, Destroyer<&Api::EventDestroy>>;
using Stream = std::unique_ptr<CUstream_st, Destroyer<&Api::StreamDestroy>>;
using GraphHandle = std::unique_ptr<CUgraph_st, Destroyer<&Api::GraphDestroy>>;
using Executable = std::unique_ptr<CUgraphExec_st, Destroyer<&Api::GraphExecDestroy>>;
using Linker = std::unique_ptr<CUlinkState_st, Destroyer<&Api::LinkDestroy>>;

// Calls `create(&handle)` and owns the result.
template <typename Owner>
Owner make(std::string_view action, auto create) {
  typename Owner::pointer handle = nullptr;
  check(create(&handle), action);
  return Owner(handle);
}

}  // namespace keel::cuda
