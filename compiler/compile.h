// Compiles a source for targets, into a bundle of code objects. It runs clang, glslang or NVRTC as
// each target needs, and keeps the results in a cache on disk.
#pragma once

#include "codeobj/codeobj.h"
#include "compiler/source.h"
#include "compiler/target.h"

namespace keel::compiler {

struct Bundle {
  std::string bytes;
  std::string log;  // The compilers' warnings.
};

// Refuses compiled code, and text whose language cannot be told. `path` and `options` may be null.
Source read_source(codeobj::Bytes bytes, const char* path, const char* options);

// Blocks. With no targets, it takes the usual ones for the source's language.
Bundle compile_bundle(const Source& source, const Strings& target_names);

// Blocks. Gives a bundle that is about to be loaded. For OpenCL, it starts no compiler.
std::string compile_for_loading(const Source& source, const Target& target);

}  // namespace keel::compiler
