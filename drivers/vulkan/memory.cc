#include "drivers/vulkan/memory.h"

#include "base/arithmetic.h"

namespace keel::vulkan {
namespace {

constexpr auto kHostAllocation = VK_EXTERNAL_MEMORY_HANDLE_TYPE_HOST_ALLOCATION_BIT_EXT;

Buffer create_buffer(const Device& device, uint64_t size, bool imported) {
  const VkExternalMemoryBufferCreateInfo external{
      VK_STRUCTURE_TYPE_EXTERNAL_MEMORY_BUFFER_CREATE_INFO, nullptr, kHostAllocation};
  VkBufferCreateInfo info{VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO, imported ? &external : nullptr, 0,
                          size,
                          VK_BUFFER_USAGE_STORAGE_BUFFER_BIT | VK_BUFFER_USAGE_UNIFORM_BUFFER_BIT |
                              VK_BUFFER_USAGE_INDIRECT_BUFFER_BIT |
                              VK_BUFFER_USAGE_TRANSFER_SRC_BIT | VK_BUFFER_USAGE_TRANSFER_DST_BIT};
  if (device.physical.features12.bufferDeviceAddress)
    info.usage |= VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT;
  return {device.vk, device.vk.CreateBuffer, info, "create a buffer"};
}

uint32_t choose_type(const Physical& physical, keel_memory_kind_t kind, uint32_t allowed) {
  if (kind == KEEL_MEMORY_DEVICE) {
    return physical.memory_type(allowed, 0, VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT,
                                VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT);
  }
  // The host reads uncached memory many times more slowly.
  return physical.memory_type(
      allowed, VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT,
      VK_MEMORY_PROPERTY_HOST_CACHED_BIT, VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT);
}

}  // namespace

Memory::Memory(const Device& device, keel_memory_kind_t kind, uint64_t size, void* imported)
    : buffer_(create_buffer(device, size, imported)) {
  const DeviceApi& vk = device.vk;
  const bool addressed = device.physical.features12.bufferDeviceAddress;
  VkMemoryRequirements needs{};
  vk.GetBufferMemoryRequirements(vk.device, buffer_, &needs);
  VkMemoryAllocateInfo allocate{VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO, nullptr, needs.size};
  VkMemoryAllocateFlagsInfo flags{VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_FLAGS_INFO, nullptr,
                                  VK_MEMORY_ALLOCATE_DEVICE_ADDRESS_BIT};
  VkImportMemoryHostPointerInfoEXT import{VK_STRUCTURE_TYPE_IMPORT_MEMORY_HOST_POINTER_INFO_EXT,
                                          nullptr, kHostAllocation, imported};
  if (addressed) chain(allocate, flags);
  if (imported) {
    VkMemoryHostPointerPropertiesEXT host{VK_STRUCTURE_TYPE_MEMORY_HOST_POINTER_PROPERTIES_EXT};
    check(vk.GetMemoryHostPointerPropertiesEXT(vk.device, kHostAllocation, imported, &host),
          "pin the memory");
    needs.memoryTypeBits &= host.memoryTypeBits;
    chain(allocate, import);
  }
  allocate.memoryTypeIndex = choose_type(device.physical, kind, needs.memoryTypeBits);
  memory_ = {vk, vk.AllocateMemory, allocate,
             imported ? "pin the memory, which must be writable" : "allocate"};
  check(vk.BindBufferMemory(vk.device, buffer_, memory_, 0), "bind a buffer's memory");

  info = {.size = size,
          .host_pointer = imported,
          .native = {reinterpret_cast<uint64_t>(buffer()),
                     reinterpret_cast<uint64_t>(VkDeviceMemory{memory_})}};
  if (kind == KEEL_MEMORY_PINNED)
    check(vk.MapMemory(vk.device, memory_, 0, VK_WHOLE_SIZE, 0, &info.host_pointer),
          "map pinned memory");
  const VkBufferDeviceAddressInfo address{VK_STRUCTURE_TYPE_BUFFER_DEVICE_ADDRESS_INFO, nullptr,
                                          buffer_};
  if (addressed) info.device_address = vk.GetBufferDeviceAddress(vk.device, &address);
}

std::unique_ptr<driver::Memory> Device::allocate(keel_memory_kind_t kind, uint64_t size) {
  constexpr uint64_t kAlignment = 256;
  auto memory = std::make_unique<Memory>(*this, kind, size);
  const auto start = [&] {
    return memory->info.device_address | reinterpret_cast<uintptr_t>(memory->info.host_pointer);
  };
  if (start() % kAlignment == 0) return memory;
  // A CPU device may align less. There the two addresses are the same.
  memory.reset();
  memory = std::make_unique<Memory>(*this, kind, size + kAlignment);
  memory->info.offset = -start() % kAlignment;
  return memory;
}

std::unique_ptr<driver::Memory> Device::register_memory(void* pointer, uint64_t size,
                                                        const driver::Loan&) {
  const uint64_t page = physical.host_memory.minImportedHostPointerAlignment;
  const uint64_t lead = reinterpret_cast<uintptr_t>(pointer) % page;
  auto memory =
      std::make_unique<Memory>(*this, KEEL_MEMORY_REGISTERED, base::round_up(lead + size, page),
                               static_cast<uint8_t*>(pointer) - lead);
  memory->info.offset = lead;
  return memory;
}

}  // namespace keel::vulkan
