// PTX and OpenCL C tell little of a kernel's parameters, so `keel compile` starts such an image
// with comments that tell the rest:
//
//   // keel.opencl-c OPTION...                                   only in OpenCL C
//   // keel.kernel saxpy x:buffer:8:0:unknown a:value:4:0:float ...
//
// A parameter's fields are its name, kind, size, pointee's alignment and type. A zero is a number
// that is not known. Further fields are for later versions, and are ignored.
#pragma once

#include "codeobj/codeobj.h"

namespace keel::codeobj {

inline constexpr std::string_view kOpenclMagic = "// keel.opencl-c ";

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
std::string write_annotation(const Kernel& kernel);

// In SPIR-V, a push constant's name tells what its type cannot: "keel_local_argument_tile",
// "keel_float_argument_a". It is then no keyword of GLSL either.
std::string push_constant_name(const Parameter& parameter);
void restore_from_push_constant_name(Parameter& parameter);

}  // namespace keel::codeobj
