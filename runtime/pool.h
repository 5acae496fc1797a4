// Caches one device's memory of one kind.
//
// Sizes are rounded up to classes, four for each power of two. Small classes are carved from slabs,
// and the others get a vendor allocation each. Nothing is split or merged, so every step is O(1).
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

  // Blocks.
  void trim(uint64_t keep_bytes) noexcept;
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
  Chunk* grow(SizeClass& size_class, uint64_t capacity);
  keel_driver_memory_t* take_from_vendor(uint64_t size, keel_driver_memory_info_t& info);
  void return_to_vendor(keel_driver_memory_t* memory, uint64_t size) noexcept;
  auto with_reclaim(auto attempt);

  Hardware& hardware_;
  const keel_memory_kind_t kind_;

  PollingMutex
      mutex_;  // Guards the rest, and the pool's slabs and chunks. Not held in vendor calls.
  std::array<SizeClass, kClassCount> classes_;
  // Chunks that are still in work on their `only_queue`, hashed by that and their class.
  std::array<base::List<Chunk>, 1021> offers_;
  base::List<Slab> slabs_;
  keel_pool_statistics_t statistics_{.limit_bytes = UINT64_MAX};
};

}  // namespace keel::runtime
