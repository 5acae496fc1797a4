// The calls of keel/device.h.
#include "keel/device.h"
#include "runtime/device/device.h"
#include "runtime/device/live_properties.h"

using namespace keel::runtime;

void keel_device_retain(keel_device_t* device) { Device::retain_handle(device); }
void keel_device_release(keel_device_t* device) { Device::release_handle(device); }

const char* keel_device_id(keel_device_t* device) {
  const Device* found = Device::find(device);
  return found ? found->physical.id.c_str() : "";
}

uint32_t keel_device_property_count(keel_device_t* device) {
  const Device* found = Device::find(device);
  if (!found) return 0;
  uint32_t count = found->physical.properties.size();  // If the sensors cannot be started.
  guard([&] { count = found->property_count(); });
  return count;
}

keel_status_t keel_device_property_at(keel_device_t* handle, uint32_t index,
                                      keel_property_t* property) {
  return guard([&] {
    Device& device = Device::from(handle);
    write_struct(property, device.refresh(device.property_at(index)), "the property");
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
  const keel_property_t* found =
      device && key && !LiveProperties::is_key(key) ? device->find_property(key) : nullptr;
  if (!found || found->type != KEEL_PROPERTY_CAPABILITY) return KEEL_CAPABILITY_ABSENT;
  return found->number;
}

keel_status_t keel_device_processes(keel_device_t* device, uint32_t* ids, uint64_t* bytes,
                                    uint32_t capacity, uint32_t* count) {
  return guard([&] {
    uint32_t& found = required(count, "the place for the count") = 0;
    if (capacity > 0 && (!ids || !bytes))
      fail(KEEL_ERROR_INVALID_ARGUMENT, "an array for the processes is null");
    found = LiveProperties::of(Device::from(device).physical)
                .list_processes({ids, capacity}, {bytes, capacity});
  });
}

keel_status_t keel_device_reaches(keel_device_t* device, keel_device_t* peer, uint32_t* reaches) {
  return guard([&] {
    uint32_t& answer = required(reaches, "the place for the answer") = 0;
    answer = Device::from(device).open().reaches(Device::from(peer).open());
  });
}
