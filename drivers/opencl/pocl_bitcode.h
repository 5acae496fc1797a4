// A program as PoCL holds it between its two steps of compiling. See pocl.h.
#pragma once

#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "drivers/support/llvm.h"

namespace keel::opencl {

// What PoCL does not tell of a kernel, or tells wrongly.
struct PoclKernel {
  std::string name;          // As the user knows it.
  std::string name_in_pocl;  // Which differs if PoCL cannot take that.
  uint64_t local_bytes = 0;
  uint64_t added_local_bytes = 0;  // By Keel. They fit the room that PoCL leaves for alignment.
  uint64_t private_bytes = 0;      // Of one work-item.
};

class PoclBitcode {
 public:
  PoclBitcode(const driver::llvm_api::Api& llvm, const std::string& bytes,
              const std::vector<std::string>& kernels);

  bool has_barriers() const { return !reaching_barriers().empty(); }

  // Makes the program safe to run, and gives its bitcode, or nothing if it was safe as it was:
  //  - an integer division by zero, or of the least number by -1, gives a value and does not trap;
  //  - barriers get a shape that PoCL compiles rightly (pocl_barriers.h);
  //  - a kernel whose name cannot be part of a file's name gets another.
  // With `optimise`, it also lets PoCL optimise a program that was built with -cl-opt-disable.
  // Without `reshape`, barriers stay as they are.
  std::string mend(bool optimise, bool reshape);

  std::vector<PoclKernel> kernels() const;

 private:
  using Value = driver::llvm_api::Value;
  using StackSizes = std::map<Value, std::optional<uint64_t>>;  // Empty while it is being found.

  std::set<Value> reaching_barriers() const;
  bool guard_divisions();
  bool reshape_barriers();
  bool shorten_names();
  void allow_optimising();
  bool try_passes(const char* passes);
  void run_passes(const char* passes);
  std::string write() const;

  std::vector<Value> local_variables(Value kernel) const;
  uint64_t size_of(driver::llvm_api::Type type) const;
  uint64_t stack_bytes(Value function, StackSizes& known) const;

  unsigned attribute_kind(std::string_view name) const;
  void remove_attribute(Value function, std::string_view name);
  // The name that the user knows, which only a mended program has.
  std::optional<std::string> original_name(Value kernel) const;

  const driver::llvm_api::Api& llvm_;
  // The context owns the module.
  const std::unique_ptr<driver::llvm_api::OpaqueContext, void (*)(driver::llvm_api::Context)>
      context_;
  const std::unique_ptr<driver::llvm_api::OpaqueBuilder, void (*)(driver::llvm_api::Builder)>
      builder_;
  driver::llvm_api::Module module_ = nullptr;
  std::vector<Value> kernels_;
};

}  // namespace keel::opencl
