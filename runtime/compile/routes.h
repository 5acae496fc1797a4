// The ways from a source to the images for one target.
#pragma once

#include "codeobj/codeobj.h"
#include "runtime/compile/tools.h"

namespace keel::compile {

struct Entry {
  std::string id;  // In the bundle.
  std::string bytes;
};

struct Product {
  std::vector<Entry> entries;
  std::string log;
};

struct Job {
  const Source& source;
  std::string target;
  Tool clang;
  Tool library;  // Of OpenCL C's maths.
  Tool glslang;
  Tool nvrtc;
};

using Signatures = std::vector<codeobj::Kernel>;

Product opencl_with_clang(const Job& job);  // To sm_* or gfx*.
Product ir_with_clang(const Job& job);      // Likewise.
Product opencl_for_vendor(const Job& job);
Product opencl_with_nvrtc(const Job& job);
Product cuda_with_nvrtc(const Job& job);
Product opencl_with_glslang(const Job& job);
Product glsl_with_glslang(const Job& job);

// What clang makes of OpenCL C for Vulkan.
struct Parsed {
  Signatures kernels;
  std::string preprocessed;
  std::string syntax_tree;  // As JSON, with offsets into `preprocessed`.
};
Parsed parse_with_clang(const Job& job, std::string& log);

// `kernel` tells apart the images of a target that needs one for each.
std::string entry_id(std::string_view target, std::string_view kernel = "");

// A clang offload bundle.
std::string write_bundle(const std::vector<Entry>& entries);

// Adds the kernels' signatures and required workgroup sizes.
std::string annotate_ptx(std::string ptx, const Signatures& kernels);

}  // namespace keel::compile
