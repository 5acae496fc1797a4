#include "drivers/hsa/device_heap.h"

#include "base/arithmetic.h"
#include "drivers/hsa/device.h"

namespace keel::hsa {
namespace {

constexpr uint64_t kStateBytes = 128 << 10;  // All zeros is an empty heap.
// The allocator finds the slab of an address by rounding it down to this.
constexpr uint64_t kSlabBytes = 2 << 20;

}  // namespace

uint64_t DeviceHeap::address() {
  const std::lock_guard lock(state_mutex_);
  if (!state_) {
    device_.scheduler.refuse_if_lost();
    auto state = Memory::allocate(device_, device_.pools.device, kStateBytes, false);
    check(api().hsa_amd_memory_fill(reinterpret_cast<void*>(state->address(0)), 0, kStateBytes / 4),
          "clear the kernels' heap");
    state_ = std::move(state);
  }
  return state_->address(0);
}

uint64_t DeviceHeap::allocate(uint64_t size) try {
  if (size > device_.info.max_allocation) return 0;
  const uint64_t alignment = size == kSlabBytes ? kSlabBytes : 1;
  auto memory = Memory::allocate(device_, device_.pools.device, size, false);
  if (memory->address(0) % alignment != 0) {
    memory = Memory::allocate(device_, device_.pools.device, size + alignment, false);
  }
  const uint64_t address = base::round_up(memory->address(0), alignment);
  const std::lock_guard lock(mutex_);
  allocations_[address] = std::move(memory);
  return address;
} catch (...) {
  if (base::current_failure().status() != KEEL_ERROR_OUT_OF_MEMORY) throw;
  return 0;
}

bool DeviceHeap::free(uint64_t address) {
  const std::lock_guard lock(mutex_);
  return allocations_.erase(address) != 0;
}

}  // namespace keel::hsa
