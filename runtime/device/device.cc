#include "runtime/device/device.h"

#include <algorithm>

#include "runtime/device/live_properties.h"
#include "runtime/object/boundary.h"

namespace keel::runtime {

uint32_t Device::property_count() const {
  return physical.properties.size() + LiveProperties::of(physical).list().size();
}

const keel_property_t& Device::property_at(uint32_t index) const {
  if (index < physical.properties.size()) return physical.properties[index];
  check_index(index, property_count(), "property");
  return LiveProperties::of(physical).list()[index - physical.properties.size()];
}

const keel_property_t* Device::find_property(std::string_view key) const {
  const std::span<const keel_property_t> list =
      LiveProperties::is_key(key) ? LiveProperties::of(physical).list() : physical.properties;
  const auto found = std::ranges::find(list, key, &keel_property_t::key);
  return found == list.end() ? nullptr : &*found;
}

keel_property_t Device::refresh(keel_property_t property) {
  if (property.key == kFreeMemoryKey) {
    open();
    physical.check(physical.table.device_free_memory(physical.native, &property.number));
  } else if (LiveProperties::is_key(property.key)) {
    property.number = LiveProperties::of(physical).read(property.key);
  }
  return property;
}

}  // namespace keel::runtime
