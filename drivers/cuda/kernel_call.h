// Commands as calls of CUDA kernels: launches, and the copies and fills that are small enough.
#pragma once

#include <vector>

#include "drivers/cuda/module.h"
#include "drivers/cuda/ptx_patch.h"

namespace keel::cuda {

// The kind of node that a command is in a graph. A node can be rewritten to another command.
enum class NodeKind : uint8_t {
  kFixed,     // Anything else. It cannot be rewritten.
  kKernel,    // It starts when the node before it has ended.
  kEarly,     // It has the prologue for early launch, and so may also start before that.
  kIndirect,  // A kernel that gets its grid from a node of its own, just before it.
};

NodeKind node_kind(const Device& device, const driver::Command& command);

// The results are valid until the next call.
class KernelCalls {
 public:
  KernelCalls(const Device& device, bool in_graph) : device_(device), in_graph_(in_graph) {}

  // For a launch, or for a copy or fill that is not of the kind kFixed.
  CUDA_KERNEL_NODE_PARAMS_v2 translate(const driver::Command& command);
  std::span<CUlaunchAttribute> attributes(const driver::Command& command);
  // The call that gives an indirect launch its grid. `node` is the device's handle for that launch.
  CUDA_KERNEL_NODE_PARAMS_v2 set_grid(const driver::Command& command, void* node);

 private:
  CUDA_KERNEL_NODE_PARAMS_v2 launch(const driver::Command& command);
  CUDA_KERNEL_NODE_PARAMS_v2 transfer(const driver::Command& command);
  void add_prologue_arguments(const driver::Command& command, bool releases_next);
  // A value of at most eight bytes.
  void add_argument(uint64_t value);

  const Device& device_;
  const bool in_graph_;
  std::vector<void*> arguments_;
  std::array<uint64_t, 7> values_{};
  PrologueArguments prologue_;
  std::array<CUlaunchAttribute, 2> attributes_{};
};

}  // namespace keel::cuda
