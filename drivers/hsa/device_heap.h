// The memory behind `malloc` in HIP's kernels. The allocator is in the kernels' own code. It keeps
// its state in one block, and asks the host for slabs and for large allocations.
#pragma once

#include <map>
#include <memory>
#include <mutex>

#include "drivers/hsa/memory.h"

namespace keel::hsa {

// Thread-safe. It lasts as long as the device, since an allocation outlives its kernel's module.
class DeviceHeap {
 public:
  explicit DeviceHeap(const Device& device) : device_(device) {}

  // Of the allocator's state, which the first call makes.
  uint64_t address();
  // 0 if there is no memory.
  uint64_t allocate(uint64_t size);
  // False if `allocate` did not give this address.
  bool free(uint64_t address);

 private:
  const Device& device_;
  std::mutex state_mutex_;  // Guards `state_`. Held while waiting for the GPU.
  std::unique_ptr<Memory> state_;
  std::mutex mutex_;  // Guards `allocations_`.
  std::map<uint64_t, std::unique_ptr<Memory>> allocations_;
};

}  // namespace keel::hsa
