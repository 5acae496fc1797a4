// Reads and adjusts the textual LLVM IR that clang makes of OpenCL C, with its values' names kept.
#pragma once

#include "compiler/routes.h"

namespace keel::compiler {

// Needs -cl-kernel-arg-info.
Signatures read_signatures(std::string_view ir);

// For IR from any language, which tells only names, and whether a value is a float or an integer.
// Functions that are no kernels are listed too.
Signatures read_plain_signatures(std::string_view ir);

// The functions that are called but not defined, by their names in the source.
Strings undefined_functions(std::string_view ir);

// CUDA passes neither constant nor local pointers. The first become global ones, and the second
// offsets into the dynamic shared memory.
std::string adapt_to_cuda(std::string ir);

}  // namespace keel::compiler
