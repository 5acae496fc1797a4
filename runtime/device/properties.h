// A device's info as the list that keel/device.h enumerates.
#pragma once

#include <string_view>
#include <vector>

#include "keel/driver.h"

namespace keel::runtime {

// The one property that changes, so the driver is asked for it each time.
constexpr std::string_view kFreeMemoryKey = "free_memory";

std::vector<keel_property_t> list_properties(const char* id, const char* driver,
                                             const keel_driver_device_info_t& info);

const char* capability_key(uint64_t feature);

}  // namespace keel::runtime
