#include "runtime/device.h"

#include <algorithm>

#include "runtime/instance.h"

namespace keel::runtime {

void Device::retain() { instance.retain(); }
void Device::release() { instance.release(); }

Hardware& Device::open() {
  instance.check_in_use();
  hardware.open();
  return hardware;
}

namespace {

const keel_property_t* find_property(const Device& device, std::string_view key) {
  const auto& properties = device.hardware.properties;
  const auto found = std::ranges::find(properties, key, &keel_property_t::key);
  return found == properties.end() ? nullptr : &*found;
}

void write_property(Device& device, keel_property_t property, keel_property_t* out) {
  if (property.key == kFreeMemoryKey) {
    Hardware& hardware = device.open();
    hardware.check(hardware.table.device_free_memory(hardware.device, &property.number));
  }
  write_struct(out, property, "the property");
}

}  // namespace
}  // namespace keel::runtime

using namespace keel::runtime;

void keel_device_retain(keel_device_t* device) { Device::retain_handle(device); }
void keel_device_release(keel_device_t* device) { Device::release_handle(device); }

const char* keel_device_id(keel_device_t* device) {
  const Device* found = Device::find(device);
  return found ? found->hardware.id.c_str() : "";
}

uint32_t keel_device_property_count(keel_device_t* device) {
  const Device* found = Device::find(device);
  return found ? found->hardware.properties.size() : 0;
}

keel_status_t keel_device_property_at(keel_device_t* handle, uint32_t index,
                                      keel_property_t* property) {
  return guard([&] {
    Device& device = Device::from(handle);
    check_index(index, device.hardware.properties.size(), "property");
    write_property(device, device.hardware.properties[index], property);
  });
}

keel_status_t keel_device_property(keel_device_t* handle, const char* key,
                                   keel_property_t* property) {
  return guard([&] {
    Device& device = Device::from(handle);
    const keel_property_t* found = find_property(device, &required(key, "the key"));
    if (!found) fail(KEEL_ERROR_NOT_FOUND, device.hardware.id, " has no property \"", key, "\"");
    write_property(device, *found, property);
  });
}

keel_capability_t keel_device_capability(keel_device_t* handle, const char* key) {
  const Device* device = Device::find(handle);
  const keel_property_t* found = device && key ? find_property(*device, key) : nullptr;
  if (!found || found->type != KEEL_PROPERTY_CAPABILITY) return KEEL_CAPABILITY_ABSENT;
  return found->number;
}
