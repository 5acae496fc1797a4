// What a C++ kernel's symbol tells: its name, and the types for code objects whose format has none.
//
// A hostile symbol can keep the demangler busy for very long. So this is only for code that is
// about to be run, and is no part of the readers of untrusted files.
#pragma once

#include "codeobj/codeobj.h"

namespace keel::runtime {

// Fills in the types and pointees that `kernel` lacks. An extern "C" name tells nothing.
void add_types_from_mangled_name(codeobj::Kernel& kernel);

// Such as "ns::scale<float>(float*, float)". A symbol that is not mangled stays as it is.
std::string cpp_name(const std::string& symbol);

// Spaces do not matter, nor do the suffixes of numbers and the `int` of `unsigned int`.
bool is_same_name(std::string_view first, std::string_view second);

// Whether `name` is the same as the symbol's C++ name, with or without the parameters.
bool has_cpp_name(const std::string& symbol, std::string_view name);

}  // namespace keel::runtime
