#include "tools/bench/interrupts.h"

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <string>

#include "base/text.h"

namespace keel::bench {
namespace {

uint64_t total_of(const std::string& interrupt) {
  std::ifstream counts("/sys/kernel/irq/" + interrupt + "/per_cpu_count");
  uint64_t total = 0;
  for (uint64_t count = 0; counts >> count; counts.ignore()) total += count;
  return total;
}

// Of the device's busiest interrupt, or -1.
int core_of(std::string_view physical_id) {
  if (!physical_id.starts_with("pci:")) return -1;
  std::error_code absent;
  std::pair<uint64_t, std::string> busiest;
  for (const auto& entry : std::filesystem::directory_iterator(
           base::concat("/sys/bus/pci/devices/", physical_id.substr(4), "/msi_irqs"), absent)) {
    const std::string interrupt = entry.path().filename();
    busiest = std::max(busiest, {total_of(interrupt), interrupt});
  }
  int core = -1;
  std::ifstream cores("/proc/irq/" + busiest.second + "/effective_affinity_list");
  return busiest.first > 0 && cores >> core ? core : -1;
}

}  // namespace

AwayFromInterrupts::AwayFromInterrupts(std::string_view physical_id) {
  const int core = core_of(physical_id);
  if (core < 0 || sched_getaffinity(0, sizeof(before_), &before_) != 0 || CPU_COUNT(&before_) <= 4)
    return;
  cpu_set_t others = before_;
  CPU_CLR(core, &others);
  moved_ = sched_setaffinity(0, sizeof(others), &others) == 0;
}

AwayFromInterrupts::~AwayFromInterrupts() {
  if (moved_) sched_setaffinity(0, sizeof(before_), &before_);
}

}  // namespace keel::bench
