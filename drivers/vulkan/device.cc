#include "drivers/vulkan/device.h"

#include <algorithm>
#include <numeric>

#include "base/arithmetic.h"
#include "drivers/support/forked_exit.h"
#include "drivers/vulkan/driver.h"
#include "drivers/vulkan/lavapipe_llvm.h"
#include "drivers/vulkan/memory.h"
#include "drivers/vulkan/module.h"

namespace keel::vulkan {
namespace {

constexpr uint32_t kMostEngines = 8;

// The loader knows a driver by this function. NVIDIA's keeps its state in further libraries.
bool is_vulkan_vendors(const base::LoadedLibrary& library) {
  return library.is_named_like({"libnvidia-", "libEGL_nvidia", "libGLX_nvidia"}) ||
         library.names_symbol("vk_icdGetInstanceProcAddr");
}

driver::Discovery discover() {
  const InstanceApi instance;
  driver::Discovery found;
  for (VkPhysicalDevice handle :
       enumerate<VkPhysicalDevice>(instance.EnumeratePhysicalDevices, instance.instance)) {
    try {
      found.devices.push_back(std::make_unique<Device>(instance, handle));
    } catch (const base::Failure& failure) {
      VkPhysicalDeviceProperties2 properties{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2};
      instance.GetPhysicalDeviceProperties2(handle, &properties);
      found.leave_out(properties.properties.deviceName, failure.what());
    }
  }
  driver::skip_exit_in_children(is_vulkan_vendors);
  std::ranges::stable_sort(found.devices, {}, [](const auto& device) { return device->info.type; });
  return found;
}

}  // namespace

const keel_driver_t* driver_table() { return driver::table<discover>("vulkan"); }

Device::Device(const InstanceApi& api, VkPhysicalDevice handle, std::optional<uint32_t> family)
    : instance(api), physical(api, handle, family) {
  if (physical.is_lavapipe()) mend_lavapipe_code();
  read_identity();
  read_limits();
  info.features = KEEL_DRIVER_BINDINGS | KEEL_DRIVER_PINNED_IN_KERNELS | KEEL_DRIVER_SUBALLOCATION |
                  KEEL_DRIVER_QUEUE_WAITS | KEEL_DRIVER_GRAPHS | KEEL_DRIVER_NATIVE_STREAMS |
                  KEEL_DRIVER_IMPORTED_MEMORY | KEEL_DRIVER_NATIVE_WAITS |
                  KEEL_DRIVER_NATIVE_SIGNALS;
  set_feature(KEEL_DRIVER_SHARED_MEMORY, physical.shares_memory(api));
  set_feature(KEEL_DRIVER_GROWABLE_MEMORY, physical.sparse_family.has_value());
  set_feature(KEEL_DRIVER_DEVICE_ADDRESSES | KEEL_DRIVER_GUARDS,
              physical.features12.bufferDeviceAddress);
  set_feature(KEEL_DRIVER_REGISTERED_MEMORY,
              physical.has_extension(VK_EXT_EXTERNAL_MEMORY_HOST_EXTENSION_NAME));
  set_feature(KEEL_DRIVER_FREE_MEMORY, physical.has_extension(VK_EXT_MEMORY_BUDGET_EXTENSION_NAME));
  set_feature(KEEL_DRIVER_TIMESTAMPS, physical.family_properties.timestampValidBits > 0);
  set_feature(KEEL_DRIVER_QUEUE_PRIORITY, engine_count() > 1);
  // No fault containment: Vulkan promises none, and on NVIDIA a faulting kernel just never ends.
  set_feature(KEEL_DRIVER_FLOAT64, physical.features.features.shaderFloat64);
  constexpr VkSubgroupFeatureFlags kNeeded =
      VK_SUBGROUP_FEATURE_BALLOT_BIT | VK_SUBGROUP_FEATURE_SHUFFLE_BIT;
  set_feature(KEEL_DRIVER_SUBGROUPS,
              (physical.properties11.subgroupSupportedOperations & kNeeded) == kNeeded);
  set_feature(KEEL_DRIVER_INT64_ATOMICS, physical.features12.shaderBufferInt64Atomics &&
                                             physical.features12.shaderSharedInt64Atomics);
  set_feature(KEEL_DRIVER_ORDERED_ATOMICS, true);
  set_feature(KEEL_DRIVER_LARGE_ARGUMENTS, physical.limits().maxPushConstantsSize >= 1024);
  set_feature(KEEL_DRIVER_COOPERATIVE_MATRICES,
              physical.has_extension("VK_KHR_cooperative_matrix") ||
                  physical.has_extension("VK_NV_cooperative_matrix"));
  set_feature(KEEL_DRIVER_INTEGER_DOT_PRODUCTS, physical.features13.shaderIntegerDotProduct);
  const uint32_t version = physical.properties.properties.apiVersion;
  add_text("vulkan.version",
           base::concat(VK_API_VERSION_MAJOR(version), '.', VK_API_VERSION_MINOR(version), '.',
                        VK_API_VERSION_PATCH(version)));
  add_text("vulkan.uuid", driver::uuid_id(physical.properties11.deviceUUID));
  add_text("vulkan.enabled_extensions", base::join(physical.extensions, " "));
  add_text("vulkan.float_controls", describe_float_controls(physical));
  add_number("vulkan.queue_family", physical.family);
  add_number("vulkan.queues", engine_count());
  add_number("vulkan.push_constants", physical.limits().maxPushConstantsSize, KEEL_PROPERTY_BYTES);
  add_number("vulkan.descriptor_sets", physical.limits().maxBoundDescriptorSets);
  add_number("vulkan.storage_bindings", physical.limits().maxPerStageDescriptorStorageBuffers);
}

Device::~Device() = default;

uint32_t Device::engine_count() const {
  return std::min(physical.family_properties.queueCount, kMostEngines);
}

uint32_t Device::device_heap() const {
  return physical.memory.memoryProperties.memoryTypes[physical.device_memory_type()].heapIndex;
}

void Device::read_identity() {
  const VkPhysicalDeviceProperties& properties = physical.properties.properties;
  const auto& pci = physical.pci;
  info.name = properties.deviceName;
  info.vendor = physical.properties12.driverName;
  info.driver_version = physical.properties12.driverInfo;
  info.type = properties.deviceType == VK_PHYSICAL_DEVICE_TYPE_CPU ? KEEL_DRIVER_CPU
              : properties.deviceType == VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU
                  ? KEEL_DRIVER_INTEGRATED
                  : KEEL_DRIVER_DISCRETE;
  info.physical_id =
      keep(info.type == KEEL_DRIVER_CPU ? "cpu"
           : physical.has_extension(VK_EXT_PCI_BUS_INFO_EXTENSION_NAME)
               ? driver::pci_id(pci.pciDomain, pci.pciBus, pci.pciDevice, pci.pciFunction)
               : driver::uuid_id(physical.properties11.deviceUUID));
  info.target = "vulkan";
  info.newest_code_version[0] = 1;
  info.newest_code_version[1] = physical.version >= VK_API_VERSION_1_3 ? 6 : 5;
}

void Device::read_limits() {
  const VkPhysicalDeviceLimits& limits = physical.limits();
  info.total_memory = physical.memory.memoryProperties.memoryHeaps[device_heap()].size;
  info.max_allocation = std::min(physical.largest_memory(), info.total_memory);
  info.max_local_bytes = limits.maxComputeSharedMemorySize;
  info.subgroup_size = physical.subgroup_size();
  info.max_workgroup_size = limits.maxComputeWorkGroupInvocations;
  std::ranges::copy(limits.maxComputeWorkGroupSize, info.max_workgroup_extent);
  std::ranges::copy(limits.maxComputeWorkGroupCount, info.max_grid);
  info.max_work_items = uint64_t{1} << 32;
  info.binding_alignment[0] = limits.minStorageBufferOffsetAlignment;
  info.binding_alignment[1] = limits.minUniformBufferOffsetAlignment;
  info.max_binding_bytes[0] = limits.maxStorageBufferRange;
  info.max_binding_bytes[1] = limits.maxUniformBufferRange;
  // Vulkan's own pages are much smaller, but each of Keel's is an allocation.
  info.growable_page_size = 2 * base::kMebibyte;
  info.batch_size = 128;
  info.window = 1024;
}

Device::Handles Device::open() {
  if (!vk.device) {
    std::vector<float> priorities(engine_count(), 0.5f);
    if (priorities.size() > 1) priorities.back() = 1;
    constexpr auto kType = VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO;
    const std::array<VkDeviceQueueCreateInfo, 2> queues = {
        {{kType, nullptr, 0, physical.family, engine_count(), priorities.data()},
         {kType, nullptr, 0, sparse_family(), 1, priorities.data()}}};
    const VkDeviceCreateInfo create{
        .sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO,
        .pNext = &physical.features,
        .queueCreateInfoCount = sparse_family() == physical.family ? 1u : 2u,
        .pQueueCreateInfos = queues.data(),
        .enabledExtensionCount = static_cast<uint32_t>(physical.extensions.size()),
        .ppEnabledExtensionNames = physical.extensions.data()};
    VkDevice device = VK_NULL_HANDLE;
    check(instance.CreateDevice(physical.handle, &create, nullptr, &device), "open the device");
    vk = DeviceApi(instance, device);
  }
  driver::skip_exit_in_children(is_vulkan_vendors);
  engines_.resize(engine_count());
  for (uint32_t index = 0; index < engine_count(); ++index)
    vk.GetDeviceQueue(vk.device, physical.family, index, &engines_[index].queue);
  if (sparse_family() != physical.family)
    vk.GetDeviceQueue(vk.device, sparse_family(), 0, &sparse_engine_.queue);
  pipeline_cache = {vk, vk.CreatePipelineCache,
                    VkPipelineCacheCreateInfo{VK_STRUCTURE_TYPE_PIPELINE_CACHE_CREATE_INFO},
                    "create a pipeline cache"};
  constants_ = std::make_unique<Memory>(*this, KEEL_MEMORY_PINNED, 512);
  auto* bytes = static_cast<uint8_t*>(constants_->info.host_pointer);
  std::iota(bytes, bytes + 256, 0);
  return {reinterpret_cast<uint64_t>(vk.device), reinterpret_cast<uint64_t>(physical.handle),
          reinterpret_cast<uint64_t>(instance.instance), physical.family};
}

std::unique_ptr<driver::Device> Device::import(const keel_native_t& native) {
  if (native.handles[1] == 0 || native.handles[2] == 0) {
    base::fail(KEEL_ERROR_INVALID_ARGUMENT,
               "a VkDevice needs its VkPhysicalDevice and its VkInstance");
  }
  auto device = std::make_unique<Device>(
      InstanceApi(reinterpret_cast<VkInstance>(native.handles[2])),
      reinterpret_cast<VkPhysicalDevice>(native.handles[1]), native.handles[3]);
  if (!std::ranges::equal(device->physical.properties11.deviceUUID,
                          physical.properties11.deviceUUID))
    return nullptr;
  // The functions of extensions that the caller did not enable are null.
  device->vk = DeviceApi(device->instance, reinterpret_cast<VkDevice>(native.handles[0]));
  if (!device->vk.GetMemoryHostPointerPropertiesEXT)
    device->info.features &= ~uint64_t{KEEL_DRIVER_REGISTERED_MEMORY};
  if (!device->vk.GetMemoryFdKHR) device->info.features &= ~uint64_t{KEEL_DRIVER_SHARED_MEMORY};
  return device;
}

// A kernel that does not read its guard is called off by conditional rendering.
bool Device::can_guard(const driver::Command& command) noexcept {
  if (command.type != KEEL_DRIVER_LAUNCH) return own_kernels.can_transfer(command);
  if (command.launch.grid_memory) return command.launch.grid_offset % sizeof(uint32_t) == 0;
  return driver::as<Kernel>(command.launch.kernel).reads_own_guard ||
         physical.conditions.conditionalRendering;
}

uint64_t Device::free_memory() {
  VkPhysicalDeviceMemoryBudgetPropertiesEXT budget{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MEMORY_BUDGET_PROPERTIES_EXT};
  VkPhysicalDeviceMemoryProperties2 memory{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MEMORY_PROPERTIES_2,
                                           &budget};
  instance.GetPhysicalDeviceMemoryProperties2(physical.handle, &memory);
  const uint32_t heap = device_heap();
  return budget.heapBudget[heap] - std::min(budget.heapUsage[heap], budget.heapBudget[heap]);
}

}  // namespace keel::vulkan
