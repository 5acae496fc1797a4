// The memory that is allocated during one capture.
//
// Nodes hold their buffers, so the pool never sees a temporary come back, and a captured loop would
// need the sum of all its temporaries. So a capture reuses them itself. Its nodes run in order, so
// once the caller has released a buffer, later nodes can have its memory.
//
// The pool's own early reuse is not used, since it relies on the order of one queue, and a graph
// can be replayed on any.
#pragma once

#include <map>
#include <vector>

#include "runtime/memory/buffer.h"

namespace keel::runtime {

// Needs the capture's lock. The buffers can be released on any thread without it.
class CaptureMemory {
 public:
  // While this exists, the thread's uses of memory are known to be the capture's own. Any other
  // use, such as by another queue, rules out the reuse of a block.
  class OwnUse {
   public:
    explicit OwnUse(const CaptureMemory& memory);
    OwnUse(const OwnUse&) = delete;
    ~OwnUse();
  };

  explicit CaptureMemory(Device& device);
  ~CaptureMemory();

  // Blocks. As allocate_buffer.
  Ref<Buffer> allocate(const keel_buffer_desc_t* given);
  // All that was allocated.
  const std::vector<Ref<Allocation>>& allocations() const { return allocations_; }

 private:
  class Block;
  class FreeList;

  bool can_reuse(const keel_buffer_desc_t& desc) const;
  Ref<Allocation> take_block(uint64_t size);

  Device& device_;
  std::vector<Ref<Allocation>> allocations_;
  std::map<uint64_t, Ref<FreeList>> free_lists_;  // By the size of their blocks.
};

}  // namespace keel::runtime
