#include "base/failure.h"
#include "runtime/compile/routes.h"

namespace keel::compile {

Product opencl_with_nvrtc(const Job& job) { base::fail(KEEL_ERROR_UNAVAILABLE, job.clang.absence); }
Product opencl_with_glslang(const Job&) {
  base::fail(KEEL_ERROR_UNSUPPORTED, "Vulkan takes GLSL and SPIR-V");
}

}  // namespace keel::compile
