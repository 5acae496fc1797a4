#pragma once

#include <vector>

#include "drivers/cuda/device.h"

namespace keel::cuda {

// Pinned memory has one address for the host and the device, as has all the rest.
class Memory : public driver::Memory {
 public:
  // The offsets, in order, at which one registration ends and the next begins. CUDA refuses a
  // copy or a fill that crosses one.
  std::vector<uint64_t> seams;
  CUcontext allocated_in = nullptr;  // Only for device and pinned memory that Keel allocated.
};

}  // namespace keel::cuda
