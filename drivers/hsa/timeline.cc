#include "drivers/hsa/timeline.h"

#include <algorithm>
#include <utility>

#include "drivers/hsa/device.h"

namespace keel::hsa {
namespace {

uint64_t end_time(const Device& device, const Marker& marker) {
  constexpr uint64_t kNanoseconds = 1'000'000'000;
  hsa_amd_profiling_dispatch_time_t time{};
  check(api().hsa_amd_profiling_get_dispatch_time(device.agent, marker.signal(), &time),
        "read a timestamp");
  const uint64_t rate = device.ticks_per_second;
  return time.end / rate * kNanoseconds + time.end % rate * kNanoseconds / rate;
}

}  // namespace

Timeline::Timeline(Device& device, bool urgent, std::optional<hsa_queue_t*> borrowed,
                   KernargRing& kernarg)
    : device_(device), urgent_(urgent), borrows_(borrowed.has_value()), kernarg_(kernarg) {
  if (borrowed) {
    ring_ = device_.scheduler.borrow(*borrowed);
  } else {
    device_.scheduler.join(urgent_);
  }
}

Timeline::~Timeline() {
  for (const Step& step : pending_) device_.scheduler.dma_bytes -= step.dma_bytes;
  if (busy_) {
    --ring_->busy_queues;
    device_.scheduler.end_work();
  }
  borrows_ ? device_.scheduler.give_back(ring_) : device_.scheduler.leave(urgent_);
}

void Timeline::begin() {
  device_.scheduler.settle();
  const std::lock_guard lock(mutex_);
  throw_if_failed();
  if (!busy_ && borrows_) {
    if (const base::Failure* failure = ring_->error.get()) throw base::Failure(*failure);
    ++ring_->busy_queues;
  } else if (!busy_) {
    // Staying on a ring that no other queue is using takes no shared lock.
    uint32_t nobody = 0;
    if (!ring_ || ring_->error.get() || !ring_->busy_queues.compare_exchange_strong(nobody, 1)) {
      ring_ = device_.scheduler.claim(urgent_);
    }
  }
  if (!busy_) device_.scheduler.begin_work();
  busy_ = adding_ = true;
}

void Timeline::end(uint64_t value) {
  const std::lock_guard lock(mutex_);
  (pending_.empty() ? reached_ : pending_.back().value) = value;
  adding_ = false;
  leave_ring_if_idle();
}

StepNode Timeline::new_step() {
  StepNode node;
  {
    const std::lock_guard lock(mutex_);
    if (!spare_.empty()) node.splice(node.end(), spare_, spare_.begin());
  }
  Step& step = node.empty() ? node.emplace_back() : node.front();
  if (step.marker.use_count() == 1) {
    step.marker->reset();
  } else {
    step.marker = std::make_shared<Marker>();
  }
  step.dma_bytes = 0;
  step.timestamp = nullptr;
  step.value = 0;
  return node;
}

void Timeline::add(StepNode step) {
  step.front().kernarg_position = kernarg_.position();
  device_.scheduler.dma_bytes += step.front().dma_bytes;
  const std::lock_guard lock(mutex_);
  step.front().number = ++steps_;
  pending_.splice(pending_.end(), step);
}

Timeline::Place Timeline::find(uint64_t value) {
  const std::lock_guard lock(mutex_);
  if (reached_ >= value) return {};
  throw_if_failed();
  const auto step =
      std::ranges::find_if(pending_, [&](const Step& one) { return one.value >= value; });
  if (step == pending_.end()) {
    base::fail(KEEL_ERROR_INTERNAL, "a queue waits for work that was never submitted");
  }
  return step->marker->succeeded() ? Place{} : Place{step->marker, ring_};
}

std::shared_ptr<Marker> Timeline::last(bool dma) {
  const std::lock_guard lock(mutex_);
  return pending_.empty() || (dma && pending_.back().dma_bytes == 0) ? nullptr
                                                                     : pending_.back().marker;
}

void Timeline::poll(uint64_t& reached) {
  device_.scheduler.settle();
  const std::lock_guard lock(mutex_);
  reached = reached_;
  advance();
  reached = reached_;
  throw_if_failed();
}

void Timeline::drain() {
  std::unique_lock lock(mutex_);
  const uint64_t last_number = steps_;
  while (true) {
    device_.scheduler.settle();
    advance();
    const auto step =
        std::ranges::find_if(pending_, [](const Step& one) { return !one.marker->finished(); });
    if (step == pending_.end() || step->number > last_number) break;
    if (failure_ && device_.scheduler.dma_is_dead()) break;
    const std::shared_ptr<Marker> marker = step->marker;
    lock.unlock();
    // A failure signals nothing, so this looks for one now and then.
    marker->wait(device_.ticks_per_second / 50);
    lock.lock();
  }
  throw_if_failed();
}

void Timeline::advance() {
  // Read first, so that all that finished before the ring stopped is seen to have.
  const base::Failure* stopped = ring_ ? ring_->stopped.get() : nullptr;
  while (!pending_.empty() && pending_.front().marker->succeeded()) {
    retire(pending_.front());
    spare_.splice(spare_.end(), pending_, pending_.begin());
  }
  if (stopped && !pending_.empty()) {
    failure_ = *stopped;
    abandon_steps();
  } else if (borrows_ && !pending_.empty()) {
    watch_borrowed_ring();
  }
  leave_ring_if_idle();
}

// Never throws, since a drain must go on waiting for the later steps.
void Timeline::retire(Step& step) noexcept {
  try {
    // ROCr now and then corrects its map from the GPU's clock, which can set it back a little.
    if (step.timestamp)
      *step.timestamp = last_timestamp_ =
          std::max(last_timestamp_, end_time(device_, *step.marker));
  } catch (...) {
    failure_ = base::current_failure();
  }
  kernarg_.release(step.kernarg_position);
  device_.scheduler.dma_bytes -= step.dma_bytes;
  step.awaited.clear();
  step.other_ring.reset();
  if (!failure_) reached_ = std::max(reached_, step.value);
}

// A DMA copy cannot be withdrawn, and one that waits holds up the engine for the whole process. So
// the stopped ring's signals are given for it. Every ring that waits for them has been stopped.
void Timeline::abandon_steps() {
  for (const Step& step : pending_) step.marker->abandon();
  for (const Step& step : pending_) {
    const bool may_run = step.dma_bytes > 0 || (step.other_ring && !step.other_ring->stopped.get());
    if (!may_run && !step.marker->finished()) step.marker->finish();
  }
}

// ROCr reports the errors of a ring only to its owner.
void Timeline::watch_borrowed_ring() {
  const auto now = std::chrono::steady_clock::now();
  const bool moved =
      std::exchange(watched_step_, pending_.front().number) != pending_.front().number;
  if (!moved && now < ask_at_) return;
  ask_at_ = now + std::chrono::seconds(1);
  if (!moved) ring_->report_if_suspended();
}

void Timeline::leave_ring_if_idle() {
  if (!busy_ || adding_ || !pending_.empty()) return;
  busy_ = false;
  --ring_->busy_queues;
  device_.scheduler.end_work();
}

void Timeline::throw_if_failed() const {
  if (failure_) throw base::Failure(*failure_);
  device_.scheduler.refuse_if_lost();
}

}  // namespace keel::hsa
