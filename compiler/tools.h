// Finds the optional compilers without starting them, and runs them.
#pragma once

#include "compiler/files.h"
#include "compiler/scratch.h"
#include "compiler/source.h"

namespace keel::compiler {

struct Tool {
  explicit operator bool() const { return !path.empty(); }
  // The path. Fails as unavailable, saying what to install.
  const std::string& require() const;

  std::string path;
  std::string absence;  // The message for when there is no path.
};

// Each takes its variable, such as KEEL_CLANG, if that is set. "none" hides the tool.
Tool find_clang(bool for_amd);
// Whether it came with ROCm, whose device library is then the one that fits it.
bool is_rocms(const Tool& clang);
Tool find_glslang();
Tool find_nvrtc();
Tool find_nvcc();
// The maths of OpenCL C, as bitcode for this clang: libclc's file, or the folder of AMD's library.
Tool find_libclc(const Tool& clang, std::string_view file);
Tool find_rocm_library(const Tool& clang);

// The folders that a CUDA toolkit may be in.
Strings cuda_roots();

// Runs a compiler that writes the file `output`, with no shell, and gives that file. Adds what it
// printed to `log`. With no `output`, gives its standard output. The file `input`, if any, is its
// standard input.
std::string run(const Strings& command, const Scratch& scratch, const std::string& output,
                std::string& log, const std::string& input = "");

}  // namespace keel::compiler
