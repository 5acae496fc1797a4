// The types of parameters, from the names that formats and compilers give them.
#pragma once

#include <optional>
#include <string_view>

#include "keel/signature.h"

namespace keel::codeobj {

// These take the name of a type of OpenCL C, such as "uint", "float4" or "float4*". A typedef's
// name tells nothing.
keel_value_type_t opencl_value_type(std::string_view name);
std::optional<uint32_t> opencl_value_size(std::string_view name);
keel_scalar_type_t opencl_pointee(std::string_view name);

// Of a number of CUDA C++ or HIP, such as "unsigned int" or "__half", or of a vector, such as
// "float4".
keel_scalar_type_t cpp_scalar_type(std::string_view name);

// The words that `keel compile` stores, such as "signed". A word of a later version is unknown.
std::string_view value_type_word(keel_value_type_t type);
keel_value_type_t value_type_of_word(std::string_view word);

}  // namespace keel::codeobj
