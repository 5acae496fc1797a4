// What a physical device has and can do.
#pragma once

#include <optional>
#include <vector>

#include "drivers/vulkan/api.h"
#include "drivers/vulkan/capabilities.h"

namespace keel::vulkan {

// Its structs point to each other, so it stays in place.
struct Physical {
  // Refuses a device that lacks what Keel needs.
  Physical(const InstanceApi& instance, VkPhysicalDevice handle,
           std::optional<uint32_t> chosen_family);
  Physical(const Physical&) = delete;

  const VkPhysicalDeviceLimits& limits() const { return properties.properties.limits; }
  bool is_nvidia() const { return properties12.driverID == VK_DRIVER_ID_NVIDIA_PROPRIETARY; }
  bool is_lavapipe() const { return properties12.driverID == VK_DRIVER_ID_MESA_LLVMPIPE; }
  bool has_extension(std::string_view name) const;
  // Whether the device's compiler chooses among several sizes of subgroup.
  bool subgroup_size_varies() const {
    return properties13.minSubgroupSize != properties13.maxSubgroupSize;
  }
  // The size that every kernel has or can be made to have, or 0 if there is none.
  uint32_t subgroup_size() const;
  uint64_t largest_buffer() const;
  // The most bytes in one allocation with one buffer on it.
  uint64_t largest_memory() const;
  VkBufferUsageFlags buffer_usage() const;
  // Whether buffers can be exported as file descriptors, and imported.
  bool shares_memory(const InstanceApi& instance) const;

  // The best of `allowed` with all of `required`: with `preferred`, and without `avoided`.
  uint32_t memory_type(uint32_t allowed, VkMemoryPropertyFlags required,
                       VkMemoryPropertyFlags preferred, VkMemoryPropertyFlags avoided) const;
  uint32_t device_memory_type(uint32_t allowed = UINT32_MAX) const {
    return memory_type(allowed, 0, VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT,
                       VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT);
  }

  VkPhysicalDevice handle;
  uint32_t version = 0;
  std::vector<const char*> extensions;  // Those that Keel uses and the device has.
  uint32_t validated_revision =
      UINT32_MAX;  // The validation layer's VK_HEADER_VERSION, if it is on.
  uint32_t family = 0;
  // The family whose queue binds the pages of sparse buffers, if the device can have such buffers.
  std::optional<uint32_t> sparse_family;
  VkQueueFamilyProperties family_properties{};
  VkPhysicalDeviceMemoryProperties2 memory{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MEMORY_PROPERTIES_2};

  VkPhysicalDeviceProperties2 properties{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2};
  VkPhysicalDeviceVulkan11Properties properties11{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_PROPERTIES};
  VkPhysicalDeviceVulkan12Properties properties12{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_PROPERTIES};
  VkPhysicalDeviceVulkan13Properties properties13{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_3_PROPERTIES};
  VkPhysicalDevicePCIBusInfoPropertiesEXT pci{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PCI_BUS_INFO_PROPERTIES_EXT};
  VkPhysicalDeviceExternalMemoryHostPropertiesEXT host_memory{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_EXTERNAL_MEMORY_HOST_PROPERTIES_EXT};

  // As they are enabled: all that the device has, but for those that slow it down.
  VkPhysicalDeviceFeatures2 features{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2};
  VkPhysicalDeviceVulkan11Features features11{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_FEATURES};
  VkPhysicalDeviceVulkan12Features features12{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES};
  VkPhysicalDeviceVulkan13Features features13{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_3_FEATURES};
  VkPhysicalDeviceShaderAtomicFloatFeaturesEXT atomic_float{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_ATOMIC_FLOAT_FEATURES_EXT};
  VkPhysicalDeviceConditionalRenderingFeaturesEXT conditions{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_CONDITIONAL_RENDERING_FEATURES_EXT};
  std::vector<ExtensionFeatures> shader_features;

 private:
  void read_extensions(const InstanceApi& instance);
  void read_features(const InstanceApi& instance);
  void choose_family(const InstanceApi& instance, std::optional<uint32_t> chosen);
  void choose_sparse_family(const std::vector<VkQueueFamilyProperties>& families);
};

}  // namespace keel::vulkan
