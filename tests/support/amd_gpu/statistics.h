// What the simulator has seen, for tests of how a driver uses the hardware.
#pragma once

#include <dlfcn.h>
#include <hsa/hsa.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <vector>

namespace keel::amd_gpu {

struct Statistics {
  uint64_t queues = 0;      // AQL queues that exist now, ROCr's own included.
  uint64_t dispatches = 0;  // Of compiled kernels, which leaves out ROCr's copy kernels.
  // Those dispatches again, by the hsa_fence_scope_t of each fence.
  std::array<uint64_t, 3> acquires = {};
  std::array<uint64_t, 3> releases = {};
  uint64_t dependencies = 0;     // Signals that barrier packets waited for.
  uint64_t preloaded_words = 0;  // Of arguments that dispatches started with in registers.
  uint64_t dma_bytes = 0;
  uint64_t locked_ranges = 0;  // That exist now.
};

// A compiled kernel's packet, as the GPU found it.
struct DispatchRecord {
  hsa_kernel_dispatch_packet_t packet;
  std::vector<std::byte> arguments;
  bool arguments_on_device = false;
  bool on_cooperative_queue = false;
};

// Calls a function of the simulator that ROCr has loaded.
template <typename T>
T ask_simulator(const char* function) {
  T answer;
  reinterpret_cast<void (*)(T*)>(
      dlsym(dlopen("libhsakmt.so.1", RTLD_LAZY | RTLD_NOLOAD), function))(&answer);
  return answer;
}

inline Statistics read_statistics() {
  return ask_simulator<Statistics>("keel_simulator_statistics");
}

// Those since the last call. Needs the setting `record`.
inline std::vector<DispatchRecord> take_dispatches() {
  return ask_simulator<std::vector<DispatchRecord>>("keel_simulator_dispatches");
}

}  // namespace keel::amd_gpu
