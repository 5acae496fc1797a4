// What loading a module needs of compiling.
#pragma once

#include "runtime/compile/source.h"

namespace keel::compile {

// Blocks. Gives a bundle with the code for one device, and for OpenCL starts no compiler.
std::string compile_for_device(const Source& source, const std::string& target);

}  // namespace keel::compile
