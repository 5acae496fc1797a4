// Growable memory: a sparse buffer, whose pages are allocations of their own.
#include <map>

#include "drivers/vulkan/memory.h"

namespace keel::vulkan {
namespace {

class SparseMemory final : public Memory {
 public:
  SparseMemory(const Device& device, Engine& engine, Counted addresses, Buffer sparse,
               uint64_t size)
      : Memory(device, sparse),
        device_(device),
        vk_(device.vk),
        engine_(engine),
        page_size_(device.info.growable_page_size),
        addresses_(std::move(addresses)),
        sparse_(std::move(sparse)) {
    info.size = size;
    VkMemoryRequirements needs{};
    vk_.GetBufferMemoryRequirements(vk_.device, sparse_, &needs);
    if (page_size_ % needs.alignment != 0)
      base::fail(KEEL_ERROR_UNSUPPORTED, "sparse buffers have pages of ", needs.alignment,
                 " bytes");
    memory_type_ = device.physical.device_memory_type(needs.memoryTypeBits);
  }

  void commit(uint64_t offset, uint64_t size) override {
    std::map<uint64_t, Page> added;
    std::vector<VkSparseMemoryBind> bindings;
    for (uint64_t at = offset; at < offset + size; at += page_size_)
      bindings.push_back({at, page_size_, (added[at] = allocate_page()).memory});
    bind(bindings);
    pages_.merge(added);
  }

  void decommit(uint64_t offset, uint64_t size) noexcept override {
    try {
      bind(std::array{VkSparseMemoryBind{offset, size}});
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): nothing touches the pages.
    }
    pages_.erase(pages_.lower_bound(offset), pages_.lower_bound(offset + size));
  }

 private:
  struct Page {
    Counted counted;
    DeviceMemory memory;
  };

  Page allocate_page() const {
    VkMemoryAllocateInfo request{VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO, nullptr, page_size_,
                                 memory_type_};
    VkMemoryAllocateFlagsInfo flags{VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_FLAGS_INFO, nullptr,
                                    VK_MEMORY_ALLOCATE_DEVICE_ADDRESS_BIT};
    if (info.device_address) chain(request, flags);
    return {count_allocation(device_), {vk_, vk_.AllocateMemory, request, "allocate"}};
  }

  // Blocks until the bindings hold, so that later commands need not wait for them.
  void bind(std::span<const VkSparseMemoryBind> bindings) const {
    constexpr std::string_view kAction = "bind the pages of a buffer";
    const Semaphore semaphore = create_timeline(vk_);
    const VkSemaphore done = semaphore;
    const uint64_t value = 1;
    const VkTimelineSemaphoreSubmitInfo timeline{
        VK_STRUCTURE_TYPE_TIMELINE_SEMAPHORE_SUBMIT_INFO, nullptr, 0, nullptr, 1, &value};
    const VkSparseBufferMemoryBindInfo of_buffer{sparse_, static_cast<uint32_t>(bindings.size()),
                                                 bindings.data()};
    const VkBindSparseInfo request{.sType = VK_STRUCTURE_TYPE_BIND_SPARSE_INFO,
                                   .pNext = &timeline,
                                   .bufferBindCount = 1,
                                   .pBufferBinds = &of_buffer,
                                   .signalSemaphoreCount = 1,
                                   .pSignalSemaphores = &done};
    {
      const std::lock_guard lock(engine_.mutex);
      check(vk_.QueueBindSparse(engine_.queue, 1, &request, VK_NULL_HANDLE), kAction);
    }
    const auto wait = [&] { return wait_for_timeline(vk_, done, value, UINT64_MAX); };
    check(driver::persist(VK_ERROR_OUT_OF_HOST_MEMORY, wait), kAction);
  }

  const Device& device_;
  const DeviceApi& vk_;
  Engine& engine_;
  const uint64_t page_size_;
  uint32_t memory_type_ = 0;
  std::map<uint64_t, Page> pages_;  // By offset.
  Counted addresses_;
  Buffer sparse_;
};

}  // namespace

std::unique_ptr<driver::Memory> Device::reserve(uint64_t size) {
  const uint64_t space = physical.limits().sparseAddressSpaceSize;
  check_size(size, std::min(physical.largest_buffer(), space), "largest sparse buffer");
  Counted addresses(&sparse_bytes, {size});
  check_size(sparse_bytes += size, space, "room for all sparse buffers together");
  const VkBufferCreateInfo sparse{
      VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO, nullptr,
      VK_BUFFER_CREATE_SPARSE_BINDING_BIT | VK_BUFFER_CREATE_SPARSE_RESIDENCY_BIT, size,
      physical.buffer_usage()};
  return std::make_unique<SparseMemory>(
      *this, sparse_engine_.queue ? sparse_engine_ : engines_[0], std::move(addresses),
      Buffer(vk, vk.CreateBuffer, sparse, "reserve addresses"), size);
}

}  // namespace keel::vulkan
