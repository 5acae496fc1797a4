#pragma once

#include "drivers/vulkan/device.h"

namespace keel::vulkan {

// Where memory comes from, if it is not just Vulkan's.
struct Origin {
  VkExternalMemoryHandleTypeFlagBits type{};
  void* host = nullptr;  // The caller's memory, in whole pages.
  int descriptor = -1;   // To import. Without one, the memory can be exported.
  // For pinned memory that the host only writes: the device's own, if the host can reach it.
  bool prefers_device = false;
};

// Refuses as out of memory. Past one of its limits, Vulkan owes no error.
void check_size(uint64_t size, uint64_t limit, const char* what);

// Takes its amount off one of the device's counts when it ends.
struct Uncount {
  void operator()(std::atomic<uint64_t>* count) const { *count -= amount; }

  uint64_t amount = 1;
};
using Counted = std::unique_ptr<std::atomic<uint64_t>, Uncount>;

// For one VkDeviceMemory. Refuses one too many.
Counted count_allocation(const Device& device);

// One allocation, with one buffer that spans it.
class Memory : public driver::Memory {
 public:
  Memory(const Device& device, keel_memory_kind_t kind, uint64_t size, const Origin& origin = {});
  Memory(const Device& device, VkBuffer borrowed);

  int export_descriptor() override;

  VkBuffer buffer() const { return reinterpret_cast<VkBuffer>(info.native[0]); }

 private:
  void allocate(keel_memory_kind_t kind, const Origin& origin);
  void describe(VkBuffer buffer);

  const Device& device_;
  Counted counted_;
  DeviceMemory memory_;
  Buffer buffer_;
};

}  // namespace keel::vulkan
