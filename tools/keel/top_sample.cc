#include "tools/keel/top_sample.h"

#include <algorithm>
#include <array>
#include <fstream>

#include "base/text.h"

namespace keel::tool {
namespace {

constexpr size_t kMostSamples = 512;  // More than a terminal has columns.
constexpr std::array kChangingKeys = {
    "load_percent",           "used_memory", "temperature_celsius", "power_milliwatts",
    "power_limit_milliwatts", "clock_mhz",   "memory_clock_mhz"};

std::optional<uint64_t> reading_of(const Device& device, const char* key) {
  keel_property_t found{sizeof(found)};
  if (keel_device_property(device.get(), key, &found) != KEEL_OK || found.number == KEEL_UNKNOWN)
    return std::nullopt;
  return found.number;
}

// The drivers' own totals differ by what each reserves.
uint64_t memory_of(const Device& device) {
  return reading_of(device, "installed_memory").value_or(device.number("total_memory"));
}

std::optional<std::vector<GpuProcess>> processes_of(const Device& device) try {
  std::vector<GpuProcess> all;
  for (const auto& [id, bytes] : device.processes()) {
    all.push_back({id, "", bytes});
    std::getline(std::ifstream(base::concat("/proc/", id, "/comm")), all.back().name);
  }
  std::ranges::stable_sort(all, std::greater(), [](const GpuProcess& process) {
    return process.bytes == KEEL_UNKNOWN ? 0 : process.bytes;
  });
  return all;
} catch (const Error& error) {
  if (error.status() != KEEL_ERROR_UNSUPPORTED) throw;
  return std::nullopt;
}

}  // namespace

void WatchedGpu::take_sample() {
  if (history.size() == kMostSamples) history.pop_front();
  Readings& readings = history.emplace_back();
  for (const char* key : kChangingKeys) {
    if (const std::optional<uint64_t> value = reading_of(device, key)) readings[key] = *value;
  }
  processes = processes_of(device);
}

std::vector<WatchedGpu> gpus_of(const std::vector<Device>& devices) {
  std::vector<WatchedGpu> gpus;
  for (const Device& device : devices) {
    auto gpu = std::ranges::find(gpus, device.text("physical_id"), [](const WatchedGpu& known) {
      return known.device.text("physical_id");
    });
    if (gpu == gpus.end()) gpu = gpus.insert(gpu, {device, {}, memory_of(device)});
    gpu->ids.emplace_back(device.id());
  }
  return gpus;
}

}  // namespace keel::tool
