#include "sensors/sensors.h"

#include <algorithm>

namespace keel::sensors {
namespace {

// Empty for a device that is not on the PCI bus.
std::string pci_address(std::string_view physical_id) {
  constexpr std::string_view kOnPci = "pci:";
  return std::string(physical_id.starts_with(kOnPci) ? physical_id.substr(kOnPci.size()) : "");
}

}  // namespace

cpu_set_t nearest_processors(std::string_view physical_id) {
  const std::string address = pci_address(physical_id);
  return address.empty() ? cpu_set_t{} : read_local_processors(address);
}

Sensors::Sensors(std::string_view physical_id) {
  const std::string address = pci_address(physical_id);
  if (address.empty()) return;
  if (std::unique_ptr<Source> nvml = open_nvml(address)) sources_.push_back(std::move(nvml));
  sources_.push_back(open_sysfs(address));
}

std::optional<uint64_t> Sensors::read(Reading reading) const {
  for (const auto& source : sources_) {
    if (const std::optional<uint64_t> value = source->read(reading)) return value;
  }
  return std::nullopt;
}

std::optional<std::vector<Process>> Sensors::processes() const {
  for (const auto& source : sources_) {
    std::optional<std::vector<Process>> found = source->processes();
    if (!found) continue;
    std::ranges::sort(*found, {}, &Process::id);
    found->erase(std::ranges::unique(*found, {}, &Process::id).begin(), found->end());
    return found;
  }
  return std::nullopt;
}

}  // namespace keel::sensors
