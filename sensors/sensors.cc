#include "sensors/sensors.h"

#include <algorithm>

namespace keel::sensors {

Sensors::Sensors(std::string_view physical_id) {
  constexpr std::string_view kOnPci = "pci:";
  if (!physical_id.starts_with(kOnPci)) return;
  const std::string address(physical_id.substr(kOnPci.size()));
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
