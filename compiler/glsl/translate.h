// Translates OpenCL C to GLSL for Vulkan.
#pragma once

#include "compiler/routes.h"

namespace keel::compiler::glsl {

// Gives one shader for each of the kernels. What is outside the subset fails to compile, with its
// file, line and construct.
Strings translate(const Parsed& parsed);

}  // namespace keel::compiler::glsl
