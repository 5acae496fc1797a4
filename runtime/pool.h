// Caches one device's memory of one kind.
//
// Sizes are rounded up to classes, four for each power of two. Small classes are carved from slabs,
// and the others get a vendor allocation each. Nothing is split or merged, so every step is O(1).
//
// A slab with no chunk in use is idle, and the idle bytes are bounded: see `most_idle_bytes`. The
// oldest slabs over that bound, and those that the sweeper finds unused, go back in the background.
#pragma once

#include <array>
#include <mutex>

#include "base/list.h"
#include "runtime/allocation.h"
#include "runtime/threading.h"

namespace keel::runtime {

class Pool {
 public:
  Pool(Hardware& hardware, keel_memory_kind_t kind) : hardware_(hardware), kind_(kind) {}

  // Blocks on a miss. With a queue, may give memory that only work on that queue still uses.
  base::Ref<Allocation> allocate(uint64_t size, QueueId queue = kNoQueue);
  base::Ref<Allocation> allocate_unpooled(uint64_t size);

  // Refuses more than the device's largest allocation.
  void check_size(uint64_t size) const;

  // These three block. They free idle slabs: until at most `keep_bytes` are held, until the idle
  // bytes are within their bound, and those that were already idle at the last sweep.
  void trim(uint64_t keep_bytes) noexcept;
  void shrink() noexcept;
  void sweep() noexcept;

  void set_limit(uint64_t bytes);
  keel_pool_statistics_t statistics();

 private:
  struct Slab;
  class Chunk;
  class Unpooled;

  struct SizeClass {
    base::List<Chunk> free;
    Slab* carving = nullptr;
    uint32_t slabs = 0;
  };

  static constexpr size_t kClassCount = 70;  // The last holds all sizes above 64 MiB.

  base::List<Chunk>& offers_for(const SizeClass& size_class, QueueId queue);
  Chunk* reuse(SizeClass& size_class, uint64_t capacity, QueueId queue);
  Chunk* carve(Slab& slab);
  void note_taken(Slab& slab);
  uint64_t usual_idle_bytes() const;
  uint64_t most_idle_bytes() const;
  void free_oldest_while(auto wanted) noexcept;
  Chunk* grow(SizeClass& size_class, uint64_t capacity);
  keel_driver_memory_t* take_from_vendor(uint64_t size, keel_driver_memory_info_t& info);
  void return_to_vendor(keel_driver_memory_t* memory, uint64_t size) noexcept;

  Hardware& hardware_;
  const keel_memory_kind_t kind_;

  PollingMutex
      mutex_;  // Guards the rest, and the pool's slabs and chunks. Not held in vendor calls.
  std::array<SizeClass, kClassCount> classes_;
  // Chunks that are still in work on their `only_queue`, hashed by that and their class.
  std::array<base::List<Chunk>, 1021> offers_;
  base::List<Slab> busy_slabs_;
  base::List<Slab> idle_slabs_;  // Oldest first.
  uint64_t idle_bytes_ = 0;
  uint64_t sweeps_ = 0;
  // What the pool has learnt of its load. It forgets that at a trim, or when it lies unused.
  struct {
    uint64_t peak_used_bytes = 0;
    uint64_t shed_bytes = 0;     // Freed to keep to the bound,
    uint64_t retaken_bytes = 0;  // and those of them that it had to take from the vendor again.
  } load_;
  uint64_t allocations_at_sweep_ = 0;
  keel_pool_statistics_t statistics_{.limit_bytes = UINT64_MAX};
};

}  // namespace keel::runtime
