// Reads kernels' signatures from the DWARF in PTX that NVRTC compiled with -G.
//
// NVRTC has no call that describes a kernel, and its PTX and cubins keep neither the names of
// parameters nor what they point to. Its debug information has both, with macros, typedefs and
// templates already resolved, so Keel never has to parse C++.
#pragma once

#include "compiler/routes.h"

namespace keel::compiler {

// Throws a base::Failure for DWARF that it cannot read.
Signatures read_debug_signatures(std::string_view ptx);

}  // namespace keel::compiler
