// LLVM IR as clang prints it, split into its functions, and the changes that make a GPU's code of
// it. No change looks into a string or a name, so what the source calls its own things has no
// effect.
#pragma once

#include <map>
#include <set>

#include "compiler/library.h"
#include "compiler/routes.h"

namespace keel::compiler {

class LlvmModule {
 public:
  explicit LlvmModule(std::string_view ir);

  // What the module defines, and the functions that it only declares, without their mangling.
  Names names() const;

  // Tells which functions are the source's. Their calls of built-ins go to Keel's library where
  // that has them, and the functions that no kernel can reach are dropped.
  void link_to_library(const Names& source);
  // The declared functions that are still called. Not for intrinsics.
  Strings undefined() const;
  // Whether a function can reach kServicesFunction.
  bool needs_services(const std::string& function) const;

  // OpenCL C may call a kernel, and a GPU cannot. So such a kernel's body becomes a function, as
  // clang itself arranges from version 21 on. This comes before the changes to parameters below.
  void make_kernels_callable();
  // Gives the kernels that need it the parameter for services, and adds it to their signatures.
  void pass_services(Signatures& kernels);
  // CUDA has no constant pointers among a kernel's arguments, and no local ones. So constant memory
  // becomes global memory, and a local parameter an offset into the launch's shared memory.
  void adapt_to_cuda();
  void adapt_to_amd(std::string_view code_object_version);
  // The part of that which IR from any compiler needs, since it would else give wrong results.
  void safeguard_for_amd();

  std::string text() const;

 private:
  struct Function {
    std::vector<std::string> lines;  // One for a declaration.
    bool is_from_source = false;
  };

  std::set<std::string> reachable_from(Strings roots) const;
  void check_unbounded_stacks();
  void always_inline(std::string& definition);
  void move_body(const std::string& kernel, const std::string& body);
  void change_parameters(const std::string& kernel, const Strings& list,
                         const std::string& prologue);

  std::vector<std::string> other_lines_;  // Types and variables, and then attributes and metadata.
  size_t functions_start_ = 0;            // Among those.
  std::vector<std::string> order_;        // Of the functions.
  std::map<std::string, Function> functions_;
};

}  // namespace keel::compiler
