// The baseline on Vulkan. It has a VkDevice of its own, since Keel's queues are Keel's, and uses
// the same queue family.
#include <cstring>
#include <map>
#include <optional>

#include "drivers/vulkan/api.h"
#include "tools/bench/contender.h"

namespace keel::bench {
namespace {

constexpr std::string_view kVulkanAction = "run the Vulkan baseline";
constexpr uint32_t kRing = 1024;  // Command buffers. Only every quarter of them signals.
constexpr uint32_t kMostSets = 256;
constexpr VkPipelineStageFlags kCompute = VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT;
constexpr VkPipelineStageFlags kTransfer = VK_PIPELINE_STAGE_TRANSFER_BIT;
constexpr VkAccessFlags kShaderUses = VK_ACCESS_SHADER_READ_BIT | VK_ACCESS_SHADER_WRITE_BIT;

void check(VkResult result) { vulkan::check(result, kVulkanAction); }

class DirectVulkan final : public Contender {
 public:
  explicit DirectVulkan(const keel_native_t& native) {
    VkPhysicalDevice physical = find_twin(reinterpret_cast<VkPhysicalDevice>(native.handles[1]));
    instance_.GetPhysicalDeviceMemoryProperties2(physical, &memory_);
    open(physical, native.handles[3]);
    create_pipelines();
  }

  ~DirectVulkan() override { free_all(); }

  BufferId allocate(uint64_t size, bool pinned) override {
    buffers_.push_back(create_memory(size, pinned));
    return buffers_.size() - 1;
  }

  void free_all() override {
    vk_.ResetDescriptorPool(vk_.device, descriptors_, 0);
    sets_.clear();
    buffers_.clear();
    staging_ = {};
  }

  void* host_pointer(BufferId pinned) override { return buffers_[pinned].host; }

  void run(std::span<const Launch> launches) override {
    submit_each(launches, [&](VkCommandBuffer commands, size_t) { after_dispatches(commands); });
  }

  std::function<void()> record(std::span<const Launch> launches) override {
    VkCommandBuffer commands = begin(ring_[kRing], 0);
    for (size_t index = 0; index < launches.size(); ++index) {
      after_dispatches(commands);
      dispatch(commands, launches[index],
               index == 0 || launches[index].kernel != launches[index - 1].kernel);
    }
    check(vk_.EndCommandBuffer(commands));
    return [this, commands] {
      submit(commands, true);
      wait(signalled_);
    };
  }

  void run_with_uploads(std::span<const Launch> launches,
                        std::span<const SmallUpload> uploads) override {
    submit_each_after_write(launches, [&](VkCommandBuffer commands, VkBuffer target, size_t index) {
      vk_.CmdUpdateBuffer(commands, target, 0, sizeof(SmallUpload), uploads[index].data());
    });
  }

  void run_with_fills(std::span<const Launch> launches) override {
    submit_each_after_write(launches, [&](VkCommandBuffer commands, VkBuffer target, size_t index) {
      vk_.CmdFillBuffer(commands, target, 0, kFilledWords * sizeof(uint32_t),
                        launches[index].values[0]);
    });
  }

  // The semaphore orders the dispatches, so they need no barrier.
  void run_on_two_queues(std::span<const Launch> launches) override {
    for (size_t index = 0; index < launches.size(); ++index) {
      if (index >= kRing) wait(signalled_ + 1 - kRing);
      VkCommandBuffer commands =
          begin(ring_[index % kRing], VK_COMMAND_BUFFER_USAGE_ONE_TIME_SUBMIT_BIT);
      dispatch(commands, launches[index], true);
      check(vk_.EndCommandBuffer(commands));
      submit(commands, true, queues_[index % 2]);
    }
    wait(signalled_);
  }

  void upload(const void* memory, BufferId target, uint64_t size) override {
    std::memcpy(staging(size).host, memory, size);
    transfer(staging(size), buffers_[target], {0, 0, size});
  }

  void download(BufferId source, void* memory, uint64_t size) override {
    transfer(buffers_[source], staging(size), {0, 0, size});
    std::memcpy(memory, staging(size).host, size);
  }

