#include "tests/support/cuda/stand_in.h"

#include <cudaTypedefs.h>
#include <sys/mman.h>
#include <sys/uio.h>
#include <unistd.h>

#include <array>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <set>
#include <thread>
#include <utility>
#include <vector>

#include "tests/support/cuda/stand_in_kernels.h"

using keel::stand_in::Step;

struct CUctx_st {
  CUdevice device = 0;
};
struct CUextMemory_st {
  int descriptor = -1;
};
struct CUstream_st {
  struct Capture {
    CUstreamCaptureMode mode;
    std::deque<Step> earlier_steps;  // These still run. Those in `steps` become the graph.
    std::thread::id thread = std::this_thread::get_id();
    bool spoiled = false;
  };

  CUcontext context = nullptr;
  std::deque<Step> steps;
  std::optional<Capture> capture;
};
struct CUevent_st {
  CUstream stream = nullptr;
  bool captured = false;
};
struct CUmod_st {
  std::string text;  // If it is PTX.
  std::deque<CUfunc_st> functions;
};
struct CUgraphNode_st {
  size_t index = 0;  // In its graph.
  Step step;
  CUfunction function = nullptr;
  bool starts_early = false;
  bool runs_after_next = false;  // Otherwise nodes run in the order in which they were added.
  std::shared_ptr<DeviceNode> on_device;
};
struct CUgraph_st {
  std::deque<CUgraphNode_st> nodes;
};
struct CUgraphExec_st : CUgraph_st {
  CUstream last_stream = nullptr;
  bool needs_upload = false;
};
struct CUlinkState_st {
  std::string output;
};

extern "C" [[gnu::visibility("default")]] keel::stand_in::State* keel_stand_in() {
  static auto* const kState = new keel::stand_in::State;
  return kState;
}

