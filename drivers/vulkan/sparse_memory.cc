// Growable memory: a sparse buffer, whose pages are allocations of their own.
//
// Pages are bound on a VkQueue, and the host usually waits for the binding. That could deadlock if
// the same VkQueue is waiting for a semaphore that the caller will signal after the commit. So
// while any queue waits for a user's semaphore, later commands wait for the binding on the device.
#include <algorithm>
#include <map>

#include "drivers/vulkan/memory.h"

namespace keel::vulkan {
namespace {

constexpr std::string_view kBind = "bind the pages of a buffer";

class SparseMemory final : public Memory {
 public:
  SparseMemory(const Device& device, Engine& engine, Engines& workers, Counted addresses,
               Buffer sparse, uint64_t size)
      : Memory(device, sparse),
        device_(device),
        vk_(device.vk),
        engine_(engine),
        workers_(workers),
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

  ~SparseMemory() override { wait_for_steps(UINT64_MAX); }

  void commit(uint64_t offset, uint64_t size) override {
    std::map<uint64_t, Page> added;
    std::vector<VkSparseMemoryBind> bindings;
    for (uint64_t at = offset; at < offset + size; at += page_size_)
      bindings.push_back({at, page_size_, (added[at] = allocate_page()).memory});
    bind(bindings);
    pages_.merge(added);
    free_unbound_pages();
  }

  void decommit(uint64_t offset, uint64_t size) noexcept override {
    try {
      bind(std::array{VkSparseMemoryBind{offset, size}});
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): nothing touches the pages.
    }
    for (uint64_t at = offset; at < offset + size; at += page_size_)
      unbound_pages_.insert(pages_.extract(at));
    free_unbound_pages();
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

  // Commands that are submitted afterwards see the bindings.
  void bind(std::span<const VkSparseMemoryBind> bindings) {
    const VkSparseBufferMemoryBindInfo of_buffer{sparse_, static_cast<uint32_t>(bindings.size()),
                                                 bindings.data()};
    const VkBindSparseInfo request{.sType = VK_STRUCTURE_TYPE_BIND_SPARSE_INFO,
                                   .bufferBindCount = 1,
                                   .pBufferBinds = &of_buffer};
    check(submit_step(engine_, vk_.QueueBindSparse, request), kBind);
    const bool may_be_held_up = &engine_ == &workers_.front() && device_.native_waits > 0;
    if (!may_be_held_up || !hold_workers()) check(wait_for_steps(UINT64_MAX), kBind);
  }

  // Makes the later commands of every VkQueue wait for the steps so far. Gives whether it could.
  bool hold_workers() {
    const VkPipelineStageFlags stage = VK_PIPELINE_STAGE_ALL_COMMANDS_BIT;
    const VkSubmitInfo request{.sType = VK_STRUCTURE_TYPE_SUBMIT_INFO, .pWaitDstStageMask = &stage};
    return std::ranges::all_of(workers_, [&](Engine& worker) {
      return submit_step(worker, vk_.QueueSubmit, request) == VK_SUCCESS;
    });
  }

  // Each step waits for the one before it, and raises `timeline_` to its own number.
  VkResult submit_step(Engine& engine, auto submit, auto request) {
    const VkSemaphore timeline = timeline_;
    const uint64_t number = steps_ + 1;
    const VkTimelineSemaphoreSubmitInfo values{
        VK_STRUCTURE_TYPE_TIMELINE_SEMAPHORE_SUBMIT_INFO, nullptr, 1, &steps_, 1, &number};
    request.pNext = &values;
    request.waitSemaphoreCount = request.signalSemaphoreCount = 1;
    request.pWaitSemaphores = request.pSignalSemaphores = &timeline;
    const std::lock_guard lock(engine.mutex);
    const VkResult result = submit(engine.queue, 1, &request, VK_NULL_HANDLE);
    if (result == VK_SUCCESS) steps_ = number;
    return result;
  }

  VkResult wait_for_steps(uint64_t timeout) const {
    return driver::persist(VK_ERROR_OUT_OF_HOST_MEMORY,
                           [&] { return wait_for_timeline(vk_, timeline_, steps_, timeout); });
  }

  void free_unbound_pages() {
    if (!unbound_pages_.empty() && wait_for_steps(0) != VK_TIMEOUT) unbound_pages_.clear();
  }

  const Device& device_;
  const DeviceApi& vk_;
  Engine& engine_;    // Binds the pages.
  Engines& workers_;  // Run the commands. `engine_` may be the first of them.
  const uint64_t page_size_;
  uint32_t memory_type_ = 0;
  std::map<uint64_t, Page> pages_;  // By offset.
  // If the device has yet to unbind them, they stay until a later commit or decommit.
  std::multimap<uint64_t, Page> unbound_pages_;
  Semaphore timeline_ = create_timeline(vk_);
  uint64_t steps_ = 0;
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
      *this, sparse_engine_.queue ? sparse_engine_ : engines_[0], engines_, std::move(addresses),
      Buffer(vk, vk.CreateBuffer, sparse, "reserve addresses"), size);
}

}  // namespace keel::vulkan
