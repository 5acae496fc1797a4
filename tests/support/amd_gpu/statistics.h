// What the simulator has seen, for tests of how a driver uses the hardware.
#pragma once

#include <dlfcn.h>

#include <array>
#include <cstdint>

namespace keel::amd_gpu {

struct Statistics {
  uint64_t queues = 0;      // AQL queues that exist now, ROCr's own included.
  uint64_t dispatches = 0;  // Of compiled kernels, which leaves out ROCr's copy kernels.
  // Those dispatches again, by the hsa_fence_scope_t of each fence.
  std::array<uint64_t, 3> acquires = {};
  std::array<uint64_t, 3> releases = {};
  uint64_t dependencies = 0;  // Signals that barrier packets waited for.
  uint64_t dma_bytes = 0;
  uint64_t locked_ranges = 0;  // That exist now.
};

// Of the simulator that ROCr has loaded.
inline Statistics read_statistics() {
  void* simulator = dlopen("libhsakmt.so.1", RTLD_LAZY | RTLD_NOLOAD);
  Statistics statistics;
  reinterpret_cast<void (*)(Statistics*)>(dlsym(simulator, "keel_simulator_statistics"))(
      &statistics);
  return statistics;
}

}  // namespace keel::amd_gpu
