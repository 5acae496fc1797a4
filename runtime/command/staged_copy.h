// Copies that the host has a part in: from or to plain memory, or between unrelated devices.
#pragma once

#include "runtime/command/copy.h"

namespace keel::runtime {

// Blocks. Cuts the copy into chunks, which several threads take through lanes of their own.
void run_staged(const Copy& copy, PhysicalDevice& physical);

}  // namespace keel::runtime
