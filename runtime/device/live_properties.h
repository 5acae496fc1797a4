// The properties that come from the device's sensors. Starting those takes time, so it is put off
// until a caller asks for one of them, or lists all properties.
#pragma once

#include <span>

#include "runtime/device/physical_device.h"
#include "sensors/sensors.h"

namespace keel::runtime {

class LiveProperties final : public DeviceComponent {
 public:
  // Whether some device could have this one.
  static bool is_key(std::string_view key);
  // Blocks the first time.
  static const LiveProperties& of(PhysicalDevice& physical);

  explicit LiveProperties(PhysicalDevice& physical);

  // Those that the device told at first, with their values of that time.
  std::span<const keel_property_t> list() const { return list_; }
  // Blocks. KEEL_UNKNOWN if the device does not tell just now.
  uint64_t read(std::string_view key) const;
  // Blocks. As keel_device_processes.
  uint32_t list_processes(std::span<uint32_t> ids, std::span<uint64_t> bytes) const;

 private:
  const PhysicalDevice& physical_;
  const sensors::Sensors sensors_;
  std::vector<keel_property_t> list_;
};

}  // namespace keel::runtime
