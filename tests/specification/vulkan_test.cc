#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>
#include <vulkan/vulkan_core.h>

#include <algorithm>
#include <array>
#include <cstdlib>

#include "tests/specification/vendor.h"

namespace keel::specification {
namespace {

// `change` gets each struct of the answer.
void change_properties(void (*change)(VkBaseOutStructure&)) {
  static const auto kChange = change;
  SUBSTITUTE(vkGetPhysicalDeviceProperties2, [](auto device, auto* properties) {
    ORIGINAL(vkGetPhysicalDeviceProperties2)(device, properties);
    for (auto* link = reinterpret_cast<VkBaseOutStructure*>(properties); link; link = link->pNext)
      kChange(*link);
  });
}

void change_limits(void (*change)(VkPhysicalDeviceLimits&)) {
  static const auto kChange = change;
  change_properties([](VkBaseOutStructure& link) {
    if (link.sType == VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2)
      kChange(reinterpret_cast<VkPhysicalDeviceProperties2&>(link).properties.limits);
  });
}

void change_memory(void (*change)(VkPhysicalDeviceMemoryProperties&)) {
  static const auto kChange = change;
  SUBSTITUTE(vkGetPhysicalDeviceMemoryProperties2, [](auto device, auto* properties) {
    ORIGINAL(vkGetPhysicalDeviceMemoryProperties2)(device, properties);
    kChange(properties->memoryProperties);
  });
}

TEST(Vulkan, AllocationsStopAtTheDevicesCount) {
  in_own_process([] {
    change_limits([](auto& limits) { limits.maxMemoryAllocationCount = 10; });
    const Device device = Instance::create().device();
    const auto allocate = [&] {
      return device.allocate(4, KEEL_MEMORY_DEVICE, KEEL_BUFFER_UNPOOLED);
    };
    std::vector<Buffer> buffers(9);  // The device itself has one.
    std::ranges::generate(buffers, allocate);
    EXPECT_THAT(allocate, FailsWith(KEEL_ERROR_OUT_OF_MEMORY, "no more than 10 allocations"));
    EXPECT_EQ(interposer::live_objects().at("vkFreeMemory"), 10);
    buffers.pop_back();
    EXPECT_NO_THROW(allocate());
  });
}

TEST(Vulkan, BuffersMayBeSmallerThanAllocations) {
  in_own_process([] {
    change_properties([](VkBaseOutStructure& link) {
      if (link.sType == VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_3_PROPERTIES)
        reinterpret_cast<VkPhysicalDeviceVulkan13Properties&>(link).maxBufferSize = 1 << 20;
    });
    const Device device = Instance::create().device();
    std::vector<uint8_t> host(2 << 20);
    EXPECT_EQ(device.number("max_allocation"), 1u << 20);
    EXPECT_THAT([&] { device.register_memory(host.data(), host.size()); },
                FailsWith(KEEL_ERROR_OUT_OF_MEMORY, "largest allocation"));
  });
}

TEST(Vulkan, MappingThatFailsWithoutSayingSoIsRefused) {
  in_own_process([] {
    SUBSTITUTE(vkMapMemory, [](auto, auto, auto, auto, auto, void** pointer) {
      *pointer = MAP_FAILED;
      return VK_SUCCESS;
    });
    EXPECT_THAT([] { Instance::create().device().create_queue(); },
                FailsWith(KEEL_ERROR_UNAVAILABLE, "XDG_RUNTIME_DIR"));
  });
}

TEST(Vulkan, AllocationMustFitItsHeap) {
  in_own_process([] {
    change_memory([](auto& memory) {
      for (VkMemoryHeap& heap : memory.memoryHeaps) heap.size = 1 << 20;
    });
    const Device device = Instance::create().device();
    std::vector<uint8_t> host(2 << 20);
    EXPECT_THAT([&] { device.register_memory(host.data(), host.size()); },
                FailsWith(KEEL_ERROR_OUT_OF_MEMORY, "heap"));
  });
}

TEST(Vulkan, MemoryThatNeedsAnotherFeatureIsNotUsed) {
  in_own_process([] {
    change_memory([](auto& memory) {
      for (VkMemoryType& type : memory.memoryTypes)
        type.propertyFlags |= VK_MEMORY_PROPERTY_DEVICE_COHERENT_BIT_AMD;
    });
    EXPECT_THAT(Instance::create().drivers().at(0).reason, testing::HasSubstr("no memory type"));
  });
}

TEST(Vulkan, KernelMustFitTheDevicesCountOfResources) {
  in_own_process([] {
    change_limits([](auto& limits) { limits.maxPerStageResources = 2; });
    const Device device = Instance::create().device();
    expect_stirs(device, device.load(code().find("stir.spv")), device.allocate(256));
    EXPECT_THAT([&] { device.load(code().find("combine.spv")).kernel(); },
                FailsWith(KEEL_ERROR_UNSUPPORTED, "uses 3 buffers, and the device has 2"));
  });
}

TEST(Vulkan, ExtensionAloneDoesNotMakeMemoryExportable) {
  in_own_process([] {
    SUBSTITUTE(vkGetPhysicalDeviceExternalBufferProperties, [](auto, auto*, auto* answer) {
      answer->externalMemoryProperties = {VK_EXTERNAL_MEMORY_FEATURE_IMPORTABLE_BIT};
    });
    EXPECT_FALSE(Instance::create().device().has("exportable_memory"));
  });
}

// Whether a forked child that exits runs a handler from before the driver's start.
bool child_runs_early_handler(bool open_device) {
  static const pid_t kParent = getpid();
  std::atexit([] {
    if (getpid() != kParent) _exit(1);
  });
  const Device device = Instance::create().device();
  if (open_device) device.create_queue().finish();
  const pid_t child = fork();
  if (child == 0) std::exit(0);
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_TRUE(WIFEXITED(status));
  return WEXITSTATUS(status) == 1;
}

TEST(Vulkan, ForkedChildRunsItsOwnExitHandlers) {
  for (const bool open_device : {false, true})
    in_own_process([&] { EXPECT_TRUE(child_runs_early_handler(open_device)); });
}

TEST(Vulkan, SubgroupSizeThatMayVaryIsRequiredOrElseNotReported) {
  for (const bool can_be_required : {true, false}) {
    in_own_process([&] {
      static const bool kCanBeRequired = can_be_required;
      change_properties([](VkBaseOutStructure& link) {
        if (link.sType != VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_3_PROPERTIES) return;
        auto& properties = reinterpret_cast<VkPhysicalDeviceVulkan13Properties&>(link);
        properties.minSubgroupSize = 2;
        properties.maxComputeWorkgroupSubgroups = 1024;
        if (!kCanBeRequired) properties.requiredSubgroupSizeStages = 0;
      });
      static uint64_t required = KEEL_UNKNOWN;
      SUBSTITUTE(vkCreateComputePipelines, [](auto device, auto cache, auto count, auto* info,
                                              auto* allocator, auto* out) {
        using Size = VkPipelineShaderStageRequiredSubgroupSizeCreateInfo;
        if (const auto* size = static_cast<const Size*>(info->stage.pNext))
          required = size->requiredSubgroupSize;
        return ORIGINAL(vkCreateComputePipelines)(device, cache, count, info, allocator, out);
      });
      const Kernel kernel = Instance::create().device().load(code().find("stir.spv")).kernel();
      EXPECT_EQ(kernel.info().subgroup_size, required);
      EXPECT_EQ(required != KEEL_UNKNOWN, can_be_required);
    });
  }
}

TEST(Vulkan, TimestampsRiseAcrossAWrap) {
  in_own_process([] {
    change_limits([](auto& limits) { limits.timestampPeriod = 10; });
    SUBSTITUTE(vkGetPhysicalDeviceQueueFamilyProperties,
               [](auto device, uint32_t* count, auto* families) {
                 ORIGINAL(vkGetPhysicalDeviceQueueFamilyProperties)(device, count, families);
                 for (uint32_t index = 0; families && index < *count; ++index)
                   families[index].timestampValidBits = 36;
               });
    SUBSTITUTE(vkGetQueryPoolResults, [](auto, auto, auto, auto, auto, void* out, auto, auto) {
      static uint64_t ticks = -150;
      *static_cast<uint64_t*>(out) = (ticks += 100) % (uint64_t{1} << 36);
      return VK_SUCCESS;
    });
    const Queue queue = Instance::create().device().create_queue();
    std::array<uint64_t, 2> times{};
    for (uint64_t& time : times) queue.timestamp(&time);
    queue.finish();
    EXPECT_EQ(times[1] - times[0], 1000u);
  });
}

}  // namespace
}  // namespace keel::specification
