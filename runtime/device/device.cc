#include "runtime/device/device.h"

#include <algorithm>

namespace keel::runtime {

const keel_property_t* Device::find_property(std::string_view key) const {
  const auto found = std::ranges::find(physical.properties, key, &keel_property_t::key);
  return found == physical.properties.end() ? nullptr : &*found;
}

keel_property_t Device::refresh(keel_property_t property) {
  if (property.key == kFreeMemoryKey) {
    open();
    physical.check(physical.table.device_free_memory(physical.native, &property.number));
  }
  return property;
}

}  // namespace keel::runtime
