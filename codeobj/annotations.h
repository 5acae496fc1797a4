// PTX and OpenCL C tell little of a kernel's parameters, so `keel compile` starts such an image
// with comments that tell the rest:
//
//   // keel.opencl-c OPTION...                            only in OpenCL C
//   // keel.kernel saxpy x:buffer:8:0 a:value:4:0 ...     name, kind, size, pointee's alignment
//
// A zero is a number that is not known.
#pragma once

#include "codeobj/codeobj.h"

namespace keel::codeobj {

inline constexpr std::string_view kOpenclMagic = "// keel.opencl-c ";

// In SPIR-V, these start the names of push constants, which could otherwise be GLSL's keywords.
inline constexpr std::string_view kArgumentPrefix = "keel_argument_";
inline constexpr std::string_view kLocalArgumentPrefix = "keel_local_argument_";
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

}  // namespace keel::codeobj
