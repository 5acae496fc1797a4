// The types that a C++ kernel's symbol tells, for code objects whose format does not.
//
// A hostile symbol can keep the demangler busy for very long. So this is only for code that is
// about to be run, and is no part of the readers of untrusted files.
#pragma once

#include "codeobj/codeobj.h"

namespace keel::runtime {

// Fills in the types and pointees that `kernel` lacks. An extern "C" name tells nothing.
void add_types_from_mangled_name(codeobj::Kernel& kernel);

}  // namespace keel::runtime
