// Checks a fill, and reduces its pattern to the shortest that repeats.
#pragma once

#include "keel/operation.h"
#include "runtime/command/work.h"
#include "runtime/device/physical_device.h"

namespace keel::runtime {

// It does not own the allocation.
struct Fill {
  Fill(const keel_fill_t* given, PhysicalDevice& physical);

  // True for registered memory that the vendor does not know.
  bool needs_the_host() const { return fill.size > 0 && !fill.memory; }
  void record(Work& work) const;
  void run_on_host() const;

  Allocation* allocation;
  keel_driver_fill_t fill{};
};

}  // namespace keel::runtime
