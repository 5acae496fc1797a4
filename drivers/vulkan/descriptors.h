// The descriptor sets of one command buffer.
#pragma once

#include <vector>

#include "drivers/vulkan/module.h"

namespace keel::vulkan {

class Descriptors {
 public:
  explicit Descriptors(const Device& device) : device_(device) {}

  // Binds the launch's buffers, unless they are bound already. `spilled` holds its other arguments,
  // if the kernel reads those from a buffer.
  void bind(VkCommandBuffer commands, const Kernel& kernel, const keel_driver_launch_t& launch,
            const VkDescriptorBufferInfo* spilled = nullptr);
  // The command buffer has finished, and starts again.
  void reset();

 private:
  struct Pool {
    DescriptorPool handle;
    uint32_t capacity;  // Of sets, and of each type of descriptor.
  };

  VkDescriptorBufferInfo range_of(const keel_driver_argument_t& argument) const;
  VkDescriptorPool pool_with_room(uint32_t needed);

  const Device& device_;
  std::vector<Pool> pools_;
  size_t current_ = 0;
  uint32_t taken_ = 0;  // From the current pool.
  const Kernel* bound_ = nullptr;
  std::vector<VkDescriptorBufferInfo> ranges_;
  std::vector<VkDescriptorSet> sets_;
  std::vector<VkWriteDescriptorSet> writes_;
};

}  // namespace keel::vulkan
