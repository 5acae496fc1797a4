// A layer for the OpenCL loader that lets one of Keel's calls through at a time. OpenCL allows
// calls from any thread, but Oclgrind has no locks. It also writes to a thread_local object in each
// call, so a call from an exit handler, when that object is gone, is made on a new thread.
#include "drivers/opencl/api.h"
// After the above, which picks the version.
#include <CL/cl_layer.h>

#include <algorithm>
#include <cstring>
#include <future>
#include <mutex>

namespace {

std::mutex mutex;  // Guards the vendor.
cl_icd_dispatch inner;
cl_icd_dispatch outer;

constinit thread_local bool thread_is_ending = false;

// It is made after Oclgrind's object, and so is destroyed before it.
struct EndOfThread {
  ~EndOfThread() { thread_is_ending = true; }
};

void watch_this_thread() { thread_local const EndOfThread kEnd; }

template <auto entry, typename Result, typename... Arguments>
void guard(Result (*&slot)(Arguments...)) {
  slot = [](Arguments... arguments) {
    const std::lock_guard lock(mutex);
    if (thread_is_ending) return std::async(std::launch::async, inner.*entry, arguments...).get();
    struct AfterCall {
      ~AfterCall() { watch_this_thread(); }
    } const after_call;
    return (inner.*entry)(arguments...);
  };
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming): the loader's names.
[[gnu::visibility("default")]] cl_int clGetLayerInfo(cl_layer_info param_name,
                                                     size_t param_value_size, void* param_value,
                                                     size_t* param_value_size_ret) {
  const cl_layer_api_version version = CL_LAYER_API_VERSION_100;
  if (param_name != CL_LAYER_API_VERSION || (param_value && param_value_size < sizeof(version)))
    return CL_INVALID_VALUE;
  if (param_value) std::memcpy(param_value, &version, sizeof(version));
  if (param_value_size_ret) *param_value_size_ret = sizeof(version);
  return CL_SUCCESS;
}

[[gnu::visibility("default")]] cl_int clInitLayer(cl_uint num_entries,
                                                  const cl_icd_dispatch* target_dispatch,
                                                  cl_uint* num_entries_ret,
                                                  const cl_icd_dispatch** layer_dispatch_ret) {
  *num_entries_ret = std::min<size_t>(num_entries, sizeof(inner) / sizeof(void*));
  std::memcpy(&inner, target_dispatch, *num_entries_ret * sizeof(void*));
  outer = inner;
#define KEEL_GUARD(name) guard<&cl_icd_dispatch::cl##name>(outer.cl##name);
  KEEL_OPENCL_FUNCTIONS(KEEL_GUARD)
  *layer_dispatch_ret = &outer;
  return CL_SUCCESS;
}
// NOLINTEND(readability-identifier-naming)
