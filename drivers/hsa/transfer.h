// Copies and fills as kernel launches. HSA has no queued fill, and its rectangular copy takes only
// aligned pitches. A kernel also stays on the ring, where a DMA copy needs two signals.
#pragma once

#include <memory>

#include "drivers/hsa/module.h"
#include "drivers/hsa/processor.h"
#include "drivers/hsa/transfer_arguments.h"

namespace keel::hsa {

class TransferKernels {
 public:
  // Empty if none are built in.
  static driver::Bytes code_for(const Processor& processor);
  static bool exist_for(const Processor& processor) { return !code_for(processor).empty(); }

  explicit TransferKernels(Device& device);

  // The launch points into `arguments`, which these fill.
  keel_driver_launch_t plan(const keel_driver_copy_t& copy, TransferArguments& arguments) const;
  keel_driver_launch_t plan(const keel_driver_fill_t& fill, TransferArguments& arguments) const;
  // Sets the hardware's grid barrier up for a cooperative launch, on a processor that has one.
  keel_driver_launch_t plan_grid_barrier(const keel_driver_launch_t& launch,
                                         uint32_t& argument) const;

 private:
  Module module_;
  const std::unique_ptr<driver::Kernel> copy_;
  const std::unique_ptr<driver::Kernel> fill_;
  const std::unique_ptr<driver::Kernel> set_up_barrier_;
};

}  // namespace keel::hsa