  void copy(BufferId source, BufferId target, uint64_t size) override {
    transfer(buffers_[source], buffers_[target], {0, 0, size});
  }

  void churn(std::span<const uint64_t> sizes, std::optional<BufferId> relay) override {
    const uint32_t type = memory_type(UINT32_MAX, false);
    for (size_t index = 0; index < sizes.size(); ++index) {
      const uint64_t size = sizes[index];
      Memory made{.memory = {vk_, vk_.AllocateMemory,
                             VkMemoryAllocateInfo{VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO, nullptr,
                                                  size, type},
                             kVulkanAction}};
      if (!relay) continue;
      made.buffer = create_buffer(last_word(size) + 4);
      check(vk_.BindBufferMemory(vk_.device, made.buffer, made.memory, 0));
      transfer(buffers_[*relay], made, {4 * index, last_word(size), 4});
      transfer(made, buffers_[*relay], {last_word(size), 4 * (sizes.size() + index), 4});
    }
  }

 private:
  struct Memory {
    vulkan::DeviceMemory memory;
    vulkan::Buffer buffer;
    void* host = nullptr;
    uint64_t size = 0;
  };

  VkPhysicalDevice find_twin(VkPhysicalDevice keels) const {
    const auto uuid_of = [&](VkPhysicalDevice physical) {
      VkPhysicalDeviceIDProperties id{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_ID_PROPERTIES};
      VkPhysicalDeviceProperties2 properties{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2, &id};
      instance_.GetPhysicalDeviceProperties2(physical, &properties);
      return std::to_array(id.deviceUUID);
    };
    for (VkPhysicalDevice physical : vulkan::enumerate<VkPhysicalDevice>(
             instance_.EnumeratePhysicalDevices, instance_.instance)) {
      if (uuid_of(physical) == uuid_of(keels)) return physical;
    }
    vulkan::fail_with(VK_ERROR_INITIALIZATION_FAILED, "find the device again");
  }

  void open(VkPhysicalDevice physical, uint32_t family) {
    const auto families = vulkan::enumerate<VkQueueFamilyProperties>(
        instance_.GetPhysicalDeviceQueueFamilyProperties, physical);
    const uint32_t count = std::min(families[family].queueCount, 2u);
    const std::array priorities = {1.0f, 1.0f};
    const VkDeviceQueueCreateInfo queue{
        VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO, nullptr, 0, family, count, priorities.data()};
    const VkPhysicalDeviceTimelineSemaphoreFeatures features{
        VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_TIMELINE_SEMAPHORE_FEATURES, nullptr, VK_TRUE};
    const VkDeviceCreateInfo info{VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO, &features, 0, 1, &queue};
    VkDevice device = VK_NULL_HANDLE;
    check(instance_.CreateDevice(physical, &info, nullptr, &device));
    vk_ = vulkan::DeviceApi(instance_, device);
    for (const uint32_t index : {0, 1})
      vk_.GetDeviceQueue(device, family, index % count, &queues_[index]);
    const VkSemaphoreTypeCreateInfo type{VK_STRUCTURE_TYPE_SEMAPHORE_TYPE_CREATE_INFO, nullptr,
                                         VK_SEMAPHORE_TYPE_TIMELINE};
    timeline_ = {vk_, vk_.CreateSemaphore,
                 VkSemaphoreCreateInfo{VK_STRUCTURE_TYPE_SEMAPHORE_CREATE_INFO, &type},
                 kVulkanAction};
    pool_ = {vk_, vk_.CreateCommandPool,
             VkCommandPoolCreateInfo{VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO, nullptr,
                                     VK_COMMAND_POOL_CREATE_RESET_COMMAND_BUFFER_BIT, family},
             kVulkanAction};
    const VkCommandBufferAllocateInfo buffers{VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO,
                                              nullptr, pool_, VK_COMMAND_BUFFER_LEVEL_PRIMARY,
                                              kRing + 1};
    check(vk_.AllocateCommandBuffers(device, &buffers, ring_.data()));
  }

