// Copies and fills as kernel launches. HSA has no queued fill, and its rectangular copy takes only
// aligned pitches. A kernel also stays on the ring, where a DMA copy needs two signals.
#pragma once

#include <memory>

#include "drivers/hsa/module.h"
#include "drivers/hsa/transfer_arguments.h"

namespace keel::hsa {

class TransferKernels {
 public:
  // Null if they were not built for the device's processor.
  static std::unique_ptr<TransferKernels> load(const Device& device);

  TransferKernels(const Device& device, driver::Bytes code);

  // The launch points into `arguments`, which these fill.
  keel_driver_launch_t plan(const keel_driver_copy_t& copy, TransferArguments& arguments) const;
  keel_driver_launch_t plan(const keel_driver_fill_t& fill, TransferArguments& arguments) const;

 private:
  Module module_;
  const std::unique_ptr<driver::Kernel> copy_;
  const std::unique_ptr<driver::Kernel> fill_;
};

}  // namespace keel::hsa
