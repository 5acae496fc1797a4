// Reads kernels' signatures from LLVM IR, as clang prints it with its values' names kept.
#pragma once

#include "compiler/routes.h"

namespace keel::compiler {

// Needs -cl-kernel-arg-info.
Signatures read_signatures(std::string_view ir);

// For IR from any language, which tells only names, and whether a value is a float or an integer.
// Functions that are no kernels are listed too.
Signatures read_plain_signatures(std::string_view ir);

}  // namespace keel::compiler
