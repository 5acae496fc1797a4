// The baseline on Vulkan. It has a VkDevice of its own, since Keel's queues are Keel's, and uses
// the same queue family.
#include <cstring>
#include <map>
#include <optional>

#include "drivers/vulkan/api.h"
#include "tools/bench/contender.h"

namespace keel::bench {
namespace {

constexpr std::string_view kAction = "run the Vulkan baseline";
constexpr uint32_t kRing = 1024;  // Command buffers. Only every quarter of them signals.

void check(VkResult result) { vulkan::check(result, kAction); }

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
    for (size_t index = 0; index < launches.size(); ++index) {
      if (index >= kRing && index % (kRing / 4) == 0) wait(signalled_ - 3);
      VkCommandBuffer commands =
          begin(ring_[index % kRing], VK_COMMAND_BUFFER_USAGE_ONE_TIME_SUBMIT_BIT);
      dispatch(commands, launches[index], true);
      check(vk_.EndCommandBuffer(commands));
      submit(commands, index + 1 == launches.size() || (index + 1) % (kRing / 4) == 0);
    }
    wait(signalled_);
  }

  std::function<void()> record(std::span<const Launch> launches) override {
    VkCommandBuffer commands = begin(ring_[kRing], 0);
    for (size_t index = 0; index < launches.size(); ++index) {
      dispatch(commands, launches[index],
               index == 0 || launches[index].kernel != launches[index - 1].kernel);
    }
    check(vk_.EndCommandBuffer(commands));
    return [this, commands] {
      submit(commands, true);
      wait(signalled_);
    };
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
                             kAction}};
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
    const float priority = 1;
    const VkDeviceQueueCreateInfo queue{
        VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO, nullptr, 0, family, 1, &priority};
    const VkPhysicalDeviceTimelineSemaphoreFeatures features{
        VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_TIMELINE_SEMAPHORE_FEATURES, nullptr, VK_TRUE};
    const VkDeviceCreateInfo info{VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO, &features, 0, 1, &queue};
    VkDevice device = VK_NULL_HANDLE;
    check(instance_.CreateDevice(physical, &info, nullptr, &device));
    vk_ = vulkan::DeviceApi(instance_, device);
    vk_.GetDeviceQueue(device, family, 0, &queue_);
    const VkSemaphoreTypeCreateInfo type{VK_STRUCTURE_TYPE_SEMAPHORE_TYPE_CREATE_INFO, nullptr,
                                         VK_SEMAPHORE_TYPE_TIMELINE};
    timeline_ = {vk_, vk_.CreateSemaphore,
                 VkSemaphoreCreateInfo{VK_STRUCTURE_TYPE_SEMAPHORE_CREATE_INFO, &type}, kAction};
    pool_ = {vk_, vk_.CreateCommandPool,
             VkCommandPoolCreateInfo{VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO, nullptr,
                                     VK_COMMAND_POOL_CREATE_RESET_COMMAND_BUFFER_BIT, family},
             kAction};
    const VkCommandBufferAllocateInfo buffers{VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO,
                                              nullptr, pool_, VK_COMMAND_BUFFER_LEVEL_PRIMARY,
                                              kRing + 1};
    check(vk_.AllocateCommandBuffers(device, &buffers, ring_.data()));
  }

  void create_pipelines() {
    const VkDescriptorPoolSize size{VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, 32};
    descriptors_ = {vk_, vk_.CreateDescriptorPool,
                    VkDescriptorPoolCreateInfo{VK_STRUCTURE_TYPE_DESCRIPTOR_POOL_CREATE_INFO,
                                               nullptr, 0, 16, 1, &size},
                    kAction};
    const std::array<VkDescriptorSetLayoutBinding, 2> bindings = {
        {{0, size.type, 1, VK_SHADER_STAGE_COMPUTE_BIT},
         {1, size.type, 1, VK_SHADER_STAGE_COMPUTE_BIT}}};
    set_layout_ = {
        vk_, vk_.CreateDescriptorSetLayout,
        VkDescriptorSetLayoutCreateInfo{VK_STRUCTURE_TYPE_DESCRIPTOR_SET_LAYOUT_CREATE_INFO,
                                        nullptr, 0, 2, bindings.data()},
        kAction};
    VkDescriptorSetLayout set_layout = set_layout_;
    const VkPushConstantRange range{VK_SHADER_STAGE_COMPUTE_BIT, 0, 8};
    layout_ = {vk_, vk_.CreatePipelineLayout,
               VkPipelineLayoutCreateInfo{VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO, nullptr, 0,
                                          1, &set_layout, 1, &range},
               kAction};
    for (const KernelSpec& kernel : kKernels) {
      const std::string_view spirv = code().find(std::string(kernel.name) + ".spv");
      const vulkan::ShaderModule shader(
          vk_, vk_.CreateShaderModule,
          VkShaderModuleCreateInfo{VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO, nullptr, 0,
                                   spirv.size(), reinterpret_cast<const uint32_t*>(spirv.data())},
          kAction);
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
            kAction};
  }

  Memory create_memory(uint64_t size, bool pinned) const {
    Memory made{.buffer = create_buffer(size), .size = size};
    VkMemoryRequirements needs{};
    vk_.GetBufferMemoryRequirements(vk_.device, made.buffer, &needs);
    made.memory = {vk_, vk_.AllocateMemory,
                   VkMemoryAllocateInfo{VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO, nullptr, needs.size,
                                        memory_type(needs.memoryTypeBits, pinned)},
                   kAction};
    check(vk_.BindBufferMemory(vk_.device, made.buffer, made.memory, 0));
    if (pinned) check(vk_.MapMemory(vk_.device, made.memory, 0, VK_WHOLE_SIZE, 0, &made.host));
    return made;
  }

  const Memory& staging(uint64_t size) {
    if (!staging_.buffer || staging_.size < size) staging_ = create_memory(size, true);
    return staging_;
  }

  VkDescriptorSet set_for(const std::array<BufferId, 2>& buffers) {
    VkDescriptorSet& set = sets_[buffers];
    if (set) return set;
    VkDescriptorSetLayout layout = set_layout_;
    const VkDescriptorSetAllocateInfo info{VK_STRUCTURE_TYPE_DESCRIPTOR_SET_ALLOCATE_INFO, nullptr,
                                           descriptors_, 1, &layout};
    check(vk_.AllocateDescriptorSets(vk_.device, &info, &set));
    const std::array<VkDescriptorBufferInfo, 2> ranges = {
        {{buffers_[buffers[0]].buffer, 0, VK_WHOLE_SIZE},
         {buffers_[buffers[1]].buffer, 0, VK_WHOLE_SIZE}}};
    const VkWriteDescriptorSet write{
        VK_STRUCTURE_TYPE_WRITE_DESCRIPTOR_SET, nullptr, set,          0, 0, 2,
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

  void dispatch(VkCommandBuffer commands, const Launch& launch, bool bind_pipeline) {
    constexpr VkPipelineStageFlags kCompute = VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT;
    VkDescriptorSet set = set_for(launch.buffers);
    barrier(commands, kCompute, VK_ACCESS_SHADER_WRITE_BIT, kCompute,
            VK_ACCESS_SHADER_READ_BIT | VK_ACCESS_SHADER_WRITE_BIT);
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
    constexpr VkPipelineStageFlags kTransfer = VK_PIPELINE_STAGE_TRANSFER_BIT;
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

  void submit(VkCommandBuffer commands, bool signal) {
    VkSemaphore timeline = timeline_;
    signalled_ += signal;
    const VkTimelineSemaphoreSubmitInfo values{
        VK_STRUCTURE_TYPE_TIMELINE_SEMAPHORE_SUBMIT_INFO, nullptr, 0, nullptr, 1, &signalled_};
    const VkSubmitInfo info{VK_STRUCTURE_TYPE_SUBMIT_INFO,
                            signal ? &values : nullptr,
                            0,
                            nullptr,
                            nullptr,
                            1,
                            &commands,
                            signal,
                            &timeline};
    check(vk_.QueueSubmit(queue_, 1, &info, VK_NULL_HANDLE));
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
  VkQueue queue_ = VK_NULL_HANDLE;
  vulkan::Semaphore timeline_;
  uint64_t signalled_ = 0;
  vulkan::CommandPool pool_;
  std::array<VkCommandBuffer, kRing + 1> ring_{};  // The last is for `record`.
  vulkan::DescriptorPool descriptors_;
  vulkan::SetLayout set_layout_;
  vulkan::PipelineLayout layout_;
  std::vector<vulkan::Pipeline> pipelines_;
  std::map<std::array<BufferId, 2>, VkDescriptorSet> sets_;
  VkDescriptorSet bound_ = VK_NULL_HANDLE;
  std::vector<Memory> buffers_;
  Memory staging_;
};

}  // namespace

std::unique_ptr<Contender> direct_vulkan(const Device& device) {
  return std::make_unique<DirectVulkan>(result_of<keel_native_t>(keel_device_native, device.get()));
}

}  // namespace keel::bench
