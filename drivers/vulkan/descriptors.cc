#include "drivers/vulkan/descriptors.h"

#include <algorithm>
#include <cstring>

#include "drivers/vulkan/memory.h"

namespace keel::vulkan {
namespace {

constexpr uint32_t kFirstPool = 16;
constexpr size_t kPoolDoublings = 8;

}  // namespace

VkDescriptorPool Descriptors::pool_with_room(uint32_t needed) {
  for (; current_ < pools_.size() && taken_ + needed > pools_[current_].capacity; ++current_)
    taken_ = 0;
  if (current_ == pools_.size()) {
    const uint32_t capacity = std::max(needed, kFirstPool << std::min(current_, kPoolDoublings));
    const std::array<VkDescriptorPoolSize, 2> sizes = {
        {{VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, capacity},
         {VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER, capacity}}};
    const VkDescriptorPoolCreateInfo info{VK_STRUCTURE_TYPE_DESCRIPTOR_POOL_CREATE_INFO,
                                          nullptr,
                                          0,
                                          capacity,
                                          sizes.size(),
                                          sizes.data()};
    pools_.push_back(
        {{device_.vk, device_.vk.CreateDescriptorPool, info, "create a descriptor pool"},
         capacity});
  }
  taken_ += needed;
  return pools_[current_].handle;
}

VkDescriptorBufferInfo Descriptors::range_of(const keel_driver_argument_t& argument) const {
  // Vulkan has no empty range. One byte is an array of no elements.
  if (argument.size == 0) return {device_.constants().buffer(), 256, 1};
  return {driver::as<Memory>(argument.memory).buffer(), argument.offset, argument.size};
}

void Descriptors::bind(VkCommandBuffer commands, const Kernel& kernel,
                       const keel_driver_launch_t& launch, const VkDescriptorBufferInfo* spilled) {
  const DeviceApi& vk = device_.vk;
  const size_t count = kernel.bindings.size();
  if (count == 0) return;  // The sets stay bound for the next kernel that has any.
  bool changed = bound_ != &kernel && (!bound_ || bound_->layout_key != kernel.layout_key);
  bound_ = &kernel;
  ranges_.resize(count);
  for (size_t index = 0; index < count; ++index) {
    const VkDescriptorBufferInfo range =
        spilled && index + 1 == count ? *spilled : range_of(launch.arguments[index]);
    const VkDescriptorBufferInfo before = std::exchange(ranges_[index], range);
    changed |= before.buffer != range.buffer || before.offset != range.offset ||
               before.range != range.range;
  }
  if (!changed) return;

  sets_.resize(kernel.set_layouts.size());
  const VkDescriptorSetAllocateInfo allocate{VK_STRUCTURE_TYPE_DESCRIPTOR_SET_ALLOCATE_INFO,
                                             nullptr, pool_with_room(std::max(count, sets_.size())),
                                             static_cast<uint32_t>(sets_.size()),
                                             kernel.set_layouts.data()};
  check(vk.AllocateDescriptorSets(vk.device, &allocate, sets_.data()), "allocate descriptors");
  writes_.clear();
  for (size_t index = 0; index < count; ++index) {
    const codeobj::Binding& binding = kernel.bindings[index];
    writes_.push_back({VK_STRUCTURE_TYPE_WRITE_DESCRIPTOR_SET, nullptr, sets_[binding.set],
                       binding.binding, 0, 1, descriptor_type(binding), nullptr, &ranges_[index]});
  }
  vk.UpdateDescriptorSets(vk.device, writes_.size(), writes_.data(), 0, nullptr);
  vk.CmdBindDescriptorSets(commands, VK_PIPELINE_BIND_POINT_COMPUTE, kernel.layout, 0, sets_.size(),
                           sets_.data(), 0, nullptr);
}

void Descriptors::reset() {
  for (size_t index = 0; index < pools_.size() && index < current_ + (taken_ > 0); ++index) {
    device_.vk.ResetDescriptorPool(device_.vk.device, pools_[index].handle, 0);
  }
  current_ = taken_ = 0;
  bound_ = nullptr;
}

}  // namespace keel::vulkan
