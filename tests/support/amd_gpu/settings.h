// The machine to simulate, from KEEL_SIMULATOR: for example "gpus=2,queues=4".
#pragma once

#include <cstdint>

namespace keel::amd_gpu {

struct Settings {
  static Settings from_environment();

  uint64_t gpus = 1;
  uint64_t peers = 1;               // Whether the GPUs are linked to each other.
  uint64_t queues = 128;            // AQL queues per GPU, ROCr's own included.
  uint64_t memory_mib = 1024;       // Per GPU.
  uint64_t scratch_mib = 1024;      // The largest block of scratch memory that can be mapped.
  uint64_t dma_mib_per_second = 0;  // 0 is as fast as the host can copy.
  // The n-th dispatch of a compiled kernel, counted from 1, fails: with the kernel driver's
  // exception code `queue_error`, or without one by a memory fault.
  uint64_t fail_dispatch = 0;
  uint64_t queue_error = 0;
};

}  // namespace keel::amd_gpu
