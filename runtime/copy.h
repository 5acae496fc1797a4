// Checks copies and fills.
#pragma once

#include "base/ref.h"
#include "keel/operation.h"
#include "runtime/box.h"
#include "runtime/work.h"

namespace keel::runtime {

struct CopySide {
  // Whether copies on this device can use it.
  bool is_reached_by(Hardware& hardware) const;

  HostBox host_box(const Extent& position = {}) const {
    return {host + offset_of(position, pitch), pitch};
  }
  keel_driver_region_t region(const Extent& position = {}) const {
    return {allocation->memory,
            allocation->offset + offset + offset_of(position, pitch),
            {pitch[0], pitch[1]}};
  }

  Allocation* allocation;  // Null for plain host memory.
  uint64_t offset;         // In the allocation.
  uint8_t* host;           // Of the first byte. Null if the host should not touch it.
  Pitch pitch;
};

// Has as few dimensions as its pitches allow. Does not own the allocations.
struct Copy {
  explicit Copy(const keel_copy_t* given);

  uint64_t bytes() const { return volume(extent); }
  void use_memory(Work& work) const;
  // For when the device reaches both sides.
  void record(Work& work) const;

  Extent extent{};
  CopySide source{};
  CopySide target{};
};

keel_driver_command_t copy_command(const keel_driver_region_t& source,
                                   const keel_driver_region_t& target, const Extent& extent);

// The start of `memory`, holding `extent` without gaps.
keel_driver_region_t tight_region(keel_driver_memory_t* memory, uint64_t offset,
                                  const Extent& extent);

struct Fill {
  Fill(const keel_fill_t* given, Hardware& hardware);

  // False for registered memory that the vendor does not know.
  bool is_for_device() const { return fill.size == 0 || fill.memory; }
  void record(Work& work) const;
  void run_on_host() const;

  Allocation* allocation;
  keel_driver_fill_t fill{};
};

}  // namespace keel::runtime
