// One instance's handle on a device.
#pragma once

#include "keel/device.h"
#include "runtime/handle.h"
#include "runtime/hardware.h"

namespace keel::runtime {

class Instance;

// A part of its instance, whose reference count it shares.
class Device : public Handle<Device, keel_device_t> {
 public:
  static constexpr const char* kNoun = "device";

  Device(Instance& instance, Hardware& hardware) : instance(instance), hardware(hardware) {
    can_be_lent = true;
    hardware.add_user();
  }
  ~Device() { hardware.remove_user(); }

  void retain();
  void release();

  // Refuses once the instance is shut down. Blocks the first time.
  Hardware& open();

  codeobj::Target code_target() const { return hardware.code_target(); }

  Instance& instance;
  Hardware& hardware;
};

}  // namespace keel::runtime
