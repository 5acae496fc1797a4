#include "runtime/memory/growable.h"

#include <algorithm>
#include <span>

#include "base/arithmetic.h"

namespace keel::runtime {

class Growable::Epoch final : public Reaped<> {
 public:
  Epoch(base::Reaper& reaper, uint64_t number) : Reaped(reaper), number(number) {}

  void end(Growable& owner, const Run& decommitted, Ref<Epoch> next) noexcept {
    owner_ = Ref(&owner);
    decommitted_ = decommitted;
    next_ = std::move(next);
  }

  const uint64_t number;

 private:
  ~Epoch() override {
    if (owner_) owner_->free_pages(number, decommitted_.offset, decommitted_.size);
  }

  Ref<Growable> owner_;
  Run decommitted_{};
  Ref<Epoch> next_;
};

Growable& Growable::from(Allocation& allocation) {
  if (!allocation.is_growable)
    fail(KEEL_ERROR_INVALID_ARGUMENT, "the buffer was not allocated as growable");
  return static_cast<Growable&>(allocation);
}

Growable::Growable(PhysicalDevice& physical, Pool& pool, uint64_t size)
    : Reaped(physical.reaper, &physical, KEEL_MEMORY_DEVICE),
      pool_(pool),
      page_size_(physical.info.growable_page_size),
      epoch_(make_ref<Epoch>(physical.reaper, kInUse + 1)) {
  if (size > INT64_MAX) fail(KEEL_ERROR_OUT_OF_MEMORY, "no device has ", size, " addresses");
  const uint64_t whole_pages = base::round_up(std::max<uint64_t>(size, 1), page_size_);
  keel_driver_memory_t* reserved = nullptr;
  physical.check(physical.table.memory_reserve(physical.native, whole_pages, &reserved, &info_));
  place(reserved, info_);
  is_growable = true;
}

Growable::~Growable() {
  const uint64_t bytes = pages_.size() * page_size_;
  physical->table.memory_destroy(memory);
  change_use(-bytes, -pending_bytes_);
  pool_.stop_holding(bytes);
}

void Growable::note_released() {
  const std::lock_guard lock(mutex_);
  change_use(0, pages_.size() * page_size_ - pending_bytes_);
}

// These two need the lock.
void Growable::change_use(int64_t used_bytes, int64_t pending_bytes) noexcept {
  pending_bytes_ += pending_bytes;
  pool_.change_use(used_bytes, pending_bytes);
}

auto Growable::pages_of(uint64_t start, uint64_t size) {
  return std::pair(pages_.lower_bound(base::round_down(start, page_size_)),
                   pages_.lower_bound(start + size));
}

Growable::Lease Growable::lease(uint64_t start, uint64_t size) {
  const std::lock_guard lock(mutex_);
  if (const uint64_t missing = committed_.first_missing(start); missing < start + size) {
    fail(KEEL_ERROR_INVALID_ARGUMENT, "byte ", missing,
         " of a growable buffer is not committed, and the operation spans ", size,
         " bytes from byte ", start);
  }
  return epoch_;
}

void Growable::commit(uint64_t start, uint64_t size) {
  physical->check_usable();
  if (size == 0) return;
  // This comes before the lock, which the reaper needs to free pages.
  physical->keep_pace_with_frees(size_of(runs_without_memory(start, size)));
  physical->retry_if_out_of_memory([&](bool) {
    const std::lock_guard growing(growth_mutex_);
    const std::vector<Run> runs = runs_without_memory(start, size);
    const uint64_t bytes = size_of(runs);
    if (bytes == 0) return add_pages(runs, start, size);
    pool_.hold(bytes, [&] { add_pages(runs, start, size); });
  });
}

uint64_t Growable::size_of(const std::vector<Run>& runs) {
  uint64_t bytes = 0;
  for (const Run& run : runs) bytes += run.size;
  return bytes;
}

std::vector<Growable::Run> Growable::runs_without_memory(uint64_t start, uint64_t size) {
  const std::lock_guard lock(mutex_);
  std::vector<Run> runs;
  uint64_t next = base::round_down(start, page_size_);
  const auto add_run_until = [&](uint64_t end) {
    if (next < end) runs.push_back({next, end - next});
    next = end + page_size_;
  };
  for (auto [page, end] = pages_of(start, size); page != end; ++page) add_run_until(page->first);
  add_run_until(base::round_up(start + size, page_size_));
  return runs;
}

// Gives memory to the runs and marks the bytes as committed, or does neither.
void Growable::add_pages(const std::vector<Run>& runs, uint64_t start, uint64_t size) {
  size_t finished = 0;
  try {
    Pages added;
    for (const Run& run : runs) {
      for (uint64_t page = run.offset; page < run.offset + run.size; page += page_size_)
        added.emplace(page, kInUse);
      physical->check(physical->table.memory_commit(memory, run.offset, run.size));
      ++finished;
    }
    const std::lock_guard lock(mutex_);
    committed_.add(start, start + size);
    uint64_t rescued = 0;  // Pages that were waiting to be freed.
    for (auto [page, end] = pages_of(start, size); page != end; ++page)
      rescued += std::exchange(page->second, kInUse) != kInUse;
    change_use(added.size() * page_size_, -rescued * page_size_);
    pages_.merge(added);
  } catch (...) {
    for (const Run& run : std::span(runs).first(finished))
      physical->table.memory_decommit(memory, run.offset, run.size);
    throw;
  }
}

void Growable::decommit(uint64_t start, uint64_t size) {
  const std::lock_guard lock(mutex_);
  if (size == 0 || !committed_.overlaps(start, start + size)) return;
  auto next = make_ref<Epoch>(physical->reaper, epoch_->number + 1);
  committed_.remove(start, start + size);
  uint64_t unused = 0;
  for (auto [page, end] = pages_of(start, size); page != end; ++page) {
    if (page->second != kInUse || committed_.overlaps(page->first, page->first + page_size_))
      continue;
    page->second = epoch_->number;
    ++unused;
  }
  change_use(0, unused * page_size_);
  epoch_->end(*this, {start, size}, next);
  epoch_ = std::move(next);
}

// Runs on the reaper. Neighbouring pages go in one call.
void Growable::free_pages(uint64_t epoch, uint64_t start, uint64_t size) noexcept {
  const auto is_due = [&](const Pages::value_type& page) { return page.second == epoch; };
  const std::lock_guard shrinking(growth_mutex_);
  for (uint64_t next = start; next < start + size;) {
    std::unique_lock lock(mutex_);
    auto [page, end] = pages_of(next, start + size - next);
    page = std::find_if(page, end, is_due);
    if (page == end) return;
    const uint64_t first = page->first;
    for (next = first; page != end && page->first == next && is_due(*page); next += page_size_)
      page = pages_.erase(page);
    change_use(first - next, first - next);
    lock.unlock();
    physical->table.memory_decommit(memory, first, next - first);
    pool_.stop_holding(next - first);
  }
}

}  // namespace keel::runtime
