// Memory for the arguments of kernels that have more than fit in push constants. Each such launch
// takes a slot, which its command buffer holds for as long as it may run. All queues and graphs of
// a device share the pool, since a device allows few allocations and makes them slowly.
#pragma once

#include <memory>
#include <mutex>
#include <set>
#include <span>
#include <vector>

#include "drivers/vulkan/api.h"

namespace keel::vulkan {

class Device;
class Memory;

inline constexpr uint32_t kMostArgumentBytes = 4096;

class ArgumentPool {
 public:
  struct Slot {
    size_t number;
    VkDescriptorBufferInfo range;
  };

  explicit ArgumentPool(const Device& device);
  ~ArgumentPool();

  // A slot that holds `arguments`.
  Slot take(std::span<const uint8_t> arguments);
  void give_back(std::span<const size_t> slots);

 private:
  struct Block {
    std::unique_ptr<Memory> memory;
    size_t taken = 0;
  };

  void grow();

  const Device& device_;
  std::mutex mutex_;  // Guards the rest.
  std::vector<Block> blocks_;
  std::set<size_t> free_;  // The lowest is taken first, so that the last blocks can be freed.
};

}  // namespace keel::vulkan
