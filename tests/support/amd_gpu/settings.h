// The machine to simulate, from KEEL_SIMULATOR: for example "gpus=2,queues=4".
#pragma once

#include <cstdint>

#include "tests/support/amd_gpu/chip.h"

namespace keel::amd_gpu {

struct Settings {
  static Settings from_environment();

  Chip chip = kChips[0];
  uint64_t gpus = 1;
  uint64_t peers = 1;               // Whether the GPUs are linked to each other.
  uint64_t queues = 128;            // AQL queues per GPU, ROCr's own included.
  uint64_t memory_mib = 1024;       // Per GPU.
  uint64_t scratch_mib = 1024;      // The largest block of scratch memory that can be mapped.
  uint64_t dma_mib_per_second = 0;  // 0 is as fast as the host can copy.
  uint64_t atomics = 1;             // Whether the bus carries a GPU's atomic operations.
  uint64_t cooperative = 1;         // Whether there is a queue for cooperative launches.
  // Whether the host can reach device memory, and whether the kernel driver has its SVM interface,
  // through which memory is then locked. By default a gfx90a has neither, and the others have both.
  uint64_t large_bar = 0;
  uint64_t svm = 0;
  // Whether the kernel driver is new enough for ROCr's virtual memory. The default is the same.
  uint64_t virtual_memory = 0;
  // Whether kernel arguments must be in executable memory. By default they must if ROCr offers it.
  uint64_t executable_arguments = 0;
  // With 0, a kernel's arguments become poison when it ends. HIP's graphs use theirs again.
  uint64_t keep_arguments = 0;
  uint64_t run = 1;     // With 0, compiled kernels finish at once and do nothing.
  uint64_t record = 0;  // With 1, their packets are kept for `take_dispatches`.
  // The n-th dispatch of a compiled kernel, counted from 1, fails: with the kernel driver's
  // exception code `queue_error`, or without one by a memory fault.
  uint64_t fail_dispatch = 0;
  uint64_t queue_error = 0;
};

}  // namespace keel::amd_gpu
