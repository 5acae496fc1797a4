// Keel's own built-ins for OpenCL C, which are written once, in OpenCL C, in compiler/library/. A
// route puts the part that a source needs in front of it.
//
// The files are made of paragraphs. Each starts with one or more lines that tell when it is needed:
//
//   //: ROUTE... [if MACRO]: NAME...
//   //: NAME...
//
// A route is cuda, amd, vulkan, nvrtc, opencl or all. "own" is any but opencl, where the vendor
// compiles. "half" is any route if the source computes with half, and "opencl_half" is opencl if it
// does. In a name, # stands for a vector's width, and * for any width or none and the suffixes of
// convert_.
//
// A paragraph is taken if the source, or a paragraph that is taken, has one of its names, even in a
// comment. One that has a $ is taken once for each such name, with these replaced:
//
//   $NAME      convert_int4_sat_rtz      $TYPE  int, the second word without the width
//   $N         4, or nothing             $FIRST convert
//   $LANES     4, or 1                   $LAST  rtz, the last word other than "explicit"
//   $ROUNDING  _rtz, or _rte
#pragma once

#include <set>

#include "codeobj/codeobj.h"
#include "compiler/source.h"
#include "compiler/target.h"

namespace keel::compiler {

// Where Keel runs clang, a built-in of the library has this before its name.
inline constexpr std::string_view kBuiltinPrefix = "keel_builtin_";
// A kernel that can reach this function needs the parameter below it.
inline constexpr std::string_view kServicesFunction = "keel_services_of_launch";
inline constexpr std::string_view kServicesParameter = "keel_services_v2";
// Among the used names, it tells that the source computes with half.
inline constexpr std::string_view kHalfExtension = "cl_khr_fp16";

// Clang would warn of a pragma that enables an extension which only the library has.
inline constexpr std::string_view kAllowAnyExtension =
    "#pragma clang diagnostic ignored \"-Wignored-pragmas\"\n";

struct Names {
  std::set<std::string, std::less<>> used;
  std::set<std::string, std::less<>> defined;  // As functions, which the library must leave alone.
};

// For a route that has no parser: the identifiers of a text that are outside comments and strings.
Names scan_names(std::string_view text);

// Empty if the source needs nothing. `without_clang` chooses the route through NVRTC.
std::string library_for(const Names& names, const Target& target, bool without_clang = false);

// Adds the parameter for services, unless the kernel has it.
void add_services_parameter(codeobj::Kernel& kernel);

inline bool is_image_function(std::string_view name) {
  return name.starts_with("read_image") || name.starts_with("write_image") ||
         name.starts_with("get_image_") || name == "__translate_sampler_initializer";
}

// As __OPENCL_C_VERSION__ has it, by the option -cl-std.
int opencl_c_version(const Source& source);

// The extensions and features that a target other than opencl has. Each is a macro with the
// value 1.
Strings opencl_features(const Target& target, int version);

}  // namespace keel::compiler
