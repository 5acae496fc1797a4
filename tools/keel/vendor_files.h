// The files that register vendors with the OpenCL and Vulkan loaders.
#pragma once

#include <string>
#include <vector>

namespace keel::tool {

// None for a driver that has no such loader.
std::vector<std::string> vendor_files(const std::string& driver);

// "NAME=VALUE": the setting under which the loader uses this file alone.
std::string only_vendor(const std::string& driver, const std::string& file);

// A sentence for each vendor that its loader passes over in silence. Loads the vendors' libraries.
std::vector<std::string> vendors_that_do_not_load(const std::string& driver);

}  // namespace keel::tool
