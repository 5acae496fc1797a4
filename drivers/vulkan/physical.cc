#include "drivers/vulkan/physical.h"

#include <algorithm>
#include <array>

namespace keel::vulkan {
namespace {

// Besides those for shaders, which capabilities.cc lists.
constexpr std::array kUsefulExtensions = {
    VK_EXT_CONDITIONAL_RENDERING_EXTENSION_NAME,
    VK_EXT_EXTERNAL_MEMORY_HOST_EXTENSION_NAME,
    VK_EXT_MEMORY_BUDGET_EXTENSION_NAME,
    VK_EXT_PCI_BUS_INFO_EXTENSION_NAME,
    VK_EXT_SHADER_ATOMIC_FLOAT_EXTENSION_NAME,
    VK_KHR_EXTERNAL_MEMORY_FD_EXTENSION_NAME,
    VK_KHR_SHADER_NON_SEMANTIC_INFO_EXTENSION_NAME,
    "VK_KHR_portability_subset",  // Must be enabled wherever it is offered.
};

// These need features that are not enabled, or are for images.
constexpr VkMemoryPropertyFlags kUnusableMemory = VK_MEMORY_PROPERTY_DEVICE_COHERENT_BIT_AMD |
                                                  VK_MEMORY_PROPERTY_LAZILY_ALLOCATED_BIT |
                                                  VK_MEMORY_PROPERTY_PROTECTED_BIT;

}  // namespace

Physical::Physical(const InstanceApi& instance, VkPhysicalDevice handle,
                   std::optional<uint32_t> chosen_family)
    : handle(handle) {
  instance.GetPhysicalDeviceProperties2(handle, &properties);
  version = std::min(properties.properties.apiVersion, instance.version);
  if (version < VK_API_VERSION_1_2) {
    base::fail(KEEL_ERROR_UNSUPPORTED, "it has Vulkan 1.", VK_API_VERSION_MINOR(version),
               ", and Keel needs 1.2");
  }
  read_extensions(instance);
  chain(properties, properties11);
  chain(properties, properties12);
  if (version >= VK_API_VERSION_1_3) chain(properties, properties13);
  if (has_extension(VK_EXT_PCI_BUS_INFO_EXTENSION_NAME)) chain(properties, pci);
  if (has_extension(VK_EXT_EXTERNAL_MEMORY_HOST_EXTENSION_NAME)) chain(properties, host_memory);
  instance.GetPhysicalDeviceProperties2(handle, &properties);
  instance.GetPhysicalDeviceMemoryProperties2(handle, &memory);
  read_features(instance);
  // Only a device of the caller's comes with a family, and the caller need not have enabled this.
  if (chosen_family) conditions.conditionalRendering = VK_FALSE;
  choose_family(instance, chosen_family);
}

void Physical::read_extensions(const InstanceApi& instance) {
  for (const auto& layer :
       enumerate<VkLayerProperties>(instance.EnumerateDeviceLayerProperties, handle)) {
    if (std::string_view(layer.layerName) == "VK_LAYER_KHRONOS_validation")
      validated_revision = VK_API_VERSION_PATCH(layer.specVersion);
  }
  for (const auto& offered : enumerate<VkExtensionProperties>(
           instance.EnumerateDeviceExtensionProperties, handle, nullptr)) {
    const auto* useful =
        std::ranges::find(kUsefulExtensions, std::string_view(offered.extensionName));
    if (useful != kUsefulExtensions.end()) extensions.push_back(*useful);
    if (const char* name = find_shader_extension(*this, offered.extensionName))
      extensions.push_back(name);
  }
}

bool Physical::has_extension(std::string_view name) const {
  return std::ranges::count(extensions, name) > 0;
}

void Physical::read_features(const InstanceApi& instance) {
  chain(features, features11);
  chain(features, features12);
  if (version >= VK_API_VERSION_1_3) chain(features, features13);
  if (has_extension(VK_EXT_SHADER_ATOMIC_FLOAT_EXTENSION_NAME)) chain(features, atomic_float);
  if (has_extension(VK_EXT_CONDITIONAL_RENDERING_EXTENSION_NAME)) chain(features, conditions);
  shader_features = shader_features_of(extensions);
  for (ExtensionFeatures& some : shader_features) chain(features, some);
  instance.GetPhysicalDeviceFeatures2(handle, &features);
  disable_bounds_checks(shader_features);
  if (!features12.timelineSemaphore)
    base::fail(KEEL_ERROR_UNSUPPORTED, "it has no timeline semaphores");
  features.features.robustBufferAccess = features13.robustImageAccess = features11.protectedMemory =
      VK_FALSE;
  features12.bufferDeviceAddressCaptureReplay = features12.bufferDeviceAddressMultiDevice =
      VK_FALSE;
}

// A family without graphics is preferred, since it does not wait behind a desktop.
void Physical::choose_family(const InstanceApi& instance, std::optional<uint32_t> chosen) {
  const auto families =
      enumerate<VkQueueFamilyProperties>(instance.GetPhysicalDeviceQueueFamilyProperties, handle);
  auto best = std::ranges::max_element(families, {}, [](const VkQueueFamilyProperties& candidate) {
    return std::pair(candidate.queueFlags & VK_QUEUE_COMPUTE_BIT,
                     ~candidate.queueFlags & VK_QUEUE_GRAPHICS_BIT);
  });
  if (chosen) best = families.begin() + std::min<size_t>(*chosen, families.size());
  if (best == families.end() || !(best->queueFlags & VK_QUEUE_COMPUTE_BIT)) {
    base::fail(KEEL_ERROR_UNSUPPORTED,
               chosen ? "that queue family cannot compute" : "it has no compute queue");
  }
  family = best - families.begin();
  family_properties = *best;
  if (chosen) family_properties.queueCount = 1;
  if (!chosen) choose_sparse_family(families);
}

// Binding may wait for the work that is on its queue, so a family that runs no kernels is
// preferred.
void Physical::choose_sparse_family(const std::vector<VkQueueFamilyProperties>& families) {
  if (!features.features.sparseBinding || !features.features.sparseResidencyBuffer) return;
  constexpr VkQueueFlags kPlain = VK_QUEUE_SPARSE_BINDING_BIT | VK_QUEUE_TRANSFER_BIT;
  for (uint32_t index = 0; index < families.size(); ++index) {
    const VkQueueFlags flags = families[index].queueFlags;
    if ((flags & VK_QUEUE_SPARSE_BINDING_BIT) && (!sparse_family || (flags & ~kPlain) == 0))
      sparse_family = index;
  }
}

uint32_t Physical::subgroup_size() const {
  const uint32_t usual = properties11.subgroupSize;
  const bool can_be_required =
      features13.subgroupSizeControl &&
      (properties13.requiredSubgroupSizeStages & VK_SHADER_STAGE_COMPUTE_BIT) &&
      uint64_t{usual} * properties13.maxComputeWorkgroupSubgroups >=
          limits().maxComputeWorkGroupInvocations;
  return !subgroup_size_varies() || can_be_required ? usual : 0;
}

uint64_t Physical::largest_buffer() const {
  return version >= VK_API_VERSION_1_3 ? properties13.maxBufferSize : UINT64_MAX;
}

uint64_t Physical::largest_memory() const {
  return std::min(properties11.maxMemoryAllocationSize, largest_buffer());
}

VkBufferUsageFlags Physical::buffer_usage() const {
  return VK_BUFFER_USAGE_STORAGE_BUFFER_BIT | VK_BUFFER_USAGE_UNIFORM_BUFFER_BIT |
         VK_BUFFER_USAGE_INDIRECT_BUFFER_BIT | VK_BUFFER_USAGE_TRANSFER_SRC_BIT |
         VK_BUFFER_USAGE_TRANSFER_DST_BIT |
         (features12.bufferDeviceAddress ? VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT : 0);
}

// The extension alone promises no kind of handle.
bool Physical::shares_memory(const InstanceApi& instance) const {
  if (!has_extension(VK_KHR_EXTERNAL_MEMORY_FD_EXTENSION_NAME)) return false;
  const VkPhysicalDeviceExternalBufferInfo buffer{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_EXTERNAL_BUFFER_INFO, nullptr, 0, buffer_usage(),
      VK_EXTERNAL_MEMORY_HANDLE_TYPE_OPAQUE_FD_BIT};
  VkExternalBufferProperties external{VK_STRUCTURE_TYPE_EXTERNAL_BUFFER_PROPERTIES};
  instance.GetPhysicalDeviceExternalBufferProperties(handle, &buffer, &external);
  constexpr VkExternalMemoryFeatureFlags kBothWays =
      VK_EXTERNAL_MEMORY_FEATURE_EXPORTABLE_BIT | VK_EXTERNAL_MEMORY_FEATURE_IMPORTABLE_BIT;
  return (external.externalMemoryProperties.externalMemoryFeatures &
          (kBothWays | VK_EXTERNAL_MEMORY_FEATURE_DEDICATED_ONLY_BIT)) == kBothWays;
}

uint32_t Physical::memory_type(uint32_t allowed, VkMemoryPropertyFlags required,
                               VkMemoryPropertyFlags preferred,
                               VkMemoryPropertyFlags avoided) const {
  for (const auto& [with, without] :
       {std::pair(preferred, avoided), {preferred, 0}, {0, avoided}, {0, 0}}) {
    for (uint32_t type = 0; type < memory.memoryProperties.memoryTypeCount; ++type) {
      const VkMemoryPropertyFlags flags = memory.memoryProperties.memoryTypes[type].propertyFlags;
      if ((allowed >> type & 1) &&
          (flags & (required | with | without | kUnusableMemory)) == (required | with))
        return type;
    }
  }
  base::fail(KEEL_ERROR_UNSUPPORTED, "the device has no memory type for this");
}

}  // namespace keel::vulkan
