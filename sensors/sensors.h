// A GPU's load, memory in use, temperature, power, clocks, processes and place in the machine.
//
// These come from sysfs and from NVIDIA's management library, which know a GPU by its PCI address.
// So a GPU gives the same figures under every driver, and no context is made for them.
#pragma once

#include <sched.h>

#include <string_view>

#include "sensors/source.h"

namespace keel::sensors {

// The processors of a device's NUMA node, or none if that is not known. This does not start NVML.
cpu_set_t nearest_processors(std::string_view physical_id);

class Sensors {
 public:
  // Blocks. A device that is not on the PCI bus has no readings.
  explicit Sensors(std::string_view physical_id);

  // These block, and give nothing if no source tells.
  std::optional<uint64_t> read(Reading reading) const;
  std::optional<std::vector<Process>> processes() const;  // Each once, by rising id.

 private:
  std::vector<std::unique_ptr<Source>> sources_;
};

}  // namespace keel::sensors
