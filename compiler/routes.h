// A route is one way from a source to the images for a target, such as OpenCL C through clang.
#pragma once

#include "codeobj/codeobj.h"
#include "compiler/target.h"
#include "compiler/tools.h"

namespace keel::compiler {

struct Entry {
  std::string id;  // In the bundle.
  std::string bytes;
};

struct Product {
  std::vector<Entry> entries;
  std::string log;
  // The files that the compiler says it read, spelled as it found them. Those in a Scratch folder
  // may be listed, and are ignored. A product with no list is not cached.
  std::optional<Strings> files_read;
  // Folders of headers that come with the compiler. The cache does not look into those for uses of
  // __has_include.
  Strings system_folders;
};

struct Compilation {
  const Source& source;
  const Target& target;
  Tool clang;
  Tool library;  // Of OpenCL C's maths.
  Tool glslang;
  Tool nvrtc;
  Tool nvcc;
};

using Signatures = std::vector<codeobj::Kernel>;

Product opencl_with_clang(const Compilation& compilation);  // To sm_* or gfx*.
Product ir_with_clang(const Compilation& compilation);      // Likewise.
Product opencl_for_vendor(const Compilation& compilation);
Product opencl_with_nvrtc(const Compilation& compilation);
Product cuda_with_toolkit(const Compilation& compilation);
Product opencl_with_glslang(const Compilation& compilation);
Product glsl_with_glslang(const Compilation& compilation);

// What clang makes of OpenCL C for Vulkan.
struct Parsed {
  Signatures kernels;
  std::string preprocessed;
  std::string syntax_tree;  // As JSON, with offsets into `preprocessed`.
  std::optional<Strings> files_read;
};
Parsed parse_with_clang(const Compilation& compilation, std::string& log);

// `kernel` tells apart the images of a target that needs one for each.
std::string entry_id(const Target& target, std::string_view kernel = "");

// A clang offload bundle.
std::string write_bundle(const std::vector<Entry>& entries);

// Adds the kernels' signatures and required workgroup sizes.
std::string annotate_ptx(std::string ptx, const Signatures& kernels);

}  // namespace keel::compiler
