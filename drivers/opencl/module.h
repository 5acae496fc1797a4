#pragma once

#include <map>
#include <mutex>
#include <optional>
#include <vector>

#include "codeobj/codeobj.h"
#include "drivers/opencl/declared_types.h"
#include "drivers/opencl/device.h"

namespace keel::opencl {

// An OpenCL kernel object, which holds its arguments from one launch to the next.
class BoundKernel {
 public:
  // With `by_address` it takes SVM as pointers. All else goes as cl_mem.
  BoundKernel(cl_program program, const char* name, bool by_address);

  cl_kernel get() const { return kernel_.get(); }
  void check_size(uint32_t index, uint64_t size);
  void launch(const keel_driver_launch_t& launch, uint64_t frees, cl_command_queue queue);

 private:
  // The bytes of a small argument, so that it need not be set again.
  struct Last {
    uint64_t bits = 0;
    size_t size = 0;
  };

  bool changes(cl_uint index, const void* bytes, size_t size);
  cl_int set_argument(cl_uint index, const keel_driver_launch_t& launch,
                      std::vector<Buffer>& windows);
  void set_indirect(const keel_driver_launch_t& launch);

  const KernelHandle kernel_;
  const bool by_address_;
  std::mutex mutex_;  // Guards the kernel's arguments, and the rest.
  std::vector<Last> last_;
  uint64_t frees_ = 0;
  std::vector<void*> indirect_;
};

class Kernel final : public driver::Kernel {
 public:
  // `known` describes the kernel where a binary has lost OpenCL's own description.
  Kernel(Device& device, cl_program program, const char* name, const codeobj::Kernel* known,
         DeclaredTypes& types);

  void check_size(uint32_t index, uint64_t size) override { kernel_.check_size(index, size); }
  void launch(const keel_driver_launch_t& launch, cl_command_queue queue);

 private:
  keel_parameter_kind_t parameter_kind(cl_uint index) const;
  BoundKernel& mixed_for(const keel_driver_launch_t& launch);

  Device& device_;
  cl_program program_;
  const std::string name_;
  BoundKernel kernel_;
  // For launches that have no pointer into the middle of SVM. NVIDIA launches a tenth faster with
  // cl_mem, and refuses an argument that changes between that and SVM.
  std::optional<BoundKernel> twin_;
  std::mutex mixed_mutex_;                          // Guards `mixed_`.
  std::map<std::vector<bool>, BoundKernel> mixed_;  // By which arguments are imported.
  std::vector<std::string> names_;
  std::vector<keel_parameter_info_t> parameters_;
};

}  // namespace keel::opencl
