#include "drivers/hsa/scheduler.h"

#include <algorithm>

namespace keel::hsa {

void Scheduler::join(bool urgent) {
  settle();
  const std::lock_guard lock(mutex_);
  refuse_if_lost();
  Class& peers = classes_[urgent];
  if (peers.rings.size() <= peers.queues && peers.rings.size() < peers.limit) {
    try {
      peers.rings.push_back(Ring::create(*this, urgent));
    } catch (const base::Failure& failure) {
      if (peers.rings.empty() || failure.status() != KEEL_ERROR_OUT_OF_MEMORY) throw;
      peers.limit = peers.rings.size();
    }
  }
  ++peers.queues;
}

void Scheduler::leave(bool urgent) {
  const std::lock_guard lock(mutex_);
  --classes_[urgent].queues;
  prune_waits();
}

std::shared_ptr<Ring> Scheduler::borrow(hsa_queue_t* queue) {
  const std::lock_guard lock(mutex_);
  refuse_if_lost();
  return classes_[kBorrowed].rings.emplace_back(Ring::borrow(*this, queue));
}

void Scheduler::give_back(const std::shared_ptr<Ring>& ring) {
  const std::lock_guard lock(mutex_);
  std::erase(classes_[kBorrowed].rings, ring);
  prune_waits();
}

std::shared_ptr<Ring> Scheduler::claim(bool urgent) {
  const std::lock_guard lock(mutex_);
  refuse_if_lost();
  auto& rings = classes_[urgent].rings;
  if (rings.empty()) rings.push_back(Ring::create(*this, urgent));
  const std::shared_ptr<Ring>& ring =
      *std::ranges::min_element(rings, {}, [](const auto& one) { return one->busy_queues.load(); });
  ++ring->busy_queues;
  return ring;
}

std::shared_ptr<Ring> Scheduler::claim_cooperative() {
  const std::lock_guard lock(mutex_);
  refuse_if_lost();
  if (!cooperative_) {
    std::vector<std::shared_ptr<Ring>>& borrowed = classes_[kBorrowed].rings;
    borrowed.reserve(borrowed.size() + 1);
    cooperative_ = borrowed.emplace_back(Ring::cooperative(*this));
  }
  if (const base::Failure* failure = cooperative_->error.get()) {
    base::fail(
        failure->status(),
        "the GPU's one queue for cooperative launches was stopped by this: ", failure->what());
  }
  ++cooperative_->busy_queues;
  return {cooperative_.get(), [](Ring* ring) { --ring->busy_queues; }};
}

void Scheduler::end_work() {
  work_ended_ = Clock::now();
  --working_queues_;
}

bool Scheduler::has_worked_within(std::chrono::seconds time) const {
  return working_queues_ > 0 || work_ended_.load() > Clock::now() - time;
}

void Scheduler::add_wait(std::shared_ptr<Ring> waiter, std::shared_ptr<Ring> source,
                         std::shared_ptr<Marker> marker) {
  const std::lock_guard lock(mutex_);
  if (const base::Failure* failure = source->stopped.get(); failure && !marker->succeeded()) {
    throw base::Failure(*failure);
  }
  if (waits_.size() >= prune_at_) prune_waits();
  waits_.push_back({std::move(waiter), std::move(source), std::move(marker)});
}

void Scheduler::prune_waits() {
  std::erase_if(waits_, [](const Wait& wait) { return wait.marker->finished(); });
  prune_at_ = 2 * waits_.size() + 16;
}

void Scheduler::report(Ring& ring, const base::Failure& failure) {
  (failure.status() == KEEL_ERROR_DEVICE_LOST ? lost_ : ring.error).set(failure);
  unsettled_ = true;
}

void Scheduler::lose(const base::Failure& cause) noexcept {
  try {
    lost_.set({KEEL_ERROR_DEVICE_LOST, cause.what()});
  } catch (const std::bad_alloc&) {
    lost_.set(cause);
  }
  unsettled_ = true;
}

void Scheduler::set_last_complaint(std::string text) {
  const std::lock_guard lock(complaint_mutex_);
  last_complaint_ = std::move(text);
}

std::string Scheduler::last_complaint() {
  const std::lock_guard lock(complaint_mutex_);
  return last_complaint_;
}

// A copy may still write for as long as it runs, so its failure must not be reported before then.
// But ROCr would not tell if its GPU faulted too, so it gets only the time that a slow bus needs.
void Scheduler::halt(const base::Failure& failure, uint64_t running_dma_bytes) {
  constexpr uint64_t kBytesPerMillisecond = 250'000;
  dma_deadline_ = Clock::now() + std::chrono::seconds(1) +
                  std::chrono::milliseconds(running_dma_bytes / kBytesPerMillisecond);
  lost_.set(failure);
  unsettled_ = true;
}

// The rings that have an error, and those that wait for work which these will now never finish.
std::vector<std::shared_ptr<Ring>> Scheduler::find_stuck_rings() {
  const base::Failure* lost = lost_.get();
  std::vector<std::shared_ptr<Ring>> stuck;
  for (const Class& peers : classes_) {
    for (const auto& ring : peers.rings) {
      if (lost) ring->error.set(*lost);
      if (ring->error.get()) stuck.push_back(ring);
    }
  }
  for (size_t next = 0; next < stuck.size(); ++next) {
    for (const auto& [waiter, source, marker] : waits_) {
      if (source != stuck[next] || marker->succeeded()) continue;
      waiter->error.set(*source->error.get());
      if (std::ranges::find(stuck, waiter) == stuck.end()) stuck.push_back(waiter);
    }
  }
  return stuck;
}

void Scheduler::settle() {
  if (!unsettled_) return;
  const std::lock_guard lock(mutex_);
  if (!unsettled_.exchange(false)) return;
  const std::vector<std::shared_ptr<Ring>> stuck = find_stuck_rings();
  for (const auto& ring : stuck) ring->inactivate();
  for (const auto& ring : stuck) ring->stopped.set(*ring->error.get());
  // After a memory fault, ROCr 6.1 hangs in destroying a queue.
  if (lost_.get()) return;
  std::erase_if(waits_, [](const Wait& wait) {
    return wait.waiter->stopped.get() || wait.source->stopped.get();
  });
  for (Class& peers : classes_) {
    std::erase_if(peers.rings, [](const auto& ring) { return ring->stopped.get(); });
  }
}

void Scheduler::refuse_if_lost() const {
  if (const base::Failure* failure = lost_.get()) throw base::Failure(*failure);
}

bool Scheduler::dma_is_dead() const { return Clock::now() > dma_deadline_.load(); }

}  // namespace keel::hsa
