// The one call of keel/code_object.h that needs a device.
#include "runtime/code_object/code_object.h"
#include "runtime/device.h"

using namespace keel::runtime;

keel_status_t keel_code_object_choose(keel_code_object_t* object, keel_device_t* device,
                                      uint32_t* image) {
  return guard([&] {
    uint32_t& result = cleared(image);
    result = keel_code_object_t::from(object).file.choose(Device::from(device).code_target());
  });
}
