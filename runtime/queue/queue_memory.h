// The memory that a queue keeps for its own operations. Each block is allocated at its first use,
// which blocks. Since the operations run in order, they can all share it.
#pragma once

#include <array>
#include <optional>

#include "runtime/memory/bounce_ring.h"
#include "runtime/memory/buffer.h"
#include "runtime/queue/services_memory.h"

namespace keel::runtime {

class QueueMemory {
 public:
  static constexpr uint64_t kSmallCopyBytes = 64 * base::kKibibyte;

  explicit QueueMemory(Device& device) : device_(device) {}
  QueueMemory(const QueueMemory&) = delete;
  ~QueueMemory();

  // Null if a copy of this size has to be staged.
  BounceRing* bounce_ring(uint64_t bytes);
  const ServicesMemory& services();
  // For host calls. It starts as zeros.
  const Allocation& mailbox();

 private:
  // Gives `block`, which the first call makes.
  template <typename T>
  T* made_once(std::atomic<T*>& made, std::optional<T>& block, auto make);

  Device& device_;
  Mutex<kQueueMemoryLock> mutex_;                   // Guards the making of the blocks.
  std::array<std::optional<BounceRing>, 2> rings_;  // For small copies, and for larger ones.
  std::array<std::atomic<BounceRing*>, 2> made_rings_{};
  std::optional<ServicesMemory> services_;
  std::atomic<ServicesMemory*> made_services_{nullptr};
  Ref<Buffer> mailbox_;
};

}  // namespace keel::runtime
