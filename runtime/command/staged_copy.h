// Copies that the host has a part in: from or to plain memory or a file, or between unrelated
// devices.
//
// The copy is cut into pieces that fit a lane's slot. The host fills or empties one slot while the
// device transfers the other. Up to eight threads share a copy, since one cannot fill the bus. In a
// large copy, or one with a file, each has a lane of its own. Otherwise they work on one lane's
// slots together.
#pragma once

#include "runtime/command/copy.h"

namespace keel::runtime {

// Blocks.
void run_staged(const Copy& copy, PhysicalDevice& physical);

}  // namespace keel::runtime
