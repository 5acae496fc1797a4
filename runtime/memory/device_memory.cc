#include "runtime/memory/device_memory.h"

namespace keel::runtime {

DeviceMemory::DeviceMemory(PhysicalDevice& physical)
    : staging(physical),
      physical_(physical),
      pools_{make_pool(KEEL_MEMORY_DEVICE), make_pool(KEEL_MEMORY_PINNED),
             make_pool(KEEL_MEMORY_FINE_GRAINED), make_pool(KEEL_MEMORY_MANAGED)},
      bounce_buffers_(make_pool(KEEL_MEMORY_PINNED)) {}

Pool DeviceMemory::make_pool(keel_memory_kind_t kind) {
  return {*this,
          physical_.reaper,
          {.device = &physical_,
           .device_id = physical_.id,
           .kind = kind,
           .total_memory = physical_.info.total_memory,
           .max_allocation = physical_.info.max_allocation,
           .can_suballocate = physical_.has(KEEL_DRIVER_SUBALLOCATION),
           .frees_are_costly =
               kind != KEEL_MEMORY_DEVICE && physical_.has(KEEL_DRIVER_COSTLY_HOST_FREES)}};
}

Pool& DeviceMemory::pool(keel_memory_kind_t kind) {
  if (kind == KEEL_MEMORY_REGISTERED)
    fail(KEEL_ERROR_INVALID_ARGUMENT, "registered memory has no pool: use keel_buffer_register");
  if (kind >= pools_.size()) fail(KEEL_ERROR_INVALID_ARGUMENT, "there is no memory kind ", kind);
  if (kind == KEEL_MEMORY_FINE_GRAINED) physical_.require(KEEL_DRIVER_FINE_GRAINED_MEMORY);
  if (kind == KEEL_MEMORY_MANAGED) physical_.require(KEEL_DRIVER_MANAGED_MEMORY);
  return pools_[kind];
}

Ref<Allocation> DeviceMemory::allocate(Pool& pool, uint64_t size, bool pooled, QueueId queue) {
  pool.check_size(size);
  return physical_.retry_if_out_of_memory([&](bool memory_is_short) {
    return pooled ? pool.allocate(size, queue, memory_is_short) : pool.allocate_unpooled(size);
  });
}

void DeviceMemory::trim(keel_memory_kind_t kind, uint64_t keep_bytes) {
  Pool& trimmed = pool(kind);
  if (is_exiting()) return;
  physical_.finish_releases(0);
  trimmed.trim(keep_bytes);
  if (kind == KEEL_MEMORY_PINNED && keep_bytes == 0) trim_staging();
}

void DeviceMemory::trim_staging() noexcept {
  bounce_buffers_.trim(0);
  staging.trim();
}

keel_driver_memory_t* DeviceMemory::take(keel_memory_kind_t kind, uint64_t size,
                                         keel_driver_memory_info_t& info) {
  return physical_.allocate(kind, size, info).release();
}

void DeviceMemory::give_back(keel_driver_memory_t* memory) noexcept {
  physical_.table.memory_destroy(memory);
  physical_.reaper.end_step();
}

void DeviceMemory::request_shrink() noexcept {
  if (!shrink_posted_.exchange(true)) physical_.reaper.post(*this);
}

void DeviceMemory::free_cached_memory() noexcept {
  for (Pool& each : pools_) each.trim(0);
  trim_staging();
}

void DeviceMemory::on_sweep() noexcept {
  sweep_due_ = true;
  request_shrink();
}

// Runs on the reaper.
void DeviceMemory::run() noexcept {
  shrink_posted_ = false;
  if (!physical_.has_users()) return free_cached_memory();
  for (Pool& each : pools_) each.shrink();
  if (!sweep_due_.exchange(false)) return;
  for (Pool& each : pools_) each.sweep();
  bounce_buffers_.sweep();
  staging.sweep();
}

}  // namespace keel::runtime
