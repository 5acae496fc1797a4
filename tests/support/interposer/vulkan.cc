#include <array>

#include "drivers/vulkan/api.h"
#include "tests/support/interposer/wrap.h"

namespace keel::interposer {
namespace {

struct Vulkan {
  using Status = VkResult;
  static constexpr Status kOutOfMemory = VK_ERROR_OUT_OF_HOST_MEMORY;
  static constexpr auto kInfallible = std::to_array<std::string_view>({"vkResetDescriptorPool"});
  static constexpr auto kDestroyers = std::to_array<Lifetime>({
      {"vkAllocateMemory", "vkFreeMemory"},
      {"vkCreateBuffer", "vkDestroyBuffer"},
      {"vkCreateCommandPool", "vkDestroyCommandPool"},
      {"vkCreateComputePipelines", "vkDestroyPipeline"},
      {"vkCreateDescriptorPool", "vkDestroyDescriptorPool"},
      {"vkCreateDescriptorSetLayout", "vkDestroyDescriptorSetLayout"},
      {"vkCreateDevice", "vkDestroyDevice"},
      {"vkCreatePipelineCache", "vkDestroyPipelineCache"},
      {"vkCreatePipelineLayout", "vkDestroyPipelineLayout"},
      {"vkCreateQueryPool", "vkDestroyQueryPool"},
      {"vkCreateSemaphore", "vkDestroySemaphore"},
      {"vkCreateShaderModule", "vkDestroyShaderModule"},
  });
};

template <typename Owner>
void* wrap_finder(void* address) {
  static PFN_vkVoidFunction (*find)(Owner, const char*) = nullptr;
  find = reinterpret_cast<decltype(find)>(address);
  return reinterpret_cast<void*>(+[](Owner owner, const char* name) {
    return interpose(name, reinterpret_cast<void*>(find(owner, name)));
  });
}

[[gnu::constructor]] void wrap_all() {
#define KEEL_EACH(name) KEEL_WRAP(Vulkan, "vk" #name, PFN_vk##name)
  KEEL_EACH(CreateInstance)
  KEEL_EACH(EnumerateInstanceVersion)
  KEEL_VULKAN_INSTANCE_FUNCTIONS(KEEL_EACH)
  KEEL_VULKAN_DEVICE_FUNCTIONS(KEEL_EACH)
  add_wrapper("vkGetInstanceProcAddr", wrap_finder<VkInstance>);
  add_wrapper("vkGetDeviceProcAddr", wrap_finder<VkDevice>);
}

}  // namespace
}  // namespace keel::interposer
