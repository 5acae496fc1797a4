// All the memory that Keel keeps for one device: a pool for each kind, and the staging buffers.
//
// It takes the pools' memory from the driver, retries an allocation when memory is short, and frees
// cached memory in the background, on the device's reaper.
#pragma once

#include <array>

#include "runtime/device/physical_device.h"
#include "runtime/memory/pool.h"
#include "runtime/memory/staging.h"

namespace keel::runtime {

class DeviceMemory final : public DeviceComponent, private PoolSource, private Task {
 public:
  static DeviceMemory& of(PhysicalDevice& physical) { return physical.component<DeviceMemory>(); }

  explicit DeviceMemory(PhysicalDevice& physical);

  // Refuses a kind that the device lacks.
  Pool& pool(keel_memory_kind_t kind);

  // These block when the pool has nothing cached. `queue` is as for Pool::allocate.
  Ref<Allocation> allocate(Pool& pool, uint64_t size, bool pooled, QueueId queue = kNoQueue);
  Ref<Allocation> allocate_bounce_buffer(uint64_t size) {
    return allocate(bounce_buffers_, size, true);
  }

  // Blocks. As keel_pool_trim.
  void trim(keel_memory_kind_t kind, uint64_t keep_bytes);

  Staging staging;
  std::atomic<uint32_t> large_bounce_rings{0};  // That the device's queues have.

 private:
  Pool make_pool(keel_memory_kind_t kind);
  void trim_staging() noexcept;

  keel_driver_memory_t* take(keel_memory_kind_t kind, uint64_t size,
                             keel_driver_memory_info_t& info) override;
  void give_back(keel_driver_memory_t* memory) noexcept override;
  void request_shrink() noexcept override;
  void request_sweep() noexcept override { Process::get().sweeper.schedule(); }

  void free_cached_memory() noexcept override;
  void on_last_user_gone() noexcept override { request_shrink(); }
  void on_sweep() noexcept override;

  void run() noexcept override;

  PhysicalDevice& physical_;
  std::array<Pool, KEEL_MEMORY_MANAGED + 1> pools_;
  Pool bounce_buffers_;  // Apart from the pinned pool, whose limit and statistics are the user's.
  std::atomic<bool> shrink_posted_{false};
  std::atomic<bool> sweep_due_{false};
};

}  // namespace keel::runtime
