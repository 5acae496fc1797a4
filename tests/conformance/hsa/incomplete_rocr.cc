// A ROCr that lacks the function that MISSING_FUNCTION names. It is loaded in ROCr's place, and
// every other function is found in the ROCr that it depends on.
#include <dlfcn.h>

#include <cstdlib>
#include <cstring>

namespace {

void* unless_missing(const char* name) {
  const char* missing = std::getenv("MISSING_FUNCTION");
  if (missing && std::strcmp(name, missing) == 0) return nullptr;
  return dlsym(dlopen("libhsa-runtime64.so.1", RTLD_LAZY | RTLD_NOLOAD), name);
}

}  // namespace

// For an indirect function, dlsym gives what the resolver returns, which may be null.
#define MAY_BE_MISSING(name)                                                                       \
  extern "C" auto resolve_##name() { return reinterpret_cast<void (*)()>(unless_missing(#name)); } \
  extern "C" [[gnu::visibility("default"), gnu::ifunc("resolve_" #name)]] void name();

MAY_BE_MISSING(hsa_amd_memory_unlock)
MAY_BE_MISSING(hsa_amd_profiling_set_profiler_enabled)
MAY_BE_MISSING(hsa_amd_queue_set_priority)
MAY_BE_MISSING(hsa_amd_svm_attributes_set)
MAY_BE_MISSING(hsa_amd_vmem_unmap)
