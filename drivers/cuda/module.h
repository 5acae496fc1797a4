#pragma once

#include <vector>

#include "drivers/cuda/device.h"
#include "drivers/cuda/ptx_patch.h"

namespace keel::cuda {

class Kernel final : public driver::Kernel {
 public:
  Kernel(Device& device, CUfunction function);

  // The copy is that of ptx_patch.h.
  void set_copy(CUfunction function, ReadOnlyLoads loads,
                const std::atomic<bool>& module_launches_early);
  bool launches_early() const { return launches_early_->load(std::memory_order_relaxed); }

  uint32_t occupancy(uint32_t workgroup_size, uint64_t local_bytes) override;

  CUfunction function;
  CUfunction copy = nullptr;
  ReadOnlyLoads copy_loads = ReadOnlyLoads::kNone;
  uint32_t largest_copy_workgroup = 0;  // 0 if there is no copy.
  // It needs clusters, or may launch kernels. A graph's node cannot be rewritten to such a one.
  bool special = false;

 private:
  void allow_all_shared_memory(CUfunction which) const;

  Device& device_;
  const std::atomic<bool>* launches_early_ = nullptr;
};

// The driver's own kernels, from transfers.ptx and set_grid.ptx.
struct OwnKernels {
  explicit OwnKernels(Device& device);

  std::vector<std::unique_ptr<driver::Module>> modules;
  std::unique_ptr<driver::Kernel> copy;
  std::unique_ptr<driver::Kernel> fill;
  std::unique_ptr<driver::Kernel> set_grid;  // Null if CUDA is too old for it.
};

}  // namespace keel::cuda
