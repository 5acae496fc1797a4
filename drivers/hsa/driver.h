// The driver for AMD GPUs, on ROCr. docs/hsa.md describes it.
#pragma once

#include "keel/driver.h"

namespace keel::hsa {

const keel_driver_t* driver_table();

}  // namespace keel::hsa
