// Caches one device's memory of one kind.
//
// Sizes are rounded up to classes, four for each power of two. Small classes are carved from slabs,
// and the others get a vendor allocation each. Nothing is split or merged, so every step is O(1).
//
// A slab with no chunk in use is idle, and the idle bytes are bounded: see `most_idle_bytes`. The
// oldest slabs over that bound, and those that the sweeper finds unused, go back in the background.
#pragma once

#include <array>
#include <functional>
#include <string_view>

#include "base/list.h"
#include "runtime/memory/allocation.h"
#include "runtime/object/base_names.h"
#include "runtime/object/lock_order.h"

namespace keel::runtime {

// Where a pool gets its memory, and who does its work in the background.
class PoolSource {
 public:
  // These two block.
  virtual keel_driver_memory_t* take(keel_memory_kind_t kind, uint64_t size,
                                     keel_driver_memory_info_t& info) = 0;
  virtual void give_back(keel_driver_memory_t* memory) noexcept = 0;

  // These ask for a call of Pool::shrink soon, and of Pool::sweep in a few seconds.
  virtual void request_shrink() noexcept = 0;
  virtual void request_sweep() noexcept = 0;

 protected:
  ~PoolSource() = default;
};

struct PoolSettings {
  PhysicalDevice* device;  // Only to mark the allocations with.
  std::string_view device_id;
  keel_memory_kind_t kind;
  uint64_t total_memory;
  uint64_t max_allocation;
  bool can_suballocate;
  bool frees_are_costly;  // A sweep then keeps the usual amount of idle memory.
};

class Pool {
 public:
  // `reaper` frees the allocations that bypass the cache.
  Pool(PoolSource& source, base::Reaper& reaper, const PoolSettings& settings)
      : source_(source), reaper_(reaper), settings_(settings) {}

  // Blocks if nothing suitable is cached. With a queue, it may give memory that earlier work on
  // that queue still uses. When memory is short, it takes no more than `size` from the source.
  Ref<Allocation> allocate(uint64_t size, QueueId queue = kNoQueue, bool memory_is_short = false);
  Ref<Allocation> allocate_unpooled(uint64_t size);

  // Refuses more than the device's largest allocation. The two above rely on this check.
  void check_size(uint64_t size) const;
  // The most that could be asked for in place of `size` bytes, and take no more memory.
  uint64_t capacity_for(uint64_t size) const;

  // These three block, and free idle slabs.
  void trim(uint64_t keep_bytes) noexcept;  // Until at most this much is held.
  void shrink() noexcept;                   // Until the idle bytes are within their bound.
  void sweep() noexcept;                    // Those that were already idle at the last sweep.

  // For memory that counts towards the pool's limit and figures, but comes from elsewhere. `hold`
  // refuses what would not fit, and otherwise calls `take`, which may block and throw.
  void hold(uint64_t size, const std::function<void()>& take);
  void stop_holding(uint64_t size) noexcept;
  void change_use(int64_t used_bytes, int64_t pending_bytes) noexcept;

  void set_limit(uint64_t bytes);
  keel_pool_statistics_t statistics();

 private:
  struct Slab;
  class Chunk;
  class Unpooled;

  struct SizeClass {
    base::List<Chunk> free;
    Slab* carving = nullptr;  // The slab that has room for more chunks.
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
  keel_driver_memory_t* take_from_source(uint64_t size, keel_driver_memory_info_t& info);
  void return_to_source(keel_driver_memory_t* memory, uint64_t size) noexcept;

  PoolSource& source_;
  base::Reaper& reaper_;
  const PoolSettings settings_;

  // Guards the rest, and the pool's slabs and chunks. It is not held in calls to the source.
  Mutex<kPoolLock, base::SpinLock> mutex_;
  std::array<SizeClass, kClassCount> classes_;
  // Released chunks that one queue's pending work still uses, and which that queue may reuse at
  // once. They are hashed by queue and size class.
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
