// A device as one instance sees it: the caller's handle on a physical device.
#pragma once

#include <string_view>

#include "base/settings.h"
#include "keel/device.h"
#include "runtime/device/physical_device.h"
#include "runtime/object/callbacks.h"

namespace keel::runtime {

// What devices, and all that is made from them, need of their instance.
class InstanceState : public CallbackGate {
 public:
  // False once a shutdown has begun.
  bool in_use() const { return in_use_.load(std::memory_order_relaxed); }
  void check_in_use() const {
    if (!in_use()) [[unlikely]]
      fail(KEEL_ERROR_SHUT_DOWN, "the instance is shut down");
  }

  const bool pooling = base::switch_setting("KEEL_POOLING");
  const bool batching = base::switch_setting("KEEL_BATCHING");

 protected:
  void stop_taking_work() { in_use_ = false; }

 private:
  std::atomic<bool> in_use_{true};
};

// It is a part of its instance, and shares that one's reference count.
class Device : public Handle<Device, keel_device_t> {
 public:
  static constexpr const char* kNoun = "device";

  Device(InstanceState& instance, PhysicalDevice& physical)
      : instance(instance), physical(physical) {
    can_be_borrowed = true;
    physical.add_user();
  }
  ~Device() { physical.remove_user(); }

  void retain() { instance.retain(); }
  void release() { instance.release(); }

  // Refuses once the instance is shut down. Blocks the first time.
  PhysicalDevice& open() {
    instance.check_in_use();
    physical.open();
    return physical;
  }

  // The driver's properties come first, and then the live ones, which make these block.
  uint32_t property_count() const;
  const keel_property_t& property_at(uint32_t index) const;
  // Null if the device has no such property.
  const keel_property_t* find_property(std::string_view key) const;
  // Reads the free memory or a live property anew. Gives any other unchanged.
  keel_property_t refresh(keel_property_t property);

  InstanceState& instance;
  PhysicalDevice& physical;
};

}  // namespace keel::runtime
