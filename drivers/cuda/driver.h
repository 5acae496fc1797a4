// The driver for NVIDIA GPUs, on the CUDA driver API.
#pragma once

#include "keel/driver.h"

namespace keel::cuda {

const keel_driver_t* driver_table();

}  // namespace keel::cuda
