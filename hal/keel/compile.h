// Compiles source ahead of time, for any number of targets and with no device. keel_module_load
// takes source too, and compiles it for its one device.
//
//   Language     Known by                     Targets                        Needs
//   OpenCL C     .cl, or `kernel`             sm_*, gfx*, vulkan, opencl     clang; see below
//   CUDA C++     .cu, or `__global__`         sm_*                           NVRTC or nvcc
//   GLSL         .comp, .glsl, or #version    vulkan                         glslang
//   LLVM IR      .ll, .bc, or its content     sm_*, gfx*                     clang
//
// OpenCL C also needs glslang for vulkan, and takes NVRTC for sm_* where there is no clang. A tool
// that is missing gives KEEL_ERROR_UNAVAILABLE. Results are cached on disk.
#ifndef KEEL_COMPILE_H_
#define KEEL_COMPILE_H_

#include "keel/status.h"

typedef struct keel_bundle_t keel_bundle_t;

// Gives the source by `path`, or by `bytes` and `size`, which the caller may free on return.
typedef struct keel_compile_desc_t {
  uint32_t struct_size;
  uint32_t flags;  // None yet.
  const char* path;
  const void* bytes;
  uint64_t size;
  // Split at spaces outside quotes. -D, -U and -I work for every compiler, and `-x cl`, `-x cuda`,
  // `-x glsl` or `-x ir` names the language. `--kernel scale<float>` instantiates a template of
  // CUDA C++, and GLSL takes the options of glslc. The rest go to the compiler as they are.
  const char* options;
  const char* const* targets;  // Such as "sm_90", "gfx90a", "vulkan" and "opencl".
  uint32_t target_count;       // Zero: every usual target of the language.
  uint32_t reserved;
} keel_compile_desc_t;

// Blocks. Compiles for each target. If the source is at fault, answers KEEL_ERROR_COMPILE_FAILED
// with the compiler's log.
KEEL_API keel_status_t keel_compile(const keel_compile_desc_t* desc, keel_bundle_t** out);
KEEL_API void keel_bundle_retain(keel_bundle_t* bundle);
KEEL_API void keel_bundle_release(keel_bundle_t* bundle);

// The pointers live as long as the handle.
typedef struct keel_bundle_info_t {
  uint32_t struct_size;
  uint32_t reserved;
  const void* bytes;  // A clang offload bundle, which keel_module_load takes with no compiler.
  uint64_t size;
  const char* log;  // The compilers' warnings, or "".
} keel_bundle_info_t;

// Gives the bundle's bytes, to store or to load.
KEEL_API keel_status_t keel_bundle_info(keel_bundle_t* bundle, keel_bundle_info_t* info);

#endif  // KEEL_COMPILE_H_
