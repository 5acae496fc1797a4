// Runs nvcc, for CUDA C++ that has host code or needs the host's headers.
#pragma once

#include "compiler/nvrtc.h"

namespace keel::compiler {

// Compiles the device code of the source, with its macros, folders and kernels. `options` start
// with -arch. As with NVRTC, only a real architecture gives a cubin.
Compiled run_nvcc(const Compilation& compilation, const Strings& options);

}  // namespace keel::compiler
