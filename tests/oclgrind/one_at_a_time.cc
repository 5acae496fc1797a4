// A layer for the OpenCL loader that lets one call through at a time, since Oclgrind has no locks.
// Keel orders its own calls, but not those that the tests make beside it.
#include "drivers/opencl/api.h"
// After the above, which picks the version.
#include <CL/cl_layer.h>

#include <algorithm>
#include <cstring>
#include <mutex>

namespace {

std::mutex mutex;  // Guards the vendor.
cl_icd_dispatch inner;
cl_icd_dispatch outer;

template <auto entry, typename Result, typename... Arguments>
void guard(Result (*&slot)(Arguments...)) {
  slot = [](Arguments... arguments) {
    const std::lock_guard lock(mutex);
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
