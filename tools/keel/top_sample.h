// What `keel top` knows of one GPU, which several drivers may see.
#pragma once

#include <deque>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "keel/keel.hpp"

namespace keel::tool {

struct GpuProcess {
  uint32_t id;
  std::string name;  // Empty if it cannot be read, as from inside a container.
  uint64_t bytes;    // Or KEEL_UNKNOWN.
};

// By the keys of the properties. What the device does not tell is left out.
using Readings = std::map<std::string, uint64_t, std::less<>>;

struct WatchedGpu {
  // Adds to the history, and replaces the processes.
  void take_sample();

  Device device;  // Under the first driver.
  std::vector<std::string> ids;
  uint64_t total_memory;
  std::deque<Readings> history;                      // Oldest first.
  std::optional<std::vector<GpuProcess>> processes;  // The largest first.
};

// Each once, in the order of the devices.
std::vector<WatchedGpu> gpus_of(const std::vector<Device>& devices);

}  // namespace keel::tool
