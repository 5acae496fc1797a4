#include "drivers/vulkan/memory.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/arithmetic.h"

namespace keel::vulkan {
namespace {

constexpr auto kHostAllocation = VK_EXTERNAL_MEMORY_HANDLE_TYPE_HOST_ALLOCATION_BIT_EXT;
constexpr auto kFile = VK_EXTERNAL_MEMORY_HANDLE_TYPE_OPAQUE_FD_BIT;

Buffer create_buffer(const Device& device, uint64_t size, VkExternalMemoryHandleTypeFlags types) {
  check_size(size, device.physical.largest_memory(), "largest allocation");
  const VkExternalMemoryBufferCreateInfo external{
      VK_STRUCTURE_TYPE_EXTERNAL_MEMORY_BUFFER_CREATE_INFO, nullptr, types};
  const bool may_hold_guards = !types && device.physical.conditions.conditionalRendering;
  const VkBufferCreateInfo info{
      VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO, types ? &external : nullptr, 0, size,
      device.physical.buffer_usage() |
          (may_hold_guards ? VK_BUFFER_USAGE_CONDITIONAL_RENDERING_BIT_EXT : 0)};
  return {device.vk, device.vk.CreateBuffer, info, "create a buffer"};
}

uint32_t choose_type(const Physical& physical, keel_memory_kind_t kind, bool prefers_device,
                     uint32_t allowed) {
  if (kind == KEEL_MEMORY_DEVICE) return physical.device_memory_type(allowed);
  constexpr VkMemoryPropertyFlags kMapped =
      VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT;
  if (prefers_device)
    return physical.memory_type(allowed, kMapped, VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT, 0);
  // The host reads uncached memory many times more slowly.
  return physical.memory_type(allowed, kMapped, VK_MEMORY_PROPERTY_HOST_CACHED_BIT,
                              VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT);
}

// When NVIDIA's driver cannot pin memory, such as a file's mapping, it takes every heap for full.
// It then refuses all allocations from a heap until something there is freed. So these two are made
// before an attempt, to be freed after it.
std::array<std::unique_ptr<Memory>, 2> one_in_each_heap(const Device& device) {
  std::array<std::unique_ptr<Memory>, 2> made;
  if (!device.physical.is_nvidia()) return made;
  for (const keel_memory_kind_t kind : {KEEL_MEMORY_DEVICE, KEEL_MEMORY_PINNED}) {
    try {
      made[kind] = std::make_unique<Memory>(device, kind, base::kMebibyte);
    } catch (const base::Failure& failure) {
      // That heap is really full, and the other may still take the caller's memory.
      if (failure.status() != KEEL_ERROR_OUT_OF_MEMORY) throw;
    }
  }
  return made;
}

}  // namespace

void check_size(uint64_t size, uint64_t limit, const char* what) {
  if (size > limit)
    base::fail(KEEL_ERROR_OUT_OF_MEMORY, size, " bytes are more than the ", what, ", which is ",
               base::byte_count(limit));
}

Counted count_allocation(const Device& device) {
  Counted counted(&device.allocations);
  if (const uint32_t most = device.physical.limits().maxMemoryAllocationCount; ++*counted > most)
    base::fail(KEEL_ERROR_OUT_OF_MEMORY, "the device takes no more than ", most, " allocations");
  return counted;
}

Memory::Memory(const Device& device, keel_memory_kind_t kind, uint64_t size, const Origin& origin)
    : device_(device), buffer_(create_buffer(device, size, origin.type)) {
  const DeviceApi& vk = device.vk;
  allocate(kind, origin);
  check(vk.BindBufferMemory(vk.device, buffer_, memory_, 0), "bind a buffer's memory");
  describe(buffer_);
  info.size = size;
  info.host_pointer = origin.host;
  if (kind == KEEL_MEMORY_PINNED)
    check(vk.MapMemory(vk.device, memory_, 0, VK_WHOLE_SIZE, 0, &info.host_pointer),
          "map pinned memory");
  // Some builds of lavapipe report success when they could not make the file behind their memory.
  if (info.host_pointer == MAP_FAILED) {
    base::fail(KEEL_ERROR_UNAVAILABLE,
               "the vendor could not map pinned memory. For lavapipe, set XDG_RUNTIME_DIR to a "
               "folder that can be written to.");
  }
}

Memory::Memory(const Device& device, VkBuffer borrowed) : device_(device) { describe(borrowed); }

void Memory::allocate(keel_memory_kind_t kind, const Origin& origin) {
  const DeviceApi& vk = device_.vk;
  VkMemoryRequirements needs{};
  vk.GetBufferMemoryRequirements(vk.device, buffer_, &needs);
  VkMemoryAllocateInfo request{VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO, nullptr, needs.size};
  VkMemoryAllocateFlagsInfo flags{VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_FLAGS_INFO, nullptr,
                                  VK_MEMORY_ALLOCATE_DEVICE_ADDRESS_BIT};
  VkImportMemoryHostPointerInfoEXT host{VK_STRUCTURE_TYPE_IMPORT_MEMORY_HOST_POINTER_INFO_EXT,
                                        nullptr, origin.type, origin.host};
  VkImportMemoryFdInfoKHR file{VK_STRUCTURE_TYPE_IMPORT_MEMORY_FD_INFO_KHR, nullptr, origin.type,
                               -1};
  VkExportMemoryAllocateInfo exported{VK_STRUCTURE_TYPE_EXPORT_MEMORY_ALLOCATE_INFO, nullptr,
                                      origin.type};
  if (device_.physical.features12.bufferDeviceAddress) chain(request, flags);
  if (origin.host) {
    VkMemoryHostPointerPropertiesEXT properties{
        VK_STRUCTURE_TYPE_MEMORY_HOST_POINTER_PROPERTIES_EXT};
    check(vk.GetMemoryHostPointerPropertiesEXT(vk.device, origin.type, origin.host, &properties),
          "pin the memory");
    needs.memoryTypeBits &= properties.memoryTypeBits;
    chain(request, host);
  } else if (origin.type == kFile) {
    origin.descriptor >= 0 ? chain(request, file) : chain(request, exported);
  }
  request.memoryTypeIndex =
      choose_type(device_.physical, kind, origin.prefers_device, needs.memoryTypeBits);
  const VkPhysicalDeviceMemoryProperties& heaps = device_.physical.memory.memoryProperties;
  check_size(needs.size,
             heaps.memoryHeaps[heaps.memoryTypes[request.memoryTypeIndex].heapIndex].size, "heap");
  counted_ = count_allocation(device_);
  if (origin.descriptor >= 0) {
    // A successful import takes it.
    file.fd = fcntl(origin.descriptor, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    if (file.fd < 0)
      base::fail(KEEL_ERROR_INVALID_ARGUMENT, "the descriptor is not open, or no more can be");
  }
  VkDeviceMemory memory = VK_NULL_HANDLE;
  const VkResult result = vk.AllocateMemory(vk.device, &request, nullptr, &memory);
  if (result != VK_SUCCESS && file.fd >= 0) {
    close(file.fd);
    // Vendors also blame the device's memory for a bad descriptor.
    fail_with(result == VK_ERROR_OUT_OF_HOST_MEMORY ? result : VK_ERROR_INVALID_EXTERNAL_HANDLE,
              "open the descriptor as GPU memory");
  }
  check(result, origin.host ? "pin the memory, which must be writable" : "allocate");
  memory_ = {vk, memory};
}

void Memory::describe(VkBuffer buffer) {
  const DeviceApi& vk = device_.vk;
  info.native[0] = reinterpret_cast<uint64_t>(buffer);
  info.native[1] = reinterpret_cast<uint64_t>(VkDeviceMemory{memory_});
  const VkBufferDeviceAddressInfo address{VK_STRUCTURE_TYPE_BUFFER_DEVICE_ADDRESS_INFO, nullptr,
                                          buffer};
  if (device_.physical.features12.bufferDeviceAddress)
    info.device_address = vk.GetBufferDeviceAddress(vk.device, &address);
}

int Memory::export_descriptor() {
  const VkMemoryGetFdInfoKHR request{VK_STRUCTURE_TYPE_MEMORY_GET_FD_INFO_KHR, nullptr, memory_,
                                     kFile};
  int descriptor = -1;
  check(device_.vk.GetMemoryFdKHR(device_.vk.device, &request, &descriptor), "export the memory");
  return descriptor;
}

std::unique_ptr<driver::Memory> Device::share(int descriptor, uint64_t size) {
  // Both sides must give the same size, so it is one that no vendor rounds up.
  return std::make_unique<Memory>(*this, KEEL_MEMORY_DEVICE,
                                  base::round_up(size, 2 * base::kMebibyte),
                                  Origin{kFile, nullptr, descriptor});
}

std::unique_ptr<driver::Memory> Device::import_memory(const keel_native_t& native, uint64_t size) {
  auto memory = std::make_unique<Memory>(*this, reinterpret_cast<VkBuffer>(native.handles[0]));
  VkMemoryRequirements needs{};
  vk.GetBufferMemoryRequirements(vk.device, memory->buffer(), &needs);
  if (native.offset > needs.size || size > needs.size - native.offset) {
    base::fail(KEEL_ERROR_INVALID_ARGUMENT,
               "the range is past the end of the VkBuffer, which has at most ", needs.size,
               " bytes");
  }
  memory->info.size = size;
  memory->info.offset = native.offset;
  memory->info.native[1] = native.handles[1];
  return memory;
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
  const auto freed_afterwards = one_in_each_heap(*this);
  const uint64_t page = physical.host_memory.minImportedHostPointerAlignment;
  const uint64_t lead = reinterpret_cast<uintptr_t>(pointer) % page;
  auto memory =
      std::make_unique<Memory>(*this, KEEL_MEMORY_REGISTERED, base::round_up(lead + size, page),
                               Origin{kHostAllocation, static_cast<uint8_t*>(pointer) - lead});
  memory->info.offset = lead;
  return memory;
}

}  // namespace keel::vulkan
