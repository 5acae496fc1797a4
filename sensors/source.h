// One place that tells of a GPU's state. A source only reads, and any thread may use it.
#pragma once

#include <sched.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace keel::sensors {

enum class Reading {
  kLoadPercent,
  kInstalledBytes,
  kUsedBytes,
  kCelsius,
  kMilliwatts,
  kMilliwattLimit,
  kClockMegahertz,
  kMemoryClockMegahertz,
  kNumaNode,
  kLinkGeneration,  // These two are the most that the link can do. An idle GPU uses less.
  kLinkLanes,
};

struct Process {
  uint32_t id;
  std::optional<uint64_t> bytes;
};

// Each method gives nothing if the source does not tell.
class Source {
 public:
  virtual ~Source() = default;
  virtual std::optional<uint64_t> read(Reading reading) const = 0;
  // A process may be listed more than once.
  virtual std::optional<std::vector<Process>> processes() const = 0;
};

// `address` is that of the GPU on the PCI bus, such as "0000:3b:00.0".
std::unique_ptr<Source> open_sysfs(const std::string& address);

cpu_set_t read_local_processors(const std::string& address);
// Blocks. Null without NVIDIA's library, or if that does not know the GPU.
std::unique_ptr<Source> open_nvml(const std::string& address);

}  // namespace keel::sensors
