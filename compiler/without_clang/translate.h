// Makes CUDA C++ of OpenCL C, for hosts that have NVRTC and no clang.
//
// The two languages look alike, and differ in many small ways. So the translator is a compiler's
// front end: it parses the preprocessed source, finds the type of every expression, chooses among
// overloads, and writes plain C++ in which each conversion is explicit and each name is its own.
// That C++ needs only support.cuh. What the translator does not understand, it refuses.
#pragma once

#include "compiler/routes.h"
#include "compiler/without_clang/preprocessor.h"

namespace keel::compiler::without_clang {

// It stands before the names of kernels and variables, to keep them apart from CUDA's own, and must
// be removed from the PTX.
inline constexpr View kExportPrefix = "keel_export_";

struct Settings {
  bool prefers_float = false;  // -cl-single-precision-constant
  bool contracts = true;       // Unless a pragma says otherwise.
};

struct Translation {
  std::string code;
  Signatures kernels;
};

// It takes up to a few megabytes of stack.
Translation translate(const Preprocessed& program, const Settings& settings);

}  // namespace keel::compiler::without_clang
