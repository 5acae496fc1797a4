#pragma once

#include <atomic>

#include "drivers/support/driver.h"
#include "drivers/vulkan/argument_pool.h"
#include "drivers/vulkan/clock.h"
#include "drivers/vulkan/engines.h"
#include "drivers/vulkan/own_kernels.h"
#include "drivers/vulkan/physical.h"

namespace keel::vulkan {

class Memory;

class Device final : public driver::Device {
 public:
  // With a family, for a VkDevice of the caller's.
  Device(const InstanceApi& instance, VkPhysicalDevice handle, std::optional<uint32_t> family = {});
  ~Device() override;

  Handles open() override;
  uint64_t free_memory() override;
  std::unique_ptr<driver::Memory> allocate(keel_memory_kind_t kind, uint64_t size) override;
  std::unique_ptr<driver::Memory> register_memory(void* pointer, uint64_t size,
                                                  const driver::Loan& loan) override;
  std::unique_ptr<driver::Module> load(driver::Bytes code, const char* options) override;
  std::unique_ptr<driver::Queue> create_queue(int32_t priority) override;
  std::unique_ptr<driver::Graph> create_graph(const keel_driver_replay_t& nodes) override;

  std::unique_ptr<driver::Device> import(const keel_native_t& native) override;
  std::unique_ptr<driver::Memory> import_memory(const keel_native_t& native,
                                                uint64_t size) override;
  std::unique_ptr<driver::Memory> share(int descriptor, uint64_t size) override;
  std::unique_ptr<driver::Memory> reserve(uint64_t size) override;
  bool can_guard(const driver::Command& command) noexcept override;

  // Each of its first 256 bytes holds its own offset. The rest stands in for empty buffers.
  const Memory& constants() const { return *constants_; }

  const InstanceApi instance;
  const Physical physical;
  DeviceApi vk;
  PipelineCache pipeline_cache;
  mutable Clock clock{physical.family_properties.timestampValidBits,
                      physical.limits().timestampPeriod};
  mutable std::atomic<uint64_t> allocations{0};   // Of VkDeviceMemory.
  mutable std::atomic<uint64_t> sparse_bytes{0};  // Of all sparse buffers.
  // Unfinished submissions that wait for a semaphore of the user's.
  mutable std::atomic<uint64_t> native_waits{0};
  mutable ArgumentPool argument_pool{*this};
  OwnKernels own_kernels{*this};

 private:
  uint32_t engine_count() const;
  uint32_t sparse_family() const { return physical.sparse_family.value_or(physical.family); }
  uint32_t device_heap() const;
  void read_identity();
  void read_limits();

  Engines engines_;
  Engine sparse_engine_;  // Has no queue if the first of `engines_` serves.
  std::unique_ptr<Memory> constants_;
};

}  // namespace keel::vulkan
