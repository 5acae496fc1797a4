// Makes CUDA C++ of OpenCL C, for hosts that have NVRTC and no clang. The two are close enough that
// a header, opencl.cuh, and a few rewritten tokens do. Every line keeps its number.
#pragma once

#include <string>
#include <string_view>

namespace keel::compile {

std::string to_cuda_dialect(std::string_view opencl);

// Turns the marks that the kernels left in their PTX into annotations.
std::string annotate_marked_ptx(const std::string& ptx);

}  // namespace keel::compile
