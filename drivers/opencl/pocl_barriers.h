// Gives a kernel's barriers the one shape that PoCL always compiles rightly.
//
// PoCL runs a workgroup on one thread, by putting a loop over the work-items round the code between
// two barriers. To find that code it assumes that work-items take the same branches, also some
// that they need not. So a kernel with barriers becomes one loop with one
// barrier, in which each work-item runs by itself up to its next barrier:
//
//   step = 1;
//   do {
//     switch (step) {
//       case 1: ...the kernel's start...  step = 2; break;  // In place of a barrier.
//       case 2: ...what follows that...   step = 0; break;  // In place of a return.
//     }
//     barrier();
//   } while (any work-item has step != 0);
#pragma once

#include <vector>

#include "drivers/support/llvm.h"

namespace keel::opencl {

// What every barrier of OpenCL C comes down to.
inline constexpr const char* kPoclBarrier = "pocl.barrier";
// Ends the name of the word of local memory that the loop needs.
inline constexpr std::string_view kRoundVariable = ".keel.round";

// For a kernel into which all barriers have been inlined. Each of the two edits needs a kernel
// whose blocks share values only through memory, as LLVM's pass reg2mem leaves it.
class BarrierLoop {
 public:
  BarrierLoop(const driver::llvm_api::Api& llvm, driver::llvm_api::Context context,
              driver::llvm_api::Module module, driver::llvm_api::Builder builder,
              driver::llvm_api::Value kernel);

  // Ends a block at each barrier.
  void split_blocks();
  // Makes the loop.
  void join_blocks();

 private:
  driver::llvm_api::Value add_round_variable();
  void append_to(driver::llvm_api::Block block);
  void move(driver::llvm_api::Value instruction);

  const driver::llvm_api::Api& llvm_;
  driver::llvm_api::Context context_;
  driver::llvm_api::Module module_;
  driver::llvm_api::Builder builder_;
  driver::llvm_api::Value kernel_;
  std::vector<driver::llvm_api::Value> barriers_;
};

}  // namespace keel::opencl
