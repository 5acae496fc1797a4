// The driver for compute on Vulkan 1.2.
#pragma once

#include "keel/driver.h"

namespace keel::vulkan {

const keel_driver_t* driver_table();

}  // namespace keel::vulkan
