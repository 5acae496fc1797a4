#include "runtime/queue/queue_memory.h"

#include "runtime/memory/allocate.h"
#include "runtime/memory/device_memory.h"

namespace keel::runtime {
namespace {

// Up to here, one thread's copy is done before others could be woken to share it.
constexpr uint64_t kLargestBouncedCopy = base::kMebibyte;
// Only a few of a device's queues get a ring for those, since it is pinned for as long as they
// live.
constexpr uint32_t kMostLargeRings = 16;

}  // namespace

QueueMemory::~QueueMemory() {
  if (rings_[1]) --DeviceMemory::of(device_.physical).large_bounce_rings;
}

template <typename T>
T* QueueMemory::made_once(std::atomic<T*>& made, std::optional<T>& block, auto make) {
  if (T* const found = made.load(std::memory_order_acquire)) return found;
  const std::lock_guard lock(mutex_);
  if (!block) make();
  return made = block ? &*block : nullptr;
}

BounceRing* QueueMemory::bounce_ring(uint64_t bytes) {
  if (bytes > kLargestBouncedCopy) return nullptr;
  const bool large = bytes > kSmallCopyBytes;
  return made_once(made_rings_[large], rings_[large], [&] {
    DeviceMemory& memory = DeviceMemory::of(device_.physical);
    if (large && memory.large_bounce_rings >= kMostLargeRings) return;
    // Two large copies fit, so that the host can work on one while the device works on the other.
    const uint64_t size = large ? 2 * kLargestBouncedCopy : kSmallCopyBytes;
    rings_[large].emplace(memory.allocate_bounce_buffer(size), size);
    memory.large_bounce_rings += large;
  });
}

const ServicesMemory& QueueMemory::services() {
  return *made_once(made_services_, services_, [&] { services_.emplace(device_); });
}

const Allocation& QueueMemory::mailbox() {
  const std::lock_guard lock(mutex_);
  if (!mailbox_) {
    const keel_buffer_desc_t desc{sizeof(desc), 0, kMailboxBytes, KEEL_MEMORY_FINE_GRAINED};
    mailbox_ = allocate_buffer(device_, &desc, kNoQueue);
    std::memset(mailbox_->allocation->host, 0, desc.size);
  }
  return *mailbox_->allocation;
}

}  // namespace keel::runtime
