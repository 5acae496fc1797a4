#include "runtime/graph/capture_memory.h"

#include "runtime/memory/allocate.h"
#include "runtime/memory/device_memory.h"

namespace keel::runtime {
namespace {

constexpr uint64_t kAnchorBytes = 4;
// The `only_queue` of a block that nothing but its capture has used. No queue has this id.
constexpr QueueId kOnlyTheCapture = UINT64_MAX;

constinit thread_local const CaptureMemory* memory_in_own_use = nullptr;

// The same memory as another allocation, which it holds.
class Alias : public Allocation {
 protected:
  explicit Alias(Ref<Allocation> original)
      : Allocation(original->physical, original->kind), original_(std::move(original)) {
    memory = original_->memory;
    offset = original_->offset;
    address = original_->address;
    host = original_->host;
    native = original_->native;
  }

 private:
  const Ref<Allocation> original_;
};

}  // namespace

class CaptureMemory::Anchor final : public Alias {
 public:
  explicit Anchor(Ref<Allocation> original) : Alias(std::move(original)) {}

  std::vector<Ref<Allocation>> held;
};

// The released blocks of one size. It takes no lock, since a release must never block. Only the
// open capture takes blocks off it, and that keeps them all alive through its anchor.
class CaptureMemory::FreeList final : public RefCounted {
 public:
  void push(Block& block);
  Block* pop();

 private:
  std::atomic<Block*> first_{nullptr};
};

class CaptureMemory::Block final : public Alias {
 public:
  Block(Ref<Allocation> original, const CaptureMemory& owner, Ref<FreeList> free_list)
      : Alias(std::move(original)), owner_(&owner), free_list_(std::move(free_list)) {
    only_queue = kOnlyTheCapture;
  }

  Block* next_free = nullptr;

 private:
  void note_use_by_another() override {
    if (memory_in_own_use != owner_) Alias::note_use_by_another();
  }
  void offer_to_queue() override { free_list_->push(*this); }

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
  if (desc.size > 0) hold(buffer->allocation);
  return buffer;
}

Ref<Buffer> CaptureMemory::anchor() const {
  return anchor_ ? make_ref<Buffer>(device_, anchor_, kAnchorBytes) : Ref<Buffer>();
}

// The host may have written any other kind of memory for the replays to read. Under KEEL_DEBUG,
// each buffer needs guard bytes of its own.
bool CaptureMemory::can_reuse(const keel_buffer_desc_t& desc) const {
  return desc.kind == KEEL_MEMORY_DEVICE && desc.flags == 0 && desc.size > 0 && !debug::on();
}

Ref<Allocation> CaptureMemory::take_block(uint64_t size) {
  if (device_.instance.pooling)
    size = DeviceMemory::of(device_.physical).pool(KEEL_MEMORY_DEVICE).capacity_for(size);
  Ref<FreeList>& free_list = free_lists_[size];
  if (!free_list) free_list = make_ref<FreeList>();
  if (Block* released = free_list->pop()) return Ref<Allocation>(released);
  const auto block = make_ref<Block>(allocate_from_pool(size), *this, free_list);
  hold(block);
  return block;
}

Ref<Allocation> CaptureMemory::allocate_from_pool(uint64_t size) const {
  DeviceMemory& memory = DeviceMemory::of(device_.physical);
  return memory.allocate(memory.pool(KEEL_MEMORY_DEVICE), size, device_.instance.pooling);
}

void CaptureMemory::hold(Ref<Allocation> allocation) {
  if (!anchor_) anchor_ = make_ref<Anchor>(allocate_from_pool(kAnchorBytes));
  anchor_->held.push_back(std::move(allocation));
}

}  // namespace keel::runtime
