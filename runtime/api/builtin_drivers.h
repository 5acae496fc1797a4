// The drivers that are part of the library.
#pragma once

#include <span>

#include "runtime/device/driver.h"

namespace keel::runtime {

// In order of preference. The target that joins the runtime and the drivers defines this.
std::span<const BuiltinDriver> builtin_drivers();

}  // namespace keel::runtime
