// Translates OpenCL C to GLSL for Vulkan.
//
// Vulkan takes only shader SPIR-V, which has no general pointers. So clang dumps its syntax tree as
// JSON (tree.h), Program resolves the types (program.h), Translator walks each kernel
// (translator.h), and Shader writes GLSL (shader.h) for glslang to compile.
#pragma once

#include "compiler/routes.h"

namespace keel::compiler::glsl {

// Gives one shader for each of the kernels. What is outside the subset fails to compile, with its
// file, line and construct.
Strings translate(const Parsed& parsed);

}  // namespace keel::compiler::glsl
