// The OpenCL ICD loader, opened at run time.
#pragma once

#define CL_TARGET_OPENCL_VERSION 300
#define CL_USE_DEPRECATED_OPENCL_1_2_APIS
#include <CL/cl.h>
#include <CL/cl_ext.h>

#include <algorithm>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/failure.h"

namespace keel::opencl {

#define KEEL_OPENCL_FUNCTIONS(X) \
  X(BuildProgram)                \
  X(CreateBuffer)                \
  X(CreateCommandQueue)          \
  X(CreateContext)               \
  X(CreateKernel)                \
  X(CreateProgramWithBinary)     \
  X(CreateProgramWithSource)     \
  X(CreateSubBuffer)             \
  X(EnqueueBarrierWithWaitList)  \
  X(EnqueueCopyBuffer)           \
  X(EnqueueCopyBufferRect)       \
  X(EnqueueFillBuffer)           \
  X(EnqueueMapBuffer)            \
  X(EnqueueMarkerWithWaitList)   \
  X(EnqueueMigrateMemObjects)    \
  X(EnqueueNDRangeKernel)        \
  X(EnqueueReadBuffer)           \
  X(EnqueueReadBufferRect)       \
  X(EnqueueUnmapMemObject)       \
  X(EnqueueWriteBuffer)          \
  X(EnqueueWriteBufferRect)      \
  X(Finish)                      \
  X(Flush)                       \
  X(GetCommandQueueInfo)         \
  X(GetContextInfo)              \
  X(GetDeviceIDs)                \
  X(GetDeviceInfo)               \
  X(GetEventInfo)                \
  X(GetEventProfilingInfo)       \
  X(GetKernelArgInfo)            \
  X(GetKernelInfo)               \
  X(GetKernelWorkGroupInfo)      \
  X(GetMemObjectInfo)            \
  X(GetPlatformIDs)              \
  X(GetPlatformInfo)             \
  X(GetProgramBuildInfo)         \
  X(GetProgramInfo)              \
  X(ReleaseCommandQueue)         \
  X(ReleaseContext)              \
  X(ReleaseEvent)                \
  X(ReleaseKernel)               \
  X(ReleaseMemObject)            \
  X(ReleaseProgram)              \
  X(RetainCommandQueue)          \
  X(RetainContext)               \
  X(RetainMemObject)             \
  X(SetKernelArg)

// Those of OpenCL 2.0 and 2.1 are null where the loader is older.
#define KEEL_OPENCL_NEWER_FUNCTIONS(X) \
  X(CreateProgramWithIL)               \
  X(EnqueueSVMMemFill)                 \
  X(EnqueueSVMMemcpy)                  \
  X(GetKernelSubGroupInfo)             \
  X(SVMAlloc)                          \
  X(SVMFree)                           \
  X(SetKernelArgSVMPointer)            \
  X(SetKernelExecInfo)

struct Api {
// NOLINTNEXTLINE(bugprone-macro-parentheses): it is a declaration.
#define KEEL_DECLARE(name) decltype(&cl##name) name;
  KEEL_OPENCL_FUNCTIONS(KEEL_DECLARE)
  KEEL_OPENCL_NEWER_FUNCTIONS(KEEL_DECLARE)
#undef KEEL_DECLARE
};

// Filled by load_api, and constant once the devices have been discovered.
extern Api cl;

// Fails as unavailable.
void load_api();

// With cl_khr_icd, every handle starts with the address of its vendor's table of functions.
inline const void* vendor_of(const void* handle) {
  return handle ? *static_cast<const void* const*>(handle) : nullptr;
}

// "CL_OUT_OF_RESOURCES (-5)".
std::string describe(cl_int error);

[[noreturn]] void fail_with(cl_int error, std::string_view action, std::string_view log = {});

// `action` completes "cannot ...".
inline void check(cl_int error, std::string_view action) {
  if (error != CL_SUCCESS) [[unlikely]]
    fail_with(error, action);
}

template <auto release>
struct Releaser {
  void operator()(auto* handle) const { (cl.*release)(handle); }
};

using Buffer = std::unique_ptr<_cl_mem, Releaser<&Api::ReleaseMemObject>>;
using CommandQueue = std::unique_ptr<_cl_command_queue, Releaser<&Api::ReleaseCommandQueue>>;
using Context = std::unique_ptr<_cl_context, Releaser<&Api::ReleaseContext>>;
using Event = std::unique_ptr<_cl_event, Releaser<&Api::ReleaseEvent>>;
using KernelHandle = std::unique_ptr<_cl_kernel, Releaser<&Api::ReleaseKernel>>;
using Program = std::unique_ptr<_cl_program, Releaser<&Api::ReleaseProgram>>;

// Calls a function whose last parameter takes the error, and owns the result.
template <typename Owner>
Owner make(std::string_view action, auto create, auto... arguments) {
  cl_int error = CL_SUCCESS;
  Owner made(create(arguments..., &error));
  check(error, action);
  return made;
}

// Whether a query was answered. Lack of memory must not pass for something that the vendor lacks.
inline bool answered(cl_int error) {
  if (error == CL_OUT_OF_HOST_MEMORY || error == CL_OUT_OF_RESOURCES)
    fail_with(error, "query OpenCL");
  return error == CL_SUCCESS;
}

// These three call one of the clGet...Info functions. What it does not know is zero or empty.
// NOLINTBEGIN(bugprone-sizeof-expression): some answers are handles.
template <typename T>
T query(auto function, auto... subject) {
  T value{};
  return answered(function(subject..., sizeof(T), &value, nullptr)) ? value : T{};
}

template <typename T>
std::vector<T> query_list(auto function, auto... subject) {
  size_t size = 0;
  if (!answered(function(subject..., 0, nullptr, &size)) || size == 0) return {};
  std::vector<T> items(size / sizeof(T));
  if (!answered(function(subject..., items.size() * sizeof(T), items.data(), nullptr))) return {};
  return items;
}
// NOLINTEND(bugprone-sizeof-expression)

std::string query_text(auto function, auto... subject) {
  const std::vector<char> text = query_list<char>(function, subject...);
  return {text.begin(), std::ranges::find(text, '\0')};
}

}  // namespace keel::opencl
