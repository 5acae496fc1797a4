#include "runtime/memory/pool.h"

#include <algorithm>
#include <bit>

#include "base/arithmetic.h"
#include "runtime/object/reaped.h"

namespace keel::runtime {
namespace {

using base::byte_count;
using base::kKibibyte;
using base::kMebibyte;

constexpr uint64_t kAlignment = 256;
constexpr uint64_t kLargestCarved = kMebibyte;
constexpr uint64_t kLargestClassed = 64 * kMebibyte;
constexpr uint64_t kSmallestSlab = 64 * kKibibyte;
constexpr uint32_t kSlabDoublings = 9;  // Up to 32 MiB.
constexpr int kOffersSearched = 16;

struct Rounded {
  size_t index;
  uint64_t capacity;
};

constexpr Rounded round_to_class(uint64_t size) {
  if (size > kLargestClassed) {
    return {round_to_class(kLargestClassed).index + 1, base::round_up(size, 2 * kMebibyte)};
  }
  const uint64_t last = (size - 1) / kAlignment;
  const int shift = std::max<int>(std::bit_width(last), 3) - 3;
  return {4 * static_cast<size_t>(shift) + (last >> shift),
          (((last >> shift) + 1) << shift) * kAlignment};
}

const char* kind_name(keel_memory_kind_t kind) {
  return std::array{"device", "pinned", "fine-grained", "managed"}[kind];
}

}  // namespace

struct Pool::Slab : base::Link<Slab> {
  SizeClass& size_class;
  const uint64_t capacity;  // Of each chunk.
  uint64_t size = 0;
  keel_driver_memory_t* memory = nullptr;
  keel_driver_memory_info_t info{};
  uint64_t carved = 0;
  uint64_t chunks_in_use = 0;
  Chunk* last_carved = nullptr;
  uint64_t idle_since = 0;  // In sweeps.
};

class Pool::Chunk final : public Allocation, public base::Link<Chunk> {
 public:
  Chunk(Pool& pool, Slab& slab)
      : Allocation(pool.settings_.device, pool.settings_.kind),
        slab(slab),
        carved_before(std::exchange(slab.last_carved, this)),
        pool_(pool) {
    place(slab.memory, slab.info, slab.carved);
  }
  ~Chunk() override = default;

  void note_released() override {
    const std::lock_guard lock(pool_.mutex_);
    is_pending_ = true;
    pool_.statistics_.pending_bytes += slab.capacity;
    const QueueId queue = only_queue.load(std::memory_order_relaxed);
    if (queue == kNoQueue) return;
    offered_in_ = &pool_.offers_for(slab.size_class, queue);
    offered_in_->push_front(*this);
  }

  // Needs the pool's lock.
  void end_pending() {
    if (listed()) offered_in_->remove(*this);
    if (std::exchange(is_pending_, false)) pool_.statistics_.pending_bytes -= slab.capacity;
  }

  Slab& slab;
  Chunk* const carved_before;

 private:
  void destroy() noexcept override {
    Pool& pool = pool_;  // Once the lock is released, another thread may free this chunk.
    std::unique_lock lock(pool.mutex_);
    end_pending();
    slab.size_class.free.push_front(*this);
    pool.statistics_.used_bytes -= slab.capacity;
    if (--slab.chunks_in_use > 0) return;
    slab.idle_since = pool.sweeps_;
    pool.busy_slabs_.remove(slab);
    pool.idle_slabs_.push_back(slab);
    pool.idle_bytes_ += slab.size;
    const bool over_bound = pool.idle_bytes_ > pool.most_idle_bytes();
    lock.unlock();
    if (over_bound) pool.source_.request_shrink();
    pool.source_.request_sweep();
  }

  Pool& pool_;
  base::List<Chunk>* offered_in_ = nullptr;
  bool is_pending_ = false;
};

class Pool::Unpooled final : public Reaped<Allocation> {
 public:
  Unpooled(Pool& pool, uint64_t size)
      : Reaped(pool.reaper_, pool.settings_.device, pool.settings_.kind), pool_(pool), size_(size) {
    keel_driver_memory_t* taken = pool.take_from_source(size, info_);
    place(taken, info_);
    const std::lock_guard lock(pool.mutex_);
    pool.statistics_.used_bytes += size;
    ++pool.statistics_.allocations;
  }

 private:
  ~Unpooled() override { pool_.return_to_source(memory, size_); }

  void note_released() override { pool_.change_use(0, pending_bytes_ = size_); }

  void destroy() noexcept override {
    pool_.change_use(-size_, -pending_bytes_);
    Reaped::destroy();
  }