  void create_pipelines() {
    const VkDescriptorPoolSize size{VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, kMostSets * kMostBuffers};
    descriptors_ = {vk_, vk_.CreateDescriptorPool,
                    VkDescriptorPoolCreateInfo{VK_STRUCTURE_TYPE_DESCRIPTOR_POOL_CREATE_INFO,
                                               nullptr, 0, kMostSets, 1, &size},
                    kVulkanAction};
    std::array<VkDescriptorSetLayoutBinding, kMostBuffers> bindings{};
    for (uint32_t index = 0; index < kMostBuffers; ++index)
      bindings[index] = {index, size.type, 1, VK_SHADER_STAGE_COMPUTE_BIT};
    set_layout_ = {
        vk_, vk_.CreateDescriptorSetLayout,
        VkDescriptorSetLayoutCreateInfo{VK_STRUCTURE_TYPE_DESCRIPTOR_SET_LAYOUT_CREATE_INFO,
                                        nullptr, 0, kMostBuffers, bindings.data()},
        kVulkanAction};
    VkDescriptorSetLayout set_layout = set_layout_;
    const VkPushConstantRange range{VK_SHADER_STAGE_COMPUTE_BIT, 0, 8};
    layout_ = {vk_, vk_.CreatePipelineLayout,
               VkPipelineLayoutCreateInfo{VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO, nullptr, 0,
                                          1, &set_layout, 1, &range},
               kVulkanAction};
    for (const KernelSpec& kernel : kKernels) {
      const std::string_view spirv = code_of(kernel, "vulkan");
      const vulkan::ShaderModule shader(
          vk_, vk_.CreateShaderModule,
          VkShaderModuleCreateInfo{VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO, nullptr, 0,
                                   spirv.size(), reinterpret_cast<const uint32_t*>(spirv.data())},
          kVulkanAction);
      const VkSpecializationMapEntry entry{0, 0, 4};
      const VkSpecializationInfo constants{1, &entry, 4, &kernel.size};
      const VkComputePipelineCreateInfo info{
          VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO,
          nullptr,
          0,
          {VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO, nullptr, 0,
           VK_SHADER_STAGE_COMPUTE_BIT, shader, "main", &constants},
          layout_};
      VkPipeline pipeline = VK_NULL_HANDLE;
      check(vk_.CreateComputePipelines(vk_.device, VK_NULL_HANDLE, 1, &info, nullptr, &pipeline));
      pipelines_.emplace_back(vk_, pipeline);
    }
  }

  uint32_t memory_type(uint32_t allowed, bool pinned) const {
    const VkMemoryPropertyFlags wanted =
        pinned ? VK_MEMORY_PROPERTY_HOST_COHERENT_BIT | VK_MEMORY_PROPERTY_HOST_CACHED_BIT
               : VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT;
    for (uint32_t type = 0; type < memory_.memoryProperties.memoryTypeCount; ++type) {
      if ((allowed >> type & 1) &&
          (memory_.memoryProperties.memoryTypes[type].propertyFlags & wanted) == wanted)
        return type;
    }
    vulkan::fail_with(VK_ERROR_FEATURE_NOT_PRESENT, "find a memory type");
  }

  vulkan::Buffer create_buffer(uint64_t size) const {
    constexpr VkBufferUsageFlags kUsage = VK_BUFFER_USAGE_STORAGE_BUFFER_BIT |
                                          VK_BUFFER_USAGE_TRANSFER_SRC_BIT |
                                          VK_BUFFER_USAGE_TRANSFER_DST_BIT;
    return {vk_, vk_.CreateBuffer,
            VkBufferCreateInfo{VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO, nullptr, 0, size, kUsage},
            kVulkanAction};
  }

  Memory create_memory(uint64_t size, bool pinned) const {
    Memory made{.buffer = create_buffer(size), .size = size};
    VkMemoryRequirements needs{};
    vk_.GetBufferMemoryRequirements(vk_.device, made.buffer, &needs);
    made.memory = {vk_, vk_.AllocateMemory,
                   VkMemoryAllocateInfo{VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO, nullptr, needs.size,
                                        memory_type(needs.memoryTypeBits, pinned)},
                   kVulkanAction};
    check(vk_.BindBufferMemory(vk_.device, made.buffer, made.memory, 0));
    if (pinned) check(vk_.MapMemory(vk_.device, made.memory, 0, VK_WHOLE_SIZE, 0, &made.host));
    return made;
  }

