// Makes CUDA C++ of OpenCL C, for hosts that have NVRTC and no clang. The two are close enough that
// a header, opencl.cuh, and a few rewritten tokens do. Every line keeps its number.
#pragma once

#include <string>
#include <string_view>

#include "compiler/routes.h"

namespace keel::compiler {

std::string to_cuda_dialect(std::string_view opencl);

// Annotates PTX with the signatures that the compiler told, and with the marks that the kernels
// left in it. Those have what C++ cannot say: which parameters are local, and the workgroup size.
std::string annotate_marked_ptx(const std::string& ptx, Signatures compiled);

}  // namespace keel::compiler
