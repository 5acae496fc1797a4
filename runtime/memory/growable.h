// A range of addresses whose parts get memory, and give it up again, while work runs on the rest.
//
// Which bytes are committed is kept exactly, so a program behaves alike at any page size. A page
// has memory while any of its bytes is committed, and afterwards for as long as earlier work may
// use it. For that, each decommit ends an *epoch*. Work holds the epoch in which it was enqueued,
// and each epoch holds the next. So epochs die in order, and each frees the pages of its decommit.
#pragma once

#include <map>
#include <vector>

#include "base/range_set.h"
#include "runtime/device/physical_device.h"
#include "runtime/memory/pool.h"

namespace keel::runtime {

class Growable final : public Reaped<Allocation> {
 public:
  // Keeps the memory of all bytes that were committed when it was taken.
  using Lease = Ref<RefCounted>;

  // Refuses any other allocation.
  static Growable& from(Allocation& allocation);

  // Blocks. `pool` counts the pages.
  Growable(PhysicalDevice& physical, Pool& pool, uint64_t size);

  // As keel_buffer_commit and keel_buffer_decommit.
  void commit(uint64_t start, uint64_t size);
  void decommit(uint64_t start, uint64_t size);

  // Refuses unless these bytes are committed.
  Lease lease(uint64_t start = 0, uint64_t size = 0);

 private:
  class Epoch;

  // By each page's offset, the number of the epoch that is to free it, or kInUse.
  using Pages = std::map<uint64_t, uint64_t>;
  static constexpr uint64_t kInUse = 0;

  struct Run {
    uint64_t offset;
    uint64_t size;
  };

  ~Growable() override;
  void note_released() override;

  static uint64_t size_of(const std::vector<Run>& runs);
  auto pages_of(uint64_t start, uint64_t size);
  std::vector<Run> runs_without_memory(uint64_t start, uint64_t size);
  void add_pages(const std::vector<Run>& runs, uint64_t start, uint64_t size);
  void free_pages(uint64_t epoch, uint64_t start, uint64_t size) noexcept;
  void change_use(int64_t used_bytes, int64_t pending_bytes) noexcept;

  Pool& pool_;
  const uint64_t page_size_;
  keel_driver_memory_info_t info_{};

  Mutex<kGrowthLock> growth_mutex_;  // Held while pages get or lose their memory.
  Mutex<kGrowableLock> mutex_;       // Guards the rest.
  base::RangeSet committed_;
  Pages pages_;  // Those that have memory.
  Ref<Epoch> epoch_;
  uint64_t pending_bytes_ = 0;
};

// What one command needs of a growable buffer.
struct GrowableUse {
  Growable::Lease lease() const { return memory->lease(start, size); }

  Growable* memory;
  uint64_t start;  // Of the bytes that must be committed. For a kernel, Keel knows of none.
  uint64_t size;
};

}  // namespace keel::runtime