  const Memory& staging(uint64_t size) {
    if (!staging_.buffer || staging_.size < size) staging_ = create_memory(size, true);
    return staging_;
  }

  VkDescriptorSet set_for(const Launch& launch) {
    const uint32_t count = kKernels[launch.kernel].buffers;
    VkDescriptorSet& set = sets_[{count, launch.buffers}];
    if (set) return set;
    VkDescriptorSetLayout layout = set_layout_;
    const VkDescriptorSetAllocateInfo info{VK_STRUCTURE_TYPE_DESCRIPTOR_SET_ALLOCATE_INFO, nullptr,
                                           descriptors_, 1, &layout};
    check(vk_.AllocateDescriptorSets(vk_.device, &info, &set));
    std::array<VkDescriptorBufferInfo, kMostBuffers> ranges{};
    for (uint32_t index = 0; index < count; ++index)
      ranges[index] = {buffers_[launch.buffers[index]].buffer, 0, VK_WHOLE_SIZE};
    const VkWriteDescriptorSet write{
        VK_STRUCTURE_TYPE_WRITE_DESCRIPTOR_SET, nullptr, set,          0, 0, count,
        VK_DESCRIPTOR_TYPE_STORAGE_BUFFER,      nullptr, ranges.data()};
    vk_.UpdateDescriptorSets(vk_.device, 1, &write, 0, nullptr);
    return set;
  }

  VkCommandBuffer begin(VkCommandBuffer commands, VkCommandBufferUsageFlags usage) const {
    const VkCommandBufferBeginInfo info{VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO, nullptr,
                                        usage};
    check(vk_.BeginCommandBuffer(commands, &info));
    return commands;
  }

  void barrier(VkCommandBuffer commands, VkPipelineStageFlags before, VkAccessFlags writes,
               VkPipelineStageFlags after, VkAccessFlags uses) const {
    const VkMemoryBarrier barrier{VK_STRUCTURE_TYPE_MEMORY_BARRIER, nullptr, writes, uses};
    vk_.CmdPipelineBarrier(commands, before, after, 0, 1, &barrier, 0, nullptr, 0, nullptr);
  }

  void after_dispatches(VkCommandBuffer commands) const {
    barrier(commands, kCompute, VK_ACCESS_SHADER_WRITE_BIT, kCompute, kShaderUses);
  }

  // One submission for each launch. `prepare` records what comes before its dispatch.
  void submit_each(std::span<const Launch> launches, auto prepare) {
    for (size_t index = 0; index < launches.size(); ++index) {
      if (index >= kRing && index % (kRing / 4) == 0) wait(signalled_ - 3);
      VkCommandBuffer commands =
          begin(ring_[index % kRing], VK_COMMAND_BUFFER_USAGE_ONE_TIME_SUBMIT_BIT);
      prepare(commands, index);
      dispatch(commands, launches[index], true);
      check(vk_.EndCommandBuffer(commands));
      submit(commands, index + 1 == launches.size() || (index + 1) % (kRing / 4) == 0);
    }
    wait(signalled_);
  }

  // `write` records a transfer into the launch's second buffer, which the last launch has read.
  void submit_each_after_write(std::span<const Launch> launches, auto write) {
    submit_each(launches, [&](VkCommandBuffer commands, size_t index) {
      barrier(commands, kCompute, 0, kTransfer, VK_ACCESS_TRANSFER_WRITE_BIT);
      write(commands, buffers_[launches[index].buffers[1]].buffer, index);
      barrier(commands, kCompute | kTransfer,
              VK_ACCESS_SHADER_WRITE_BIT | VK_ACCESS_TRANSFER_WRITE_BIT, kCompute, kShaderUses);
    });
  }

