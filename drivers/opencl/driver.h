// The driver for whatever the OpenCL ICD loader finds.
#pragma once

#include "keel/driver.h"

namespace keel::opencl {

const keel_driver_t* driver_table();

}  // namespace keel::opencl
