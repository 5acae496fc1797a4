// What differs between AMD's GPUs that ROCr does not tell. The rules are those of HIP's runtime.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace keel::hsa {

// What the workgroups on one compute unit share.
struct UnitResources {
  uint32_t vector_registers;  // For each lane of a SIMD, at the processor's own wave size.
  uint32_t vector_granule;
  uint32_t scalar_registers;  // For each SIMD, or 0 if each wave has its own.
  uint32_t local_granule;
};

struct Processor {
  // `target` is such as "gfx90a:xnack-".
  explicit Processor(std::string_view target);

  // MI300 and MI350.
  bool is_cdna3_or_4() const { return major == 9 && minor >= 4; }
  // Whether grids synchronise in the global wave sync unit, and not through memory.
  bool has_grid_barrier() const { return major < 11 && !is_cdna3_or_4(); }
  // An acquire at agent scope can leave a kernel with old contents of host memory.
  bool needs_system_acquires() const { return major >= 12; }
  // A workgroup gets its y and z in the two halves of one register.
  uint32_t most_groups_in_y_and_z() const { return major >= 12 ? UINT16_MAX : UINT32_MAX; }
  // Empty where Keel does not know them.
  std::optional<UnitResources> unit_resources() const;

  std::string name;  // "gfx90a".
  uint32_t major = 0;
  uint32_t minor = 0;
};

}  // namespace keel::hsa