  void dispatch(VkCommandBuffer commands, const Launch& launch, bool bind_pipeline) {
    VkDescriptorSet set = set_for(launch);
    if (bind_pipeline)
      vk_.CmdBindPipeline(commands, VK_PIPELINE_BIND_POINT_COMPUTE, pipelines_[launch.kernel]);
    if (std::exchange(bound_, set) != set || bind_pipeline)
      vk_.CmdBindDescriptorSets(commands, VK_PIPELINE_BIND_POINT_COMPUTE, layout_, 0, 1, &set, 0,
                                nullptr);
    vk_.CmdPushConstants(commands, layout_, VK_SHADER_STAGE_COMPUTE_BIT, 0, 8,
                         launch.values.data());
    vk_.CmdDispatch(commands, launch.groups, 1, 1);
  }

  void transfer(const Memory& source, const Memory& target, const VkBufferCopy& region) {
    constexpr VkPipelineStageFlags kAll = VK_PIPELINE_STAGE_ALL_COMMANDS_BIT;
    constexpr VkAccessFlags kAny = VK_ACCESS_MEMORY_READ_BIT | VK_ACCESS_MEMORY_WRITE_BIT;
    VkCommandBuffer commands = begin(ring_[0], VK_COMMAND_BUFFER_USAGE_ONE_TIME_SUBMIT_BIT);
    barrier(commands, kAll, VK_ACCESS_MEMORY_WRITE_BIT, kTransfer, kAny);
    vk_.CmdCopyBuffer(commands, source.buffer, target.buffer, 1, &region);
    barrier(commands, kTransfer, VK_ACCESS_TRANSFER_WRITE_BIT, kAll | VK_PIPELINE_STAGE_HOST_BIT,
            kAny);
    check(vk_.EndCommandBuffer(commands));
    submit(commands, true);
    wait(signalled_);
  }

  // With `take_turn_on`, that queue first waits for the last signal.
  void submit(VkCommandBuffer commands, bool signal, VkQueue take_turn_on = VK_NULL_HANDLE) {
    VkSemaphore timeline = timeline_;
    const uint32_t waits = take_turn_on ? 1 : 0;
    const uint64_t last = signalled_;
    signalled_ += signal;
    const VkTimelineSemaphoreSubmitInfo values{
        VK_STRUCTURE_TYPE_TIMELINE_SEMAPHORE_SUBMIT_INFO, nullptr, waits, &last, 1, &signalled_};
    const VkSubmitInfo info{VK_STRUCTURE_TYPE_SUBMIT_INFO,
                            signal ? &values : nullptr,
                            waits,
                            &timeline,
                            &kCompute,
                            1,
                            &commands,
                            signal,
                            &timeline};
    check(vk_.QueueSubmit(waits ? take_turn_on : queues_[0], 1, &info, VK_NULL_HANDLE));
  }

  void wait(uint64_t value) const {
    VkSemaphore timeline = timeline_;
    const VkSemaphoreWaitInfo info{
        VK_STRUCTURE_TYPE_SEMAPHORE_WAIT_INFO, nullptr, 0, 1, &timeline, &value};
    check(vk_.WaitSemaphores(vk_.device, &info, UINT64_MAX));
  }

  const vulkan::InstanceApi instance_;
  VkPhysicalDeviceMemoryProperties2 memory_{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MEMORY_PROPERTIES_2};
  vulkan::DeviceApi vk_;
  std::array<VkQueue, 2> queues_{};  // The same one twice, if the family has no other.
  vulkan::Semaphore timeline_;
  uint64_t signalled_ = 0;
  vulkan::CommandPool pool_;
  std::array<VkCommandBuffer, kRing + 1> ring_{};  // The last is for `record`.
  vulkan::DescriptorPool descriptors_;
  vulkan::SetLayout set_layout_;
  vulkan::PipelineLayout layout_;
  std::vector<vulkan::Pipeline> pipelines_;
  // By the number of buffers, and the buffers.
  std::map<std::pair<uint32_t, decltype(Launch::buffers)>, VkDescriptorSet> sets_;
  VkDescriptorSet bound_ = VK_NULL_HANDLE;
  std::vector<Memory> buffers_;
  Memory staging_;
};

}  // namespace

std::unique_ptr<Contender> direct_vulkan(const Device& device) {
  return std::make_unique<DirectVulkan>(result_of<keel_native_t>(keel_device_native, device.get()));
}

}  // namespace keel::bench
