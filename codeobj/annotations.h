// Most formats tell little of a kernel's parameters, so Keel's compiler adds comments that tell the
// rest. They start an image of PTX or OpenCL C, and follow the end of an ELF file, where loaders do
// not look:
//
//   // keel.opencl-c OPTION...                                   only in OpenCL C
//   // keel.kernel saxpy x:buffer:8:0:unknown:float32 a:value:4:0:float:unknown ...
//
// A parameter's fields are its name, kind, size, pointee's alignment, type and pointee's type, and
// then "address" for `takes_address_value`. A zero is a number that is not known. Further fields
// are for later versions, and are ignored.
#pragma once

#include "codeobj/codeobj.h"

namespace keel::codeobj {

inline constexpr std::string_view kOpenclMagic = "// keel.opencl-c ";

// Defined, it leaves out the built-ins that Keel's compiler has put before OpenCL C for a vendor.
inline constexpr std::string_view kNoLibraryMacro = "keel_without_library";

// Every shader that was made from OpenCL C has this constant.
inline constexpr std::string_view kLocalWordsConstant = "keel_local_words";

struct Annotations {
  std::string_view options;  // For the OpenCL compiler.
  std::vector<Kernel> kernels;
  std::string_view rest;  // The text after the comments.

  // Adds to `kernel` what is told of it here, unless that contradicts it.
  void apply(Kernel& kernel) const;
};

Annotations read_annotations(Bytes image);
std::string write_annotations(std::span<const Kernel> kernels);

// A cubin tells only its parameters' sizes. This adds what the PTX of the same code tells.
void add_types_from_ptx(Contents& cubin, Bytes ptx);

// In SPIR-V, a push constant's name tells what its type cannot: "keel_local_argument_tile",
// "keel_float_argument_a", and for a pointer "keel_float32_argument_x". It is then no keyword of
// GLSL either.
std::string push_constant_name(const Parameter& parameter);
void restore_from_push_constant_name(Parameter& parameter);

}  // namespace keel::codeobj
