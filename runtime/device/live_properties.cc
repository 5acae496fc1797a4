#include "runtime/device/live_properties.h"

#include <algorithm>

#include "base/descriptor.h"

namespace keel::runtime {
namespace {

using sensors::Reading;

struct LiveKey {
  const char* key;
  Reading reading;
  keel_property_type_t type = KEEL_PROPERTY_NUMBER;
};

constexpr auto kLiveKeys = std::to_array<LiveKey>({
    {"load_percent", Reading::kLoadPercent},
    {"installed_memory", Reading::kInstalledBytes, KEEL_PROPERTY_BYTES},
    {"used_memory", Reading::kUsedBytes, KEEL_PROPERTY_BYTES},
    {"temperature_celsius", Reading::kCelsius},
    {"power_milliwatts", Reading::kMilliwatts},
    {"power_limit_milliwatts", Reading::kMilliwattLimit},
    {"clock_mhz", Reading::kClockMegahertz},
    {"memory_clock_mhz", Reading::kMemoryClockMegahertz},
    {"numa_node", Reading::kNumaNode},
    {"pcie_generation", Reading::kLinkGeneration},
    {"pcie_lanes", Reading::kLinkLanes},
});

}  // namespace

bool LiveProperties::is_key(std::string_view key) {
  return std::ranges::count(kLiveKeys, key, &LiveKey::key) > 0;
}

const LiveProperties& LiveProperties::of(PhysicalDevice& physical) {
  if (!physical.existing_component<LiveProperties>()) base::occupy_closed_standard_streams();
  return physical.component<LiveProperties>();
}

LiveProperties::LiveProperties(PhysicalDevice& physical)
    : physical_(physical), sensors_(physical.info.physical_id) {
  for (const auto& [key, reading, type] : kLiveKeys) {
    if (const std::optional<uint64_t> value = sensors_.read(reading))
      list_.push_back({sizeof(keel_property_t), type, key, "", *value});
  }
}

uint64_t LiveProperties::read(std::string_view key) const {
  return sensors_.read(std::ranges::find(kLiveKeys, key, &LiveKey::key)->reading)
      .value_or(KEEL_UNKNOWN);
}

uint32_t LiveProperties::list_processes(std::span<uint32_t> ids, std::span<uint64_t> bytes) const {
  const auto processes = sensors_.processes();
  if (!processes)
    fail(KEEL_ERROR_UNSUPPORTED, physical_.id, " does not tell which processes use it");
  for (size_t index = 0; index < std::min(processes->size(), ids.size()); ++index) {
    ids[index] = (*processes)[index].id;
    bytes[index] = (*processes)[index].bytes.value_or(KEEL_UNKNOWN);
  }
  return processes->size();
}

}  // namespace keel::runtime
