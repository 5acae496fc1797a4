// The calls of keel/device.h.
#include "keel/device.h"
#include "runtime/device/device.h"

using namespace keel::runtime;

void keel_device_retain(keel_device_t* device) { Device::retain_handle(device); }
void keel_device_release(keel_device_t* device) { Device::release_handle(device); }

const char* keel_device_id(keel_device_t* device) {
  const Device* found = Device::find(device);
  return found ? found->physical.id.c_str() : "";
}

uint32_t keel_device_property_count(keel_device_t* device) {
  const Device* found = Device::find(device);
  return found ? found->physical.properties.size() : 0;
}

keel_status_t keel_device_property_at(keel_device_t* handle, uint32_t index,
                                      keel_property_t* property) {
  return guard([&] {
    Device& device = Device::from(handle);
    check_index(index, device.physical.properties.size(), "property");
    write_struct(property, device.refresh(device.physical.properties[index]), "the property");
  });
}

keel_status_t keel_device_property(keel_device_t* handle, const char* key,
                                   keel_property_t* property) {
  return guard([&] {
    Device& device = Device::from(handle);
    const keel_property_t* found = device.find_property(&required(key, "the key"));
    if (!found) fail(KEEL_ERROR_NOT_FOUND, device.physical.id, " has no property \"", key, "\"");
    write_struct(property, device.refresh(*found), "the property");
  });
}

keel_capability_t keel_device_capability(keel_device_t* handle, const char* key) {
  const Device* device = Device::find(handle);
  const keel_property_t* found = device && key ? device->find_property(key) : nullptr;
  if (!found || found->type != KEEL_PROPERTY_CAPABILITY) return KEEL_CAPABILITY_ABSENT;
  return found->number;
}
