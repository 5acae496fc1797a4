// A command buffer, with the barriers that put its commands in order.
#pragma once

#include <vector>

#include "drivers/vulkan/descriptors.h"

namespace keel::vulkan {

class Recording {
 public:
  explicit Recording(const Device& device);
  Recording(const Recording&) = delete;
  ~Recording() { give_back_slots(); }

  VkCommandBuffer handle() const { return commands_; }

  // Forgets what it held, which must have finished.
  void begin(VkCommandBufferUsageFlags usage);
  // Orders the foreign commands between two of these after and before all others.
  void fence_all();
  void record(driver::Commands commands);
  void end();

  // Once it has finished, and will not run again: delivers its timestamps, and frees its slots.
  void retire();

 private:
  void barrier(VkPipelineStageFlags next);
  void launch(const driver::Command& command);
  void launch(const OwnKernels::Launch& own);
  void bind(const keel_driver_launch_t& launch);
  void bind_with_spilled_arguments(const Kernel& kernel, const keel_driver_launch_t& launch);
  void give_back_slots();
  void copy(const keel_driver_copy_t& copy);
  void fill(const keel_driver_fill_t& fill);
  void fill_by_doubling(const keel_driver_fill_t& fill);
  void timestamp(uint64_t* time);

  const Device& device_;
  const DeviceApi& vk_;
  CommandPool pool_;
  VkCommandBuffer commands_ = VK_NULL_HANDLE;
  Descriptors descriptors_;
  VkPipelineStageFlags unfenced_ = 0;  // The stages of the commands since the last barrier.
  const Kernel* bound_ = nullptr;
  std::vector<uint8_t> pushed_;
  std::vector<size_t> slots_;  // Of the device's argument pool.
  std::vector<VkBufferCopy> rows_;
  QueryPool queries_;
  std::vector<uint64_t*> times_;
};

}  // namespace keel::vulkan
