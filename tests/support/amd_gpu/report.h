// The three ways in which simulated work goes wrong.
#pragma once

#include <cstdint>
#include <cstdio>
#include <cstdlib>

#include "base/text.h"

namespace keel::amd_gpu {

// A mistake that hardware might let pass. Ends the process, so no test can overlook it.
[[noreturn, gnu::cold, gnu::noinline]] void report(const auto&... parts) {
  std::fprintf(stderr, "simulated AMD GPU: %s\n", base::concat(parts...).c_str());
  std::abort();
}

// Thrown to stop every queue of a GPU. ROCr hears of it through its memory event.
struct MemoryFault {
  uint64_t address = 0;
};

// Thrown to stop one queue. The values are the kernel driver's exception codes.
enum class QueueError {
  kTrap = 2,
  kBadDimensions = 16,
  kBadLocalSize = 17,
  kBadCode = 18,
  kBadPacket = 20,
  kBadWorkgroupSize = 21,
};

}  // namespace keel::amd_gpu
