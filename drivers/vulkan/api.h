// The Vulkan loader, opened at run time.
#pragma once

#define VK_NO_PROTOTYPES
#include <vulkan/vulkan_core.h>

#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "base/failure.h"

namespace keel::vulkan {

#define KEEL_VULKAN_INSTANCE_FUNCTIONS(X)      \
  X(CreateDevice)                              \
  X(EnumerateDeviceExtensionProperties)        \
  X(EnumerateDeviceLayerProperties)            \
  X(EnumeratePhysicalDevices)                  \
  X(GetDeviceProcAddr)                         \
  X(GetPhysicalDeviceExternalBufferProperties) \
  X(GetPhysicalDeviceFeatures2)                \
  X(GetPhysicalDeviceMemoryProperties2)        \
  X(GetPhysicalDeviceProperties2)              \
  X(GetPhysicalDeviceQueueFamilyProperties)

// Those of extensions are null where the device lacks them.
#define KEEL_VULKAN_DEVICE_FUNCTIONS(X) \
  X(AllocateCommandBuffers)             \
  X(AllocateDescriptorSets)             \
  X(AllocateMemory)                     \
  X(BeginCommandBuffer)                 \
  X(BindBufferMemory)                   \
  X(CmdBeginConditionalRenderingEXT)    \
  X(CmdBindDescriptorSets)              \
  X(CmdBindPipeline)                    \
  X(CmdCopyBuffer)                      \
  X(CmdDispatch)                        \
  X(CmdDispatchIndirect)                \
  X(CmdEndConditionalRenderingEXT)      \
  X(CmdFillBuffer)                      \
  X(CmdPipelineBarrier)                 \
  X(CmdPushConstants)                   \
  X(CmdResetQueryPool)                  \
  X(CmdUpdateBuffer)                    \
  X(CmdWriteTimestamp)                  \
  X(CreateBuffer)                       \
  X(CreateCommandPool)                  \
  X(CreateComputePipelines)             \
  X(CreateDescriptorPool)               \
  X(CreateDescriptorSetLayout)          \
  X(CreatePipelineCache)                \
  X(CreatePipelineLayout)               \
  X(CreateQueryPool)                    \
  X(CreateSemaphore)                    \
  X(CreateShaderModule)                 \
  X(DestroyBuffer)                      \
  X(DestroyCommandPool)                 \
  X(DestroyDescriptorPool)              \
  X(DestroyDescriptorSetLayout)         \
  X(DestroyPipeline)                    \
  X(DestroyPipelineCache)               \
  X(DestroyPipelineLayout)              \
  X(DestroyQueryPool)                   \
  X(DestroySemaphore)                   \
  X(DestroyShaderModule)                \
  X(EndCommandBuffer)                   \
  X(FreeMemory)                         \
  X(GetBufferDeviceAddress)             \
  X(GetBufferMemoryRequirements)        \
  X(GetDeviceQueue)                     \
  X(GetMemoryFdKHR)                     \
  X(GetMemoryHostPointerPropertiesEXT)  \
  X(GetQueryPoolResults)                \
  X(GetSemaphoreCounterValue)           \
  X(MapMemory)                          \
  X(QueueBindSparse)                    \
  X(QueueSubmit)                        \
  X(ResetCommandPool)                   \
  X(ResetDescriptorPool)                \
  X(UpdateDescriptorSets)               \
  X(WaitSemaphores)

#define KEEL_DECLARE(name) PFN_vk##name name = nullptr;

struct InstanceApi {
  // Opens the loader and creates an instance, which lives for ever. Fails as unavailable.
  InstanceApi();
  // The caller's, which counts as version 1.2.
  explicit InstanceApi(VkInstance foreign);

  VkInstance instance = VK_NULL_HANDLE;
  uint32_t version = 0;
  KEEL_VULKAN_INSTANCE_FUNCTIONS(KEEL_DECLARE)
};

struct DeviceApi {
  DeviceApi() = default;
  DeviceApi(const InstanceApi& instance, VkDevice device);

  VkDevice device = VK_NULL_HANDLE;
  KEEL_VULKAN_DEVICE_FUNCTIONS(KEEL_DECLARE)
};

#undef KEEL_DECLARE

[[noreturn]] void fail_with(VkResult result, std::string_view action);

// `action` completes "cannot ...".
inline void check(VkResult result, std::string_view action) {
  if (result < VK_SUCCESS) [[unlikely]]
    fail_with(result, action);
}

// Owns one of a device's objects.
template <typename T, auto destroy>
class Owned {
 public:
  Owned() = default;
  // `create` is the vkCreate function that takes `info`.
  Owned(const DeviceApi& vk, auto create, const auto& info, std::string_view action) : vk_(&vk) {
    check(create(vk.device, &info, nullptr, &handle_), action);
  }
  Owned(const DeviceApi& vk, T handle) : vk_(&vk), handle_(handle) {}
  Owned(Owned&& other) noexcept { *this = std::move(other); }
  Owned& operator=(Owned&& other) noexcept {
    std::swap(vk_, other.vk_);
    std::swap(handle_, other.handle_);
    return *this;
  }
  ~Owned() {
    if (handle_) (vk_->*destroy)(vk_->device, handle_, nullptr);
  }

  operator T() const { return handle_; }

 private:
  const DeviceApi* vk_ = nullptr;
  T handle_ = VK_NULL_HANDLE;
};

using Buffer = Owned<VkBuffer, &DeviceApi::DestroyBuffer>;
using CommandPool = Owned<VkCommandPool, &DeviceApi::DestroyCommandPool>;
using DescriptorPool = Owned<VkDescriptorPool, &DeviceApi::DestroyDescriptorPool>;
using DeviceMemory = Owned<VkDeviceMemory, &DeviceApi::FreeMemory>;
using Pipeline = Owned<VkPipeline, &DeviceApi::DestroyPipeline>;
using PipelineCache = Owned<VkPipelineCache, &DeviceApi::DestroyPipelineCache>;
using PipelineLayout = Owned<VkPipelineLayout, &DeviceApi::DestroyPipelineLayout>;
using QueryPool = Owned<VkQueryPool, &DeviceApi::DestroyQueryPool>;
using Semaphore = Owned<VkSemaphore, &DeviceApi::DestroySemaphore>;
using SetLayout = Owned<VkDescriptorSetLayout, &DeviceApi::DestroyDescriptorSetLayout>;
using ShaderModule = Owned<VkShaderModule, &DeviceApi::DestroyShaderModule>;

Semaphore create_timeline(const DeviceApi& vk);
VkResult wait_for_timeline(const DeviceApi& vk, VkSemaphore timeline, uint64_t value,
                           uint64_t timeout);

// Calls a function that gives a count and then an array.
template <typename T>
std::vector<T> enumerate(auto function, auto... subject) {
  uint32_t count = 0;
  const auto ask = [&](T* items) {
    if constexpr (std::is_void_v<decltype(function(subject..., &count, items))>) {
      function(subject..., &count, items);
    } else {
      check(function(subject..., &count, items), "list devices or their extensions");
    }
  };
  ask(nullptr);
  std::vector<T> items(count);
  ask(items.data());
  items.resize(count);
  return items;
}

// Adds a struct to the pNext chain of `head`.
void chain(auto& head, auto& link) {
  link.pNext = const_cast<void*>(static_cast<const void*>(std::exchange(head.pNext, &link)));
}

}  // namespace keel::vulkan
