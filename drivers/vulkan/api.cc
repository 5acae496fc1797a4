#include "drivers/vulkan/api.h"

#include <algorithm>
#include <array>

#include "base/shared_library.h"

namespace keel::vulkan {
namespace {

struct Error {
  VkResult result;
  const char* name;
  keel_status_t status;
};

#define KEEL_ERROR(name, status) \
  Error { VK_ERROR_##name, "VK_ERROR_" #name, KEEL_ERROR_##status }
constexpr std::array kErrors = {
    KEEL_ERROR(DEVICE_LOST, DEVICE_LOST),
    KEEL_ERROR(EXTENSION_NOT_PRESENT, UNSUPPORTED),
    KEEL_ERROR(FEATURE_NOT_PRESENT, UNSUPPORTED),
    KEEL_ERROR(FRAGMENTATION, OUT_OF_MEMORY),
    KEEL_ERROR(INCOMPATIBLE_DRIVER, UNAVAILABLE),
    KEEL_ERROR(INITIALIZATION_FAILED, UNAVAILABLE),
    KEEL_ERROR(INVALID_EXTERNAL_HANDLE, INVALID_ARGUMENT),
    KEEL_ERROR(INVALID_SHADER_NV, COMPILE_FAILED),
    KEEL_ERROR(LAYER_NOT_PRESENT, UNAVAILABLE),
    KEEL_ERROR(MEMORY_MAP_FAILED, OUT_OF_MEMORY),
    KEEL_ERROR(OUT_OF_DEVICE_MEMORY, OUT_OF_MEMORY),
    KEEL_ERROR(OUT_OF_HOST_MEMORY, OUT_OF_MEMORY),
    KEEL_ERROR(OUT_OF_POOL_MEMORY, OUT_OF_MEMORY),
    KEEL_ERROR(TOO_MANY_OBJECTS, OUT_OF_MEMORY),
    KEEL_ERROR(UNKNOWN, INTERNAL),
};
#undef KEEL_ERROR

PFN_vkGetInstanceProcAddr open_loader() {
  PFN_vkGetInstanceProcAddr find = nullptr;
  base::SharedLibrary("libvulkan.so.1", "Install the Vulkan loader, libvulkan1.")
      .bind(find, "vkGetInstanceProcAddr");
  return find;
}

std::pair<VkInstance, uint32_t> create_instance() {
  const PFN_vkGetInstanceProcAddr find = open_loader();
  VkInstance instance = VK_NULL_HANDLE;
  uint32_t version = 0;
  const auto read_version =
      reinterpret_cast<PFN_vkEnumerateInstanceVersion>(find(nullptr, "vkEnumerateInstanceVersion"));
  if (read_version) check(read_version(&version), "read the loader's version");
  if (version < VK_API_VERSION_1_2) {
    base::fail(KEEL_ERROR_UNAVAILABLE, "the Vulkan loader is older than 1.2. Upgrade libvulkan1.");
  }
  version = std::min(version, VK_API_VERSION_1_3);
  const VkApplicationInfo application{
      .sType = VK_STRUCTURE_TYPE_APPLICATION_INFO, .pEngineName = "Keel", .apiVersion = version};
  const VkInstanceCreateInfo info{.sType = VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO,
                                  .pApplicationInfo = &application};
  const VkResult result = reinterpret_cast<PFN_vkCreateInstance>(find(nullptr, "vkCreateInstance"))(
      &info, nullptr, &instance);
  if (result == VK_ERROR_INCOMPATIBLE_DRIVER) {
    base::fail(KEEL_ERROR_UNAVAILABLE,
               "the Vulkan loader found no driver. Install a GPU vendor's, or mesa-vulkan-drivers "
               "for the CPU.");
  }
  check(result, "start Vulkan");
  return {instance, version};
}

}  // namespace

InstanceApi::InstanceApi() {
  const auto [created, created_version] = create_instance();
  *this = InstanceApi(created);
  version = created_version;
}

InstanceApi::InstanceApi(VkInstance foreign) : instance(foreign), version(VK_API_VERSION_1_2) {
  const PFN_vkGetInstanceProcAddr find = open_loader();
#define KEEL_BIND(name) name = reinterpret_cast<PFN_vk##name>(find(instance, "vk" #name));
  KEEL_VULKAN_INSTANCE_FUNCTIONS(KEEL_BIND)
#undef KEEL_BIND
}

DeviceApi::DeviceApi(const InstanceApi& instance, VkDevice device) : device(device) {
#define KEEL_BIND(name) \
  name = reinterpret_cast<PFN_vk##name>(instance.GetDeviceProcAddr(device, "vk" #name));
  KEEL_VULKAN_DEVICE_FUNCTIONS(KEEL_BIND)
#undef KEEL_BIND
}

Semaphore create_timeline(const DeviceApi& vk) {
  const VkSemaphoreTypeCreateInfo type{VK_STRUCTURE_TYPE_SEMAPHORE_TYPE_CREATE_INFO, nullptr,
                                       VK_SEMAPHORE_TYPE_TIMELINE};
  return {vk, vk.CreateSemaphore,
          VkSemaphoreCreateInfo{VK_STRUCTURE_TYPE_SEMAPHORE_CREATE_INFO, &type},
          "create a semaphore"};
}

VkResult wait_for_timeline(const DeviceApi& vk, VkSemaphore timeline, uint64_t value,
                           uint64_t timeout) {
  const VkSemaphoreWaitInfo wait{
      VK_STRUCTURE_TYPE_SEMAPHORE_WAIT_INFO, nullptr, 0, 1, &timeline, &value};
  return vk.WaitSemaphores(vk.device, &wait, timeout);
}

void fail_with(VkResult result, std::string_view action) {
  const auto* found = std::ranges::find(kErrors, result, &Error::result);
  const Error error =
      found == kErrors.end() ? Error{result, "Vulkan error", KEEL_ERROR_INTERNAL} : *found;
  base::fail(error.status, "cannot ", action, ": ", error.name, " (", static_cast<int>(result),
             ")");
}

}  // namespace keel::vulkan
