#include "runtime/graph/capture_memory.h"

#include "runtime/memory/allocate.h"
#include "runtime/memory/device_memory.h"

namespace keel::runtime {
namespace {

// The `only_queue` of a block that nothing but its capture has used. No queue has this id.
constexpr QueueId kOnlyTheCapture = UINT64_MAX;

constinit thread_local const CaptureMemory* memory_in_own_use = nullptr;

}  // namespace

// The released blocks of one size. It takes no lock, since a release must never block. Only the
// open capture takes blocks off it, and that keeps them all alive.
class CaptureMemory::FreeList final : public RefCounted {
 public:
  void push(Block& block);
  Block* pop();

 private:
  std::atomic<Block*> first_{nullptr};
};

// The same memory as an allocation from the pool, which it holds.
class CaptureMemory::Block final : public Allocation {
 public:
  Block(Ref<Allocation> original, const CaptureMemory& owner, Ref<FreeList> free_list)
      : Allocation(original->physical, original->kind),
        original_(std::move(original)),
        owner_(&owner),
        free_list_(std::move(free_list)) {
    memory = original_->memory;
    offset = original_->offset;
    address = original_->address;
    native = original_->native;
    only_queue = kOnlyTheCapture;
  }

  Block* next_free = nullptr;

 private:
  void note_use_by_another() override {
    if (memory_in_own_use != owner_) Allocation::note_use_by_another();
  }
  void note_released() override {
    if (only_queue.load(std::memory_order_relaxed) != kNoQueue) free_list_->push(*this);
  }

  const Ref<Allocation> original_;
  const CaptureMemory* const owner_;  // Only to compare with: a block can outlive it.
  const Ref<FreeList> free_list_;
};

void CaptureMemory::FreeList::push(Block& block) {
  block.next_free = first_;
  while (!first_.compare_exchange_weak(block.next_free, &block)) {
  }
}

CaptureMemory::Block* CaptureMemory::FreeList::pop() {
  Block* block = first_;
  while (block && !first_.compare_exchange_weak(block, block->next_free)) {
  }
  return block;
}

CaptureMemory::OwnUse::OwnUse(const CaptureMemory& memory) { memory_in_own_use = &memory; }

CaptureMemory::OwnUse::~OwnUse() { memory_in_own_use = nullptr; }

CaptureMemory::CaptureMemory(Device& device) : device_(device) {}

CaptureMemory::~CaptureMemory() = default;

Ref<Buffer> CaptureMemory::allocate(const keel_buffer_desc_t* given) {
  const auto desc = read_struct(given, "the buffer descriptor");
  if (can_reuse(desc)) return make_ref<Buffer>(device_, take_block(desc.size), desc.size);
  Ref<Buffer> buffer = allocate_buffer(device_, given, kNoQueue);
  if (desc.size > 0) allocations_.push_back(buffer->allocation);
  return buffer;
}

// The host may have written any other kind of memory for the replays to read. Under KEEL_DEBUG,
// each buffer needs guard bytes of its own.
bool CaptureMemory::can_reuse(const keel_buffer_desc_t& desc) const {
  return desc.kind == KEEL_MEMORY_DEVICE && desc.flags == 0 && desc.size > 0 && !debug::on();
}

Ref<Allocation> CaptureMemory::take_block(uint64_t size) {
  DeviceMemory& memory = DeviceMemory::of(device_.physical);
  Pool& pool = memory.pool(KEEL_MEMORY_DEVICE);
  if (device_.instance.pooling) size = pool.capacity_for(size);
  Ref<FreeList>& free_list = free_lists_[size];
  if (!free_list) free_list = make_ref<FreeList>();
  if (Block* released = free_list->pop()) return Ref<Allocation>(released);
  return allocations_.emplace_back(
      make_ref<Block>(memory.allocate(pool, size, device_.instance.pooling), *this, free_list));
}

}  // namespace keel::runtime