  Pool& pool_;
  const uint64_t size_;
  uint64_t pending_bytes_ = 0;
  keel_driver_memory_info_t info_{};
};

void Pool::hold(uint64_t size, const std::function<void()>& take) {
  std::unique_lock lock(mutex_);
  if (statistics_.held_bytes + size > statistics_.limit_bytes) {
    fail(KEEL_ERROR_OUT_OF_MEMORY, settings_.device_id, ": ", byte_count(size), " of ",
         kind_name(settings_.kind), " memory would pass the pool's limit of ",
         byte_count(statistics_.limit_bytes), ", with ", byte_count(statistics_.used_bytes),
         " in use");
  }
  // Some vendors allocate lazily, and would only fail, or hang, when the memory is first used.
  const bool bounded =
      settings_.kind == KEEL_MEMORY_DEVICE || settings_.kind == KEEL_MEMORY_FINE_GRAINED;
  if (bounded && statistics_.held_bytes + size > settings_.total_memory) {
    fail(KEEL_ERROR_OUT_OF_MEMORY, settings_.device_id, ": ", byte_count(size),
         " more would not fit in the device's ", byte_count(settings_.total_memory), ", with ",
         byte_count(statistics_.used_bytes), " in use");
  }
  statistics_.held_bytes += size;
  lock.unlock();
  try {
    take();
  } catch (const Failure& failure) {
    lock.lock();
    statistics_.held_bytes -= size;
    fail(failure.status(), failure.what(), ". That was for ", byte_count(size), " of ",
         kind_name(settings_.kind), " memory, with ", byte_count(statistics_.used_bytes),
         " in use.");
  } catch (...) {
    stop_holding(size);
    throw;
  }
  lock.lock();
  ++statistics_.vendor_allocations;
  statistics_.peak_held_bytes = std::max(statistics_.peak_held_bytes, statistics_.held_bytes);
}

void Pool::stop_holding(uint64_t size) noexcept {
  const std::lock_guard lock(mutex_);
  statistics_.held_bytes -= size;
}

void Pool::change_use(int64_t used_bytes, int64_t pending_bytes) noexcept {
  const std::lock_guard lock(mutex_);
  statistics_.used_bytes += used_bytes;
  statistics_.pending_bytes += pending_bytes;
}

keel_driver_memory_t* Pool::take_from_source(uint64_t size, keel_driver_memory_info_t& info) {
  keel_driver_memory_t* memory = nullptr;
  hold(size, [&] { memory = source_.take(settings_.kind, size, info); });
  return memory;
}

void Pool::return_to_source(keel_driver_memory_t* memory, uint64_t size) noexcept {
  source_.give_back(memory);
  stop_holding(size);
}

Pool::Chunk* Pool::carve(Slab& slab) {
  auto* chunk = new Chunk(*this, slab);
  slab.carved += slab.capacity;
  slab.size_class.carving = slab.carved + slab.capacity <= slab.size ? &slab : nullptr;
  note_taken(slab);
  return chunk;
}

void Pool::note_taken(Slab& slab) {
  if (slab.chunks_in_use++ == 0) {
    idle_slabs_.remove(slab);
    busy_slabs_.push_back(slab);
    idle_bytes_ -= slab.size;
  }
  statistics_.used_bytes += slab.capacity;
  ++statistics_.allocations;
}

uint64_t Pool::usual_idle_bytes() const {
  return std::min(base::kGibibyte, settings_.total_memory / 4);
}

// A gibibyte suits most programs, and lets a large buffer that was needed once go back at once. A
// loop that frees and allocates more than that would call the vendor in every round. So the bound
// rises by what had to be taken again, up to twice the most that was in use together.
uint64_t Pool::most_idle_bytes() const {
  const uint64_t usual = usual_idle_bytes();
  return std::max(usual, std::min(usual + load_.retaken_bytes, 2 * load_.peak_used_bytes));
}

base::List<Pool::Chunk>& Pool::offers_for(const SizeClass& size_class, QueueId queue) {
  return offers_[(queue * kClassCount + (&size_class - classes_.data())) % offers_.size()];
}

Pool::Chunk* Pool::reuse(SizeClass& size_class, uint64_t capacity, QueueId queue) {
  // Only the last class holds chunks of different sizes.
  const auto fits = [&](const Chunk& chunk) {
    return chunk.slab.capacity >= capacity && chunk.slab.capacity - capacity <= capacity / 8;
  };
  const std::lock_guard lock(mutex_);
  for (Chunk* chunk = size_class.free.first(); chunk; chunk = chunk->next()) {
    if (!fits(*chunk)) continue;
    size_class.free.remove(*chunk);
    chunk->retain();
    note_taken(chunk->slab);
    return chunk;
  }
  base::List<Chunk>& offers = offers_for(size_class, queue);
  Chunk* chunk = queue == kNoQueue ? nullptr : offers.first();
  for (int step = 0; chunk && step < kOffersSearched; ++step, chunk = chunk->next()) {
    if (chunk->only_queue != queue || &chunk->slab.size_class != &size_class || !fits(*chunk) ||
        !chunk->try_retain())
      continue;
    chunk->end_pending();
    ++statistics_.allocations;
    return chunk;
  }
  return size_class.carving ? carve(*size_class.carving) : nullptr;
}

Pool::Chunk* Pool::grow(SizeClass& size_class, uint64_t capacity) {
  std::unique_ptr<Slab> slab(new Slab{{}, size_class, capacity, capacity});
  std::unique_lock lock(mutex_);
  if (capacity <= kLargestCarved && settings_.can_suballocate) {
    const uint64_t wanted = kSmallestSlab << std::min(size_class.slabs, kSlabDoublings);
    // Near the limit, spare chunks of one class would crowd out the others.
    const uint64_t room =
        statistics_.limit_bytes - std::min(statistics_.limit_bytes, statistics_.held_bytes);
    slab->size = std::max(capacity, base::round_down(std::min(wanted, room / 8), capacity));
  }
  lock.unlock();
  slab->memory = take_from_source(slab->size, slab->info);
  lock.lock();
  ++size_class.slabs;
  const uint64_t retaken = std::min(slab->size, load_.shed_bytes);
  load_.shed_bytes -= retaken;
  load_.retaken_bytes += retaken;
  load_.peak_used_bytes = std::max(load_.peak_used_bytes, statistics_.used_bytes + slab->size);
  idle_slabs_.push_back(*slab);
  idle_bytes_ += slab->size;
  return carve(*slab.release());
}

void Pool::check_size(uint64_t size) const {
  if (size > settings_.max_allocation) {
    fail(KEEL_ERROR_OUT_OF_MEMORY, settings_.device_id, ": ", size,
         " bytes are more than the largest ", "allocation, which is ",
         byte_count(settings_.max_allocation));
  }
}

uint64_t Pool::capacity_for(uint64_t size) const {
  check_size(size);
  const uint64_t capacity = round_to_class(size).capacity;
  return capacity > settings_.max_allocation ? size : capacity;
}

Ref<Allocation> Pool::allocate(uint64_t size, QueueId queue, bool memory_is_short) {
  static_assert(round_to_class(kLargestClassed + 1).index < kClassCount);
  const Rounded rounded = round_to_class(size);
  if (rounded.capacity > settings_.max_allocation) return allocate_unpooled(size);
  SizeClass& size_class = classes_[rounded.index];
  Chunk* chunk = reuse(size_class, rounded.capacity, queue);
  if (!chunk && memory_is_short) return allocate_unpooled(size);
  if (!chunk) chunk = grow(size_class, rounded.capacity);
  chunk->only_queue.store(queue, std::memory_order_relaxed);
  return Ref<Allocation>::adopt(chunk);
}

Ref<Allocation> Pool::allocate_unpooled(uint64_t size) {
  return Ref<Allocation>::adopt(new Unpooled(*this, base::round_up(size, kAlignment)));
}

// `wanted(slab)` runs under the lock. The slabs go one by one, so that those which are allocated
// again while the vendor frees another are spared.
void Pool::free_oldest_while(auto wanted) noexcept {
  for (;;) {
    std::unique_lock lock(mutex_);
    Slab* const slab = idle_slabs_.first();
    if (!slab || is_exiting() || !wanted(*slab)) return;
    idle_slabs_.remove(*slab);
    idle_bytes_ -= slab->size;
    SizeClass& size_class = slab->size_class;
    --size_class.slabs;
    if (size_class.carving == slab) size_class.carving = nullptr;
    while (Chunk* chunk = slab->last_carved) {
      slab->last_carved = chunk->carved_before;
      size_class.free.remove(*chunk);
      delete chunk;
    }
    lock.unlock();
    return_to_source(slab->memory, slab->size);
    delete slab;
  }
}

void Pool::trim(uint64_t keep_bytes) noexcept {
  free_oldest_while([&](const Slab&) { return statistics_.held_bytes > keep_bytes; });
  const std::lock_guard lock(mutex_);
  load_ = {};
}

void Pool::shrink() noexcept {
  free_oldest_while([&](const Slab& slab) {
    if (idle_bytes_ <= most_idle_bytes()) return false;
    load_.shed_bytes += slab.size;
    return true;
  });
}

void Pool::sweep() noexcept {
  const uint64_t kept = settings_.frees_are_costly ? usual_idle_bytes() : 0;
  free_oldest_while(
      [&](const Slab& slab) { return idle_bytes_ > kept && slab.idle_since < sweeps_; });
  std::unique_lock lock(mutex_);
  ++sweeps_;
  if (std::exchange(allocations_at_sweep_, statistics_.allocations) == statistics_.allocations)
    load_ = {};
  const bool more_to_free = idle_bytes_ > kept;
  lock.unlock();
  if (more_to_free) source_.request_sweep();
}

void Pool::set_limit(uint64_t bytes) {
  const std::lock_guard lock(mutex_);
  statistics_.limit_bytes = bytes;
}

keel_pool_statistics_t Pool::statistics() {
  const std::lock_guard lock(mutex_);
  return statistics_;
}

}  // namespace keel::runtime
