#pragma once

#include "drivers/vulkan/device.h"

namespace keel::vulkan {

// One allocation, with one buffer that spans it.
class Memory final : public driver::Memory {
 public:
  // `imported` is the caller's memory, in whole pages, or null.
  Memory(const Device& device, keel_memory_kind_t kind, uint64_t size, void* imported = nullptr);

  VkBuffer buffer() const { return buffer_; }

 private:
  DeviceMemory memory_;
  Buffer buffer_;
};

}  // namespace keel::vulkan
