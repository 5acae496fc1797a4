// Keeps the conversions of a compiled shader from being optimised away.
#pragma once

#include <string>

namespace keel::compile::glsl {

// Mesa takes (double)(float)x and (int)(float)i for x and i, unless a conversion is decorated with
// NoContraction. GLSL's `precise` gives that to arithmetic only, so this adds it to the SPIR-V.
std::string keep_conversions(std::string spirv);

}  // namespace keel::compile::glsl