namespace keel::stand_in {
namespace {

State& state = *keel_stand_in();
std::array<CUctx_st, 2> primary_contexts = {{{0}, {1}}};
thread_local std::array<CUcontext, 16> contexts;  // A stack.
thread_local size_t depth = 0;
auto& mapped = *new std::map<CUdeviceptr, size_t>;       // The sizes of external memory.
auto& modules = *new std::deque<CUmod_st>;               // Also the unloaded ones.
auto& registered = *new std::map<uintptr_t, uintptr_t>;  // Ends, by start.
auto& pinned = *new std::map<uintptr_t, uintptr_t>;      // Likewise, of all that was allocated.
auto& mappings = *new std::set<std::pair<CUdeviceptr, size_t>>;  // Those of cuMemMap.
auto& streams = *new std::set<CUstream>;
thread_local CUstreamCaptureMode capture_mode = CU_STREAM_CAPTURE_MODE_GLOBAL;

[[noreturn]] void misuse(const std::string& what) {
  std::fprintf(stderr, "libcuda's stand-in is misused: %s\n", what.c_str());
  std::abort();
}

CUcontext current() { return contexts.at(depth - 1); }

template <typename T>
void create(T** out, const char* kind) {
  *out = new T;
  ++state.live[kind];
}

void destroy(auto* object, const char* kind) {
  delete object;
  --state.live[kind];
}

void* allocate(size_t size) {
  ++state.live["memory"];
  void* const memory = operator new(size, std::align_val_t{256});
  pinned[reinterpret_cast<uintptr_t>(memory)] = reinterpret_cast<uintptr_t>(memory) + size;
  return memory;
}

void release(void* memory) {
  --state.live["memory"];
  pinned.erase(reinterpret_cast<uintptr_t>(memory));
  operator delete(memory, std::align_val_t{256});
}

uint8_t* bytes_at(CUdeviceptr address, size_t size) {
  for (const auto& [start, end] : registered) {
    if (address < end && start < address + size && (address < start || end < address + size))
      throw CUDA_ERROR_INVALID_VALUE;  // It is only partly in this registration.
  }
  return reinterpret_cast<uint8_t*>(address);
}

// The start and the end of the registration that holds `address`.
std::optional<std::pair<uintptr_t, uintptr_t>> registration_at(uintptr_t address) {
  const auto after = registered.upper_bound(address);
  if (after == registered.begin() || std::prev(after)->second <= address) return std::nullopt;
  return *std::prev(after);
}

bool is_writable(void* memory) {
  const iovec byte{memory, 1};
  return process_vm_writev(getpid(), &byte, 1, &byte, 1, 0) == 1;
}

[[noreturn]] void spoil_capture(CUstream stream, CUresult result) {
  stream->capture->spoiled = true;
  throw result;
}

// A thread that is not in relaxed mode may make none of these calls during a capture of its own,
// nor, in global mode, during another thread's global one.
void check_captures(const std::string& call) {
  static const auto& unsafe = *new std::set<std::string>{
      "cuEventElapsedTime", "cuEventQuery",        "cuMemAlloc",         "cuMemAllocManaged",
      "cuMemFree",          "cuMemFreeHost",       "cuMemHostAlloc",     "cuMemHostRegister",
      "cuModuleUnload",     "cuMemHostUnregister", "cuModuleLoadDataEx", "cuStreamSynchronize"};
  if (capture_mode == CU_STREAM_CAPTURE_MODE_RELAXED || !unsafe.contains(call)) return;
  for (CUstream stream : streams) {
    const auto& capture = stream->capture;
    if (!capture || capture->mode == CU_STREAM_CAPTURE_MODE_RELAXED) continue;
    if (capture->thread == std::this_thread::get_id() ||
        (capture->mode == CU_STREAM_CAPTURE_MODE_GLOBAL && capture_mode == capture->mode))
      spoil_capture(stream, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
  }
}

CUresult end_capture(CUstream stream, CUgraph* out) {
  CUstream_st::Capture capture = *std::exchange(stream->capture, std::nullopt);
  const std::deque<Step> steps = std::exchange(stream->steps, std::move(capture.earlier_steps));
  *out = nullptr;
  if (capture.spoiled) return CUDA_ERROR_STREAM_CAPTURE_INVALIDATED;
  create(out, "graph");
  for (const Step& step : steps) (*out)->nodes.push_back({.step = step});
  return CUDA_SUCCESS;
}

void check_loaded(CUfunction function) {
  if (function && !function->is_loaded) misuse("a function is used after its unload");
}

Step launch(CUfunction function, void** arguments) {
  check_loaded(function);
  return call(*function, arguments);
}

Step copy(CUdeviceptr to, CUdeviceptr from, size_t size) {
  return [target = bytes_at(to, size), source = bytes_at(from, size), size] {
    std::memcpy(target, source, size);
  };
}

Step set(CUdeviceptr to, size_t pitch, uint32_t value, size_t size, size_t width, size_t height) {
  if (to % size != 0) misuse("a memset is misaligned");
  return [=, target = bytes_at(to, (height - 1) * pitch + width * size)] {
    for (size_t at = 0; at < width * height; ++at)
      std::memcpy(target + at / width * pitch + at % width * size, &value, size);
  };
}

Step copy(const CUDA_MEMCPY3D& box) {
  std::vector<Step> rows;
  for (size_t row = 0; row < box.Height * box.Depth; ++row) {
    const size_t y = row % box.Height;
    const size_t z = row / box.Height;
    rows.push_back(copy(box.dstDevice + (z * box.dstHeight + y) * box.dstPitch,
                        box.srcDevice + (z * box.srcHeight + y) * box.srcPitch, box.WidthInBytes));
  }
  return [rows] {
    for (const Step& row : rows) row();
  };
}

void run(CUstream stream) {
  std::deque<Step>& steps = stream->capture ? stream->capture->earlier_steps : stream->steps;
  for (; !steps.empty(); steps.pop_front()) steps.front()();
}

void add_node(CUgraphNode* node, CUgraph graph, Step step, CUfunction function = nullptr) {
  *node =
      &graph->nodes.emplace_back(CUgraphNode_st{graph->nodes.size(), std::move(step), function});
}

void check_early(const CUgraphNode_st& node) {
  if (node.starts_early && !node.function->waits)
    misuse("a kernel starts early, and does not wait");
}

void launch_graph(CUgraphExec executable, CUstream stream) {
  if (executable->needs_upload) misuse("a graph whose nodes the device changes was not uploaded");
  CUstream last = std::exchange(executable->last_stream, stream);
  state.ordered_launches += last != stream && streams.contains(last) && !last->steps.empty();
  bool goes_first = false;
  for (const CUgraphNode_st& node : executable->nodes) {
    const Step step = [step = node.step, on_device = node.on_device] {
      if (!on_device || on_device->is_enabled) step();
    };
    stream->steps.insert(stream->steps.end() - goes_first, step);
    goes_first = node.runs_after_next;
  }
}

// As CUlaunchAttributeValue holds it. Older headers lack this, and the data of an edge.
struct DeviceUpdatable {
  int on;
  DeviceNode* handle;
};
constexpr int kDeviceUpdatable = 13;
using PFN_cuGraphAddDependencies_v0 = CUresult (*)(CUgraph, const CUgraphNode*, const CUgraphNode*,
                                                   const uint8_t* edge, size_t);

int attribute(CUdevice_attribute which) {
  if (which == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) return 9;
  if (which == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR ||
      which == CU_DEVICE_ATTRIBUTE_INTEGRATED)
    return 0;
  return 1024;
}

// Counts the call, and says whether it is the one to fail.
bool enter(const std::string& name) {
  ++state.calls[name];
  const auto has = [&](const char* part) { return name.find(part) != std::string::npos; };
  if (has("Ctx") || has("Error") || has("Thread")) return false;
  if (depth == 0 && !has("PointerGetAttributes") && !has("Device") && !has("Init") &&
      !has("Version") && !has("Granularity"))
    misuse(name + " has no context");
  if (name != state.failing_name || state.failing_call == 0) return false;
  if (--state.failing_call > 0) return false;
  state.failed = name;
  return true;
}

template <typename Body, typename... Arguments>
void* wrap(const char* name, CUresult (*)(Arguments...), Body) {
  static const char* const kName = name;  // One for each body, since each has its own type.
  return reinterpret_cast<void*>(+[](Arguments... arguments) {
    std::unique_lock lock(state.mutex);
    if (state.interruption && state.interrupted_name == kName) {
      const auto interruption = std::exchange(state.interruption, nullptr);
      lock.unlock();
      interruption();
      lock.lock();
    }
    if (enter(kName)) return state.failure;
    try {
      check_captures(kName);
      if constexpr (std::is_void_v<decltype(Body()(arguments...))>) {
        Body()(arguments...);
        return CUDA_SUCCESS;
      } else {
        return Body()(arguments...);
      }
    } catch (const CUresult refusal) {
      return refusal;
    }
  });
}

#define CALL(name, version, ...) \
  {"cu" #name, wrap("cu" #name, PFN_cu##name##_v##version{}, __VA_ARGS__)}

std::map<std::string, void*> functions() {
  return {
      CALL(Init, 2000, [](auto) {}),
      CALL(DriverGetVersion, 2020, [](int* version) { *version = 12040; }),
      CALL(GetErrorName, 6000, [](auto, const char** text) { *text = "CUDA_ERROR_INJECTED"; }),
      CALL(GetErrorString, 6000, [](auto, const char** text) { *text = "injected"; }),
      CALL(DeviceGetCount, 2000, [](int* count) { *count = 2; }),
      CALL(DeviceGet, 2000, [](int* device, int ordinal) { *device = ordinal; }),
      CALL(DeviceGetName, 2000,
           [](char* name, int size, auto) { std::strncpy(name, "Stand-in", size); }),
      CALL(DeviceGetUuid, 11040, [](auto...) {}),
      CALL(DeviceGetAttribute, 2000,
           [](int* value, auto which, auto) { *value = attribute(which); }),
      CALL(DeviceTotalMem, 3020, [](size_t* size, auto) { *size = 1 << 30; }),
      CALL(DevicePrimaryCtxRetain, 7000,
           [](CUcontext* context, int device) { *context = &primary_contexts.at(device); }),
      CALL(DeviceCanAccessPeer, 4000,
           [](int* can, int device, int peer) { *can = device != peer; }),
      CALL(CtxCreate, 3020,
           [](CUcontext* out, auto, int device) {
             *out = contexts.at(depth++) = new CUctx_st{device};
           }),
      CALL(CtxPushCurrent, 4000, [](CUcontext context) { contexts.at(depth++) = context; }),
      CALL(CtxPopCurrent, 4000, [](CUcontext* popped) { *popped = contexts.at(--depth); }),
      CALL(CtxGetDevice, 2000, [](int* device) { *device = current()->device; }),
      CALL(CtxEnablePeerAccess, 4000, [](auto...) {}),
      CALL(CtxGetStreamPriorityRange, 5050, [](auto...) {}),

      CALL(MemAlloc, 3020,
           [](CUdeviceptr* out, size_t size) {
             *out = reinterpret_cast<CUdeviceptr>(allocate(size));
           }),
      CALL(MemAllocManaged, 6000,
           [](CUdeviceptr* out, size_t size, auto) {
             *out = reinterpret_cast<CUdeviceptr>(allocate(size));
           }),
      CALL(MemGetInfo, 3020, [](size_t* free, size_t* total) { *free = *total = 1 << 30; }),
      CALL(PointerGetAttribute, 4000,
           [](void* out, auto which, CUdeviceptr address) {
             const auto [start, end] = registration_at(address).value_or(std::pair(0, 0));
             *static_cast<uint64_t*>(out) = which == CU_POINTER_ATTRIBUTE_RANGE_START_ADDR ? start
                                            : which == CU_POINTER_ATTRIBUTE_RANGE_SIZE ? end - start
                                                                                       : address;
           }),
      CALL(PointerGetAttributes, 7000,
           [](auto, auto, void** out, CUdeviceptr address) {
             const auto after = pinned.upper_bound(address);
             const bool is_pinned = after != pinned.begin() && address < std::prev(after)->second;
             *static_cast<unsigned*>(*out) =
                 is_pinned || registration_at(address) ? CU_MEMORYTYPE_HOST : 0;
           }),
      CALL(MemHostAlloc, 2020, [](void** out, size_t size, auto) { *out = allocate(size); }),
      CALL(MemFree, 3020,
           [](CUdeviceptr memory) {
             const auto external = mapped.extract(memory);
             if (!external) return release(reinterpret_cast<void*>(memory));
             munmap(reinterpret_cast<void*>(memory), external.mapped());
           }),
      CALL(MemFreeAsync, 11020,
           [](CUdeviceptr memory, CUstream) { release(reinterpret_cast<void*>(memory)); }),
      CALL(MemFreeHost, 2000, [](void* memory) { release(memory); }),
      CALL(MemHostGetDevicePointer, 3020,
           [](CUdeviceptr* out, void* byte, auto) {
             *out = reinterpret_cast<CUdeviceptr>(byte);
             return registration_at(*out) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
           }),
      CALL(MemHostRegister, 6050,
           [](void* memory, size_t size, auto) {
             const auto start = reinterpret_cast<uintptr_t>(memory);
             for (const auto& [first, end] : registered) {
               if (start < end && first < start + size)
                 return CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED;
             }
             if (!is_writable(memory)) return CUDA_ERROR_INVALID_VALUE;
             registered[start] = start + size;
             ++state.live["registration"];
             return CUDA_SUCCESS;
           }),
      CALL(MemHostUnregister, 4000,
           [](void* memory) {
             state.live["registration"] -= registered.erase(reinterpret_cast<uintptr_t>(memory));
           }),

      // Exportable memory is a file, and its handle a descriptor.
      CALL(MemGetAllocationGranularity, 10020, [](size_t* size, auto...) { *size = 1 << 16; }),
      CALL(MemCreate, 10020,
           [](auto* out, size_t size, auto...) {
             *out = memfd_create("stand-in", MFD_CLOEXEC);
             return ftruncate(*out, size) == 0 ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
           }),
      CALL(MemExportToShareableHandle, 10020,
           [](void* out, auto handle, auto...) { *static_cast<int*>(out) = dup(handle); }),
      CALL(MemImportFromShareableHandle, 10020,
           [](auto* out, void* file, auto) { *out = dup(reinterpret_cast<intptr_t>(file)); }),
      CALL(MemRelease, 10020, [](auto handle) { close(handle); }),
      CALL(MemAddressReserve, 10020,
           [](CUdeviceptr* out, size_t size, auto...) {
             *out = reinterpret_cast<CUdeviceptr>(
                 mmap(nullptr, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
             return *out == UINT64_MAX ? CUDA_ERROR_OUT_OF_MEMORY : CUDA_SUCCESS;
           }),
      CALL(MemMap, 10020,
           [](auto at, size_t size, auto, auto handle, auto) {
             if (!mappings.emplace(at, size).second) misuse("an address is mapped twice");
             ++state.live["mapping"];
             mmap(bytes_at(at, size), size, PROT_NONE, MAP_SHARED | MAP_FIXED, handle, 0);
           }),
      CALL(MemSetAccess, 10020,
           [](auto at, size_t size, auto...) {
             mprotect(bytes_at(at, size), size, PROT_READ | PROT_WRITE);
           }),
      CALL(MemUnmap, 10020,
           [](auto at, size_t size) {
             if (mappings.erase({at, size}) == 0) misuse("only a whole mapping can be unmapped");
             --state.live["mapping"];
             mmap(bytes_at(at, size), size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1,
                  0);
           }),
      CALL(MemAddressFree, 10020, [](auto at, size_t size) { munmap(bytes_at(at, size), size); }),

      CALL(ImportExternalMemory, 10000,
           [](CUexternalMemory* out, auto* desc) {
             create(out, "external memory");
             (*out)->descriptor = desc->handle.fd;
           }),
      CALL(ExternalMemoryGetMappedBuffer, 10000,
           [](CUdeviceptr* out, CUexternalMemory memory, auto* range) {
             *out = reinterpret_cast<CUdeviceptr>(mmap(nullptr, range->size, PROT_READ | PROT_WRITE,
                                                       MAP_SHARED, memory->descriptor, 0));
             mapped[*out] = range->size;
           }),
      CALL(DestroyExternalMemory, 10000,
           [](CUexternalMemory memory) {
             close(memory->descriptor);
             destroy(memory, "external memory");
           }),

      CALL(LinkCreate, 6050, [](auto, auto, auto, CUlinkState* out) { create(out, "linker"); }),
      CALL(LinkAddData, 6050,
           [](CUlinkState linker, auto, void* code, size_t size, auto...) {
             linker->output.append(static_cast<char*>(code), size);
           }),
      CALL(LinkComplete, 5050,
           [](CUlinkState linker, void** code, size_t* size) {
             *code = linker->output.data();
             *size = linker->output.size();
           }),
      CALL(LinkDestroy, 5050, [](CUlinkState linker) { destroy(linker, "linker"); }),
      CALL(OccupancyMaxActiveBlocksPerMultiprocessor, 6050,
           [](int* blocks, auto...) { *blocks = 1; }),
      CALL(ModuleLoadDataEx, 2010,
           [](CUmodule* out, const void* code, auto...) {
             *out = &modules.emplace_back(CUmod_st{static_cast<const char*>(code)});
             ++state.live["module"];
           }),
      CALL(ModuleUnload, 2000,
           [](CUmodule module) {
             for (CUfunc_st& function : module->functions) function.is_loaded = false;
             module->text = {};
             --state.live["module"];
           }),
      CALL(ModuleGetFunction, 2000,
           [](CUfunction* out, CUmodule module, const char* name) {
             const std::string_view text = module->text;
             const size_t start =
                 std::min(text.find(std::string(".entry ") + name + '('), text.size());
             const std::string_view entry =
                 text.substr(start, text.find(".entry", start + 1) - start);
             const auto has = [&](const char* part) { return entry.find(part) != entry.npos; };
             *out = &module->functions.emplace_back(
                 CUfunc_st{name, has("keel$prologue"), has("griddepcontrol.wait")});
           }),
      CALL(ModuleGetGlobal, 3020,
           [](CUdeviceptr* out, size_t* size, auto...) {
             alignas(256) static std::array<uint32_t, 4> table = {3, 1, 4, 1};
             *out = reinterpret_cast<CUdeviceptr>(table.data());
             *size = sizeof(table);
           }),
      CALL(FuncGetAttribute, 2020,
           [](int* value, auto which, auto) {
             *value = which == CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK ? 1024 : 0;
           }),
      CALL(FuncSetAttribute, 9000, [](auto...) {}),

      CALL(StreamCreateWithPriority, 5050,
           [](CUstream* out, auto...) {
             create(out, "stream");
             (*out)->context = current();
             streams.insert(*out);
           }),
      CALL(StreamDestroy, 4000,
           [](CUstream stream) {
             streams.erase(stream);
             destroy(stream, "stream");
           }),
      CALL(ThreadExchangeStreamCaptureMode, 10010,
           [](CUstreamCaptureMode* mode) { std::swap(*mode, capture_mode); }),
      CALL(StreamBeginCapture, 10010,
           [](CUstream stream, auto mode) {
             stream->capture = {mode, std::exchange(stream->steps, {})};
           }),
      CALL(StreamEndCapture, 10000,
           [](CUstream stream, CUgraph* out) { return end_capture(stream, out); }),
      CALL(StreamIsCapturing, 10000,
           [](CUstream stream, CUstreamCaptureStatus* status) {
             *status = !stream->capture           ? CU_STREAM_CAPTURE_STATUS_NONE
                       : stream->capture->spoiled ? CU_STREAM_CAPTURE_STATUS_INVALIDATED
                                                  : CU_STREAM_CAPTURE_STATUS_ACTIVE;
           }),
      CALL(StreamGetCtx, 9020,
           [](CUstream stream, CUcontext* context) { *context = stream->context; }),
      CALL(StreamSynchronize, 2000,
           [](CUstream stream) {
             if (stream->capture) spoil_capture(stream, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
             run(stream);
           }),
      CALL(StreamWaitEvent, 3020, [](auto, CUevent event, auto) { run(event->stream); }),
      CALL(StreamWriteValue32, 11070,
           [](CUstream stream, auto to, auto value, auto) {
             stream->steps.push_back(set(to, 0, value, 4, 1, 1));
           }),
      CALL(EventCreate, 2000, [](CUevent* out, auto) { create(out, "event"); }),
      CALL(EventDestroy, 4000, [](CUevent event) { destroy(event, "event"); }),
      CALL(EventRecord, 2000,
           [](CUevent event, CUstream stream) { *event = {stream, stream->capture.has_value()}; }),
      CALL(EventQuery, 2000,
           [](CUevent event) {
             if (event->captured && event->stream->capture)
               spoil_capture(event->stream, CUDA_ERROR_CAPTURED_EVENT);
             if (state.paused) return CUDA_ERROR_NOT_READY;
             run(event->stream);
             return CUDA_SUCCESS;
           }),
      CALL(EventElapsedTime, 2000, [](float* milliseconds, auto...) { *milliseconds = 1; }),

      CALL(LaunchKernelEx, 11060,
           [](const CUlaunchConfig* config, CUfunction function, void** arguments, auto) {
             config->hStream->steps.push_back(launch(function, arguments));
           }),
      CALL(MemcpyAsync, 4000,
           [](auto to, auto from, size_t size, CUstream stream) {
             stream->steps.push_back(copy(to, from, size));
           }),
      CALL(MemsetD8Async, 3020,
           [](auto to, auto value, size_t count, CUstream stream) {
             stream->steps.push_back(set(to, 0, value, 1, count, 1));
           }),
      CALL(Memcpy3DAsync, 3020,
           [](auto* box, CUstream stream) { stream->steps.push_back(copy(*box)); }),
      CALL(MemsetD16Async, 3020,
           [](auto to, auto value, size_t count, CUstream stream) {
             stream->steps.push_back(set(to, 0, value, 2, count, 1));
           }),
      CALL(MemsetD32Async, 3020,
           [](auto to, auto value, size_t count, CUstream stream) {
             stream->steps.push_back(set(to, 0, value, 4, count, 1));
           }),
      CALL(MemsetD2D32Async, 3020,
           [](auto to, auto pitch, auto value, auto width, auto height, CUstream stream) {
             stream->steps.push_back(set(to, pitch, value, 4, width, height));
           }),

      CALL(GraphCreate, 10000, [](CUgraph* out, auto) { create(out, "graph"); }),
      CALL(GraphDestroy, 10000, [](CUgraph graph) { destroy(graph, "graph"); }),
      CALL(GraphAddKernelNode, 12000,
           [](auto* node, auto graph, auto, auto, auto* kernel) {
             add_node(node, graph, launch(kernel->func, kernel->kernelParams), kernel->func);
           }),
      CALL(GraphKernelNodeSetAttribute, 11000,
           [](CUgraphNode node, int which, auto) {
             if (which == kDeviceUpdatable) node->on_device = std::make_shared<DeviceNode>();
           }),
      CALL(GraphKernelNodeGetAttribute, 11000,
           [](CUgraphNode node, auto, void* value) {
             *static_cast<DeviceUpdatable*>(value) = {1, node->on_device.get()};
           }),
      CALL(GraphAddDependencies, 0,
           [](auto, auto* from, auto* to, const uint8_t* edge, auto) {
             (*to)->starts_early = edge[2] != 0;
             (*to)->runs_after_next = (*from)->index > (*to)->index;
             check_early(**to);
           }),
      CALL(GraphAddEmptyNode, 10000,
           [](auto* node, auto graph, auto...) { add_node(node, graph, [] {}); }),
      CALL(GraphAddMemcpyNode, 10000,
           [](auto* node, auto graph, auto, auto, auto* box, auto) {
             add_node(node, graph, copy(*box));
           }),
      CALL(GraphAddMemsetNode, 10000,
           [](auto* node, auto graph, auto, auto, auto* rows, auto) {
             add_node(node, graph,
                      set(rows->dst, rows->pitch, rows->value, rows->elementSize, rows->width,
                          rows->height));
           }),
      CALL(GraphInstantiateWithFlags, 11040,
           [](CUgraphExec* out, CUgraph graph, auto) {
             create(out, "executable");
             static_cast<CUgraph_st&>(**out) = *graph;
             for (const CUgraphNode_st& node : graph->nodes)
               (*out)->needs_upload |= !!node.on_device;
           }),
      CALL(GraphExecDestroy, 10000,
           [](CUgraphExec executable) { destroy(executable, "executable"); }),
      CALL(GraphExecKernelNodeSetParams, 12000,
           [](CUgraphExec executable, CUgraphNode node, auto* kernel) {
             CUgraphNode_st& own = executable->nodes[node->index];
             check_loaded(std::exchange(own.function, kernel->func));
             check_early(own);
             own.step = launch(kernel->func, kernel->kernelParams);
             executable->needs_upload |= !!own.on_device;
           }),
      CALL(GraphUpload, 11010,
           [](CUgraphExec executable, auto) { executable->needs_upload = false; }),
      CALL(GraphLaunch, 10000,
           [](CUgraphExec executable, CUstream stream) { launch_graph(executable, stream); }),
  };
}

}  // namespace
}  // namespace keel::stand_in

extern "C" [[gnu::visibility("default")]] CUresult cuGetProcAddress(
    const char* name, void** function, int, cuuint64_t, CUdriverProcAddressQueryResult*) {
  static const auto kFunctions = keel::stand_in::functions();
  const char* lacking = std::getenv("KEEL_STAND_IN_LACKS");
  if (lacking && std::string_view(name).starts_with(lacking)) return CUDA_ERROR_NOT_FOUND;
  const auto found = kFunctions.find(name);
  *function = found != kFunctions.end()
                  ? found->second
                  : reinterpret_cast<void*>(+[] { return CUDA_ERROR_NOT_SUPPORTED; });
  return CUDA_SUCCESS;
}

// For tests that play another library, which finds these by their symbols.
#define EXPORT(symbol, name, parameters, ...)                            \
  extern "C" [[gnu::visibility("default")]] CUresult symbol parameters { \
    void* function = nullptr;                                            \
    cuGetProcAddress(name, &function, 0, 0, nullptr);                    \
    return reinterpret_cast<decltype(&(symbol))>(function)(__VA_ARGS__); \
  }

EXPORT(cuCtxCreate_v2, "cuCtxCreate", (CUcontext * out, unsigned flags, CUdevice device), out,
       flags, device)
EXPORT(cuCtxPushCurrent_v2, "cuCtxPushCurrent", (CUcontext context), context)
EXPORT(cuCtxPopCurrent_v2, "cuCtxPopCurrent", (CUcontext * popped), popped)
EXPORT(cuEventCreate, "cuEventCreate", (CUevent * out, unsigned flags), out, flags)
