// The drivers that are part of the library.
#pragma once

#include <span>

#include "keel/driver.h"

namespace keel::runtime {

struct BuiltinDriver {
  const char* name;
  keel_driver_entry_t entry;
};

// In order of preference. Defined by the target that joins the runtime and the drivers.
std::span<const BuiltinDriver> builtin_drivers();

}  // namespace keel::runtime
