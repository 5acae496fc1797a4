// Finds the device that a command was given.
#pragma once

#include <algorithm>
#include <string>

#include "base/settings.h"
#include "base/text.h"
#include "keel/keel.hpp"

namespace keel::tool {

// Starts no driver that the device does not need. An empty id stands for the default device.
inline Instance instance_for(const std::string& id) {
  const std::string driver = id.substr(0, id.find(':'));
  // A driver that KEEL_DRIVERS gives by its path has no name until it has started.
  const char* chosen = base::text_setting("KEEL_DRIVERS");
  const bool all =
      id.empty() || (chosen && std::ranges::count(base::split_names(chosen), driver) == 0);
  return Instance::create(all ? nullptr : driver.c_str());
}

inline Device open_device(const std::string& id) {
  return instance_for(id).device(id.empty() ? nullptr : id.c_str());
}

}  // namespace keel::tool
