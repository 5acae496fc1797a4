// Changes shaders so that Mesa's drivers run them rightly. Other vendors get them as they are.
#pragma once

#include <vector>

#include "drivers/support/driver.h"
#include "drivers/vulkan/physical.h"

namespace keel::vulkan {

// Empty unless the driver is Mesa's.
std::vector<uint32_t> mend_for_mesa(const Physical& physical, driver::Bytes shader);

}  // namespace keel::vulkan
