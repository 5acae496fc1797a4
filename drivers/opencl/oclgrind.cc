#include "drivers/opencl/oclgrind.h"

#include <future>
#include <mutex>

namespace keel::opencl {
namespace {

std::mutex oclgrind_mutex;  // Held during each of its calls.
const void* oclgrind_vendor = nullptr;
Api unguarded{};

// The handle that tells which vendor a call goes to.
const void* subject_of(const void* handle, auto...) { return handle; }
const void* subject_of(cl_uint /*platform_count*/, auto...) { return nullptr; }
const void* subject_of(const cl_context_properties*, cl_uint, const cl_device_id* ids, auto...) {
  return *ids;
}

template <auto function, typename Result, typename... Arguments>
void guard_function(Result (*&slot)(Arguments...)) {
  if (!slot) return;
  slot = [](Arguments... arguments) {
    const auto call = unguarded.*function;
    if (vendor_of(subject_of(arguments...)) != oclgrind_vendor) return call(arguments...);
    const std::lock_guard lock(oclgrind_mutex);
    return std::async(std::launch::async | std::launch::deferred, call, arguments...).get();
  };
}

}  // namespace

void guard_oclgrind(cl_platform_id platform) {
  load_api();  // Anew, so that no function is guarded twice.
  oclgrind_vendor = vendor_of(platform);
  unguarded = cl;
#define KEEL_GUARD(name) guard_function<&Api::name>(cl.name);
  KEEL_OPENCL_FUNCTIONS(KEEL_GUARD)
  KEEL_OPENCL_NEWER_FUNCTIONS(KEEL_GUARD)
#undef KEEL_GUARD
}

}  // namespace keel::opencl
