// The kernel's files for a PCI device. Every device has its node and its link there, and amdgpu
// adds the rest.
#include <algorithm>
#include <array>
#include <cstdlib>
#include <filesystem>
#include <fstream>

#include "base/settings.h"
#include "base/text.h"
#include "sensors/source.h"

namespace keel::sensors {
namespace {

using std::filesystem::path;

// The number that a file starts with. Nothing if it is negative, as an unknown NUMA node is.
std::optional<uint64_t> number_in(const path& file, uint64_t unit = 1) {
  int64_t value = -1;
  if (!(std::ifstream(file) >> value) || value < 0) return std::nullopt;
  return (value + unit / 2) / unit;
}

// For a file of lines such as "domain 0".
std::optional<uint64_t> number_named(const path& file, std::string_view wanted) {
  std::ifstream lines(file);
  std::string name;
  for (uint64_t value = 0; lines >> name >> value;) {
    if (name == wanted) return value;
  }
  return std::nullopt;
}

// Empty if the folder cannot be read. Processes come and go meanwhile.
std::vector<path> entries_of(const path& folder) {
  std::vector<path> entries;
  std::error_code error;
  for (std::filesystem::directory_iterator it(folder, error), end; !error && it != end;
       it.increment(error)) {
    entries.push_back(it->path());
  }
  return entries;
}

path sysfs_root() {
  const char* root = base::text_setting("KEEL_SYSFS");
  return root ? root : "/sys";
}

path folder_of(const std::string& address) { return sysfs_root() / "bus/pci/devices" / address; }

class Sysfs final : public Source {
 public:
  explicit Sysfs(const std::string& address)
      : gpu_(folder_of(address)),
        kfd_(sysfs_root() / "class/kfd/kfd"),
        kfd_ids_(find_kfd_ids(address)) {}

  std::optional<uint64_t> read(Reading reading) const override {
    constexpr uint64_t kThousand = 1000, kMillion = 1000 * 1000;
    switch (reading) {
      case Reading::kLoadPercent:
        return number_in(gpu_ / "gpu_busy_percent");
      case Reading::kInstalledBytes:
        return number_in(gpu_ / "mem_info_vram_total");
      case Reading::kUsedBytes:
        return number_in(gpu_ / "mem_info_vram_used");
      case Reading::kCelsius:  // At the chip's edge. An MI300 tells only of its hottest spot.
        return monitored({"temp1_input", "temp2_input"}, kThousand);
      case Reading::kMilliwatts:
        return monitored({"power1_average", "power1_input"}, kThousand);
      case Reading::kMilliwattLimit:
        return monitored({"power1_cap"}, kThousand);
      case Reading::kClockMegahertz:
        return monitored({"freq1_input"}, kMillion);
      case Reading::kMemoryClockMegahertz:
        return monitored({"freq2_input"}, kMillion);
      case Reading::kNumaNode:
        return number_in(gpu_ / "numa_node");
      case Reading::kLinkGeneration:
        return link_generation();
      case Reading::kLinkLanes:
        return link_generation() ? number_in(gpu_ / "max_link_width") : std::nullopt;
    }
    return std::nullopt;
  }

  // Those that compute through ROCm. Each has a file for every GPU that it may use.
  std::optional<std::vector<Process>> processes() const override {
    if (kfd_ids_.empty()) return std::nullopt;
    std::vector<Process> all;
    for (const path& folder : entries_of(kfd_ / "proc")) {
      uint64_t bytes = 0;
      for (const uint64_t id : kfd_ids_)
        bytes += number_in(folder / base::concat("vram_", id)).value_or(0);
      if (const uint32_t id = std::strtoul(folder.filename().c_str(), nullptr, 10); id && bytes)
        all.push_back({id, bytes});
    }
    return all;
  }

 private:
  // From the first of these files of the hardware monitor that can be read.
  std::optional<uint64_t> monitored(std::initializer_list<const char*> names, uint64_t unit) const {
    for (const path& monitor : entries_of(gpu_ / "hwmon")) {
      for (const char* name : names) {
        if (const std::optional<uint64_t> value = number_in(monitor / name, unit)) return value;
      }
    }
    return std::nullopt;
  }

  // The file has "16.0 GT/s PCIe", or "Unknown".
  std::optional<uint64_t> link_generation() const {
    constexpr auto kWholeGigatransfers = std::to_array<uint64_t>({2, 5, 8, 16, 32, 64, 128});
    const auto found =
        std::ranges::find(kWholeGigatransfers, number_in(gpu_ / "max_link_speed").value_or(0));
    if (found == kWholeGigatransfers.end()) return std::nullopt;
    return found - kWholeGigatransfers.begin() + 1;
  }

  // ROCm's kernel driver has a node for each partition of a GPU, and numbers those in place of the
  // PCI function.
  std::vector<uint64_t> find_kfd_ids(const std::string& address) const {
    const std::vector<std::string> parts = base::split(address, ':');
    std::vector<uint64_t> ids;
    if (parts.size() != 3) return ids;
    const auto part = [&](size_t index) { return std::strtoul(parts[index].c_str(), nullptr, 16); };
    const uint64_t domain = part(0), bus = part(1), slot = part(2);
    for (const path& node : entries_of(kfd_ / "topology/nodes")) {
      const uint64_t id = number_in(node / "gpu_id").value_or(0);
      const uint64_t location = number_named(node / "properties", "location_id").value_or(0);
      if (id != 0 && location >> 3 == (bus << 5 | slot) &&
          number_named(node / "properties", "domain").value_or(0) == domain) {
        ids.push_back(id);
      }
    }
    return ids;
  }

  const path gpu_;
  const path kfd_;
  const std::vector<uint64_t> kfd_ids_;
};

}  // namespace

std::unique_ptr<Source> open_sysfs(const std::string& address) {
  return std::make_unique<Sysfs>(address);
}

// The file has a list such as "0-15,32".
cpu_set_t read_local_processors(const std::string& address) {
  cpu_set_t processors{};
  std::ifstream list(folder_of(address) / "local_cpulist");
  for (uint32_t first = 0, last = 0; list >> first; list.ignore()) {
    last = first;
    if (list.peek() == '-') list.ignore() >> last;
    for (uint32_t each = first; each <= last && each < CPU_SETSIZE; ++each)
      CPU_SET(each, &processors);
  }
  return processors;
}

}  // namespace keel::sensors
