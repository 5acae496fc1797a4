// Works round the faults of PoCL's CPU devices, whose kernels run inside the process.
//
// PoCL builds a program in two steps: to LLVM bitcode when it is built, and to machine code when a
// kernel is first launched. The second step miscompiles barriers, and ends the process for much
// that it cannot do. So Keel reads the bitcode in between, mends it where it must (pocl_bitcode.h),
// and has PoCL build that instead. No setting or signal handler of the process is changed.
#pragma once

#include <functional>
#include <memory>

#include "drivers/opencl/api.h"
#include "drivers/opencl/pocl_bitcode.h"

namespace keel::opencl {

class Pocl {
 public:
  // Null unless this is a CPU device of a PoCL whose bitcode Keel can reach.
  static std::unique_ptr<Pocl> of(cl_platform_id platform, cl_device_id device);

  // Of a program that was built for one device, and has these kernels.
  std::unique_ptr<PoclBitcode> read(cl_program program,
                                    const std::vector<std::string>& kernels) const;

  // Calls `build`, which must build a program that was created from this bitcode.
  static void build_linked(std::string_view bitcode, const std::function<void()>& build);

  driver::llvm_api::Api llvm;
  void (*find_bitcode)(char* path, cl_program program, unsigned device_index);
  bool takes_reshaped_barriers;  // PoCL 5 crashes on some of them.
  uint64_t stack_bytes;          // For the private memory of a whole workgroup.
};

}  // namespace keel::opencl
