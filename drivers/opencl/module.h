#pragma once

#include <mutex>
#include <vector>

#include "codeobj/codeobj.h"
#include "drivers/opencl/device.h"

namespace keel::opencl {

class Kernel final : public driver::Kernel {
 public:
  // `known` describes the kernel where a binary has lost OpenCL's own description.
  Kernel(Device& device, cl_program program, const char* name, const codeobj::Kernel* known);

  void check_size(uint32_t index, uint64_t size) override;
  void launch(const keel_driver_launch_t& launch, cl_command_queue queue);

 private:
  keel_parameter_kind_t parameter_kind(cl_uint index) const;
  void set_argument(cl_uint index, const keel_driver_launch_t& launch,
                    std::vector<Buffer>& windows);
  // False if the kernel has these bytes for this argument already.
  bool remember(cl_uint index, const void* bytes, size_t size);

  Device& device_;
  KernelHandle kernel_;
  std::vector<std::string> names_;
  std::vector<keel_parameter_info_t> parameters_;

  std::mutex mutex_;  // An OpenCL kernel holds its arguments. This guards them, and the rest.
  std::vector<std::string> last_arguments_;
  uint64_t frees_ = 0;
  std::vector<void*> indirect_;
};

}  // namespace keel::opencl
