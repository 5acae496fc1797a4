// Finds a module's kernel by name, and instantiates a template that is asked for as in
// scale<float>.
//
// A module that was loaded from CUDA C++ keeps its source. A template that it does not hold yet is
// compiled into a module of its own, which the first one keeps.
#pragma once

#include "runtime/code/kernel.h"

namespace keel::runtime {

// Blocks. Null stands for the module's only kernel.
Ref<Kernel> load_kernel(Module& module, const char* name);

}  // namespace keel::runtime
