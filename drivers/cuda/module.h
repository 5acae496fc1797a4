#pragma once

#include <vector>

#include "drivers/cuda/device.h"

namespace keel::cuda {

class Kernel final : public driver::Kernel {
 public:
  Kernel(Device& device, CUfunction function);

  uint32_t occupancy(uint32_t workgroup_size, uint64_t local_bytes) override;

  CUfunction function;
  // It needs clusters, or may launch kernels. A graph's node cannot be rewritten to such a one.
  bool special = false;

 private:
  int attribute(CUfunction_attribute which) const;

  Device& device_;
};

// Puts launches in CUDA's terms. The result is valid until the next call.
class LaunchTranslator {
 public:
  CUDA_KERNEL_NODE_PARAMS_v2 operator()(const keel_driver_launch_t& launch);
  std::span<CUlaunchAttribute> attributes(const keel_driver_launch_t& launch);

 private:
  std::vector<void*> arguments_;
  std::array<CUlaunchAttribute, 2> attributes_{};
};

// Whether a graph's node can be rewritten to this command, and from it.
inline bool is_plain_launch(const driver::Command& command) {
  return command.type == KEEL_DRIVER_LAUNCH && command.launch.cluster_size[0] == 0 &&
         command.launch.flags == 0 && !driver::as<Kernel>(command.launch.kernel).special;
}

}  // namespace keel::cuda
