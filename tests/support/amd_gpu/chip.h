// The GPUs that can be simulated. KEEL_SIMULATOR_CHIP picks one.
#pragma once

#include <cstdint>
#include <cstdlib>
#include <string>
#include <string_view>

namespace keel::amd_gpu {

struct Chip {
  // The interpreter knows only their machine code. The others finish each kernel at once.
  bool is_cdna() const { return major == 9; }
  bool is_cdna3() const { return is_cdna() && minor == 4; }

  std::string_view name;
  uint32_t major;
  uint32_t minor;
  uint32_t stepping;
  uint16_t pci_device;
};

inline constexpr Chip kChips[] = {
    {"gfx90a", 9, 0, 10, 0x740f},  {"gfx942", 9, 4, 2, 0x74a1},   {"gfx1100", 11, 0, 0, 0x744c},
    {"gfx1151", 11, 5, 1, 0x1586}, {"gfx1201", 12, 0, 1, 0x7550},
};

inline std::string chip_name() {
  const char* name = std::getenv("KEEL_SIMULATOR_CHIP");
  return std::string(name ? name : kChips[0].name);
}

// The file that `amd_code_objects` builds for that chip.
inline std::string code_file(std::string_view stem) {
  return std::string(stem) + '.' + chip_name() + ".hsaco";
}

}  // namespace keel::amd_gpu
