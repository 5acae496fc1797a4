#include "runtime/monitor.h"

#include <algorithm>

#include "runtime/queue.h"

namespace keel::runtime {
namespace {

// Sleeping is not exact enough for anything sooner.
constexpr Time kShortestSleep = 30 * kMicrosecond;
// Each look at a queue takes a cache line away from the thread that fills it.
constexpr Time kScanInterval = 2 * kMicrosecond;

}  // namespace

void Monitor::add(Queue& queue) noexcept {
  queue.retain();
  std::unique_lock lock(mutex_);
  arrivals_.push_back(queue);
  announce_arrivals(std::move(lock));
}

void Monitor::announce_arrivals(std::unique_lock<std::mutex> lock) noexcept {
  if (arrivals_.empty()) return;
  has_arrivals_ = true;
  const bool was_running = std::exchange(running_, true);
  lock.unlock();
  if (was_running) {
    wake_by(0);
  } else {
    Process::get().workers.post(*this);
  }
}

void Monitor::expect(Queue& queue, Time due) noexcept {
  if (!queue.parked_) return wake_by(due);
  std::unique_lock lock(mutex_);
  if (queue.parked_) unpark(queue);
  announce_arrivals(std::move(lock));
}

// The flag is set before the last look. Whoever makes the queue due is then seen here, or sees it.
void Monitor::park(Queue& queue) noexcept {
  const std::lock_guard lock(mutex_);
  watched_.remove(queue);
  parked_.push_back(queue);
  queue.parked_ = true;
  if (queue.due() == kNever) return;
  unpark(queue);
  has_arrivals_ = true;
}

// Needs the lock.
void Monitor::unpark(Queue& queue) noexcept {
  queue.parked_ = false;
  parked_.remove(queue);
  arrivals_.push_back(queue);
}

void Monitor::remove(Queue& queue) noexcept {
  const std::lock_guard lock(mutex_);
  watched_.remove(queue);
}

// False if there is no queue left, and so the thread must go.
bool Monitor::admit_arrivals() {
  if (!has_arrivals_ && !watched_.empty()) return true;
  const std::lock_guard lock(mutex_);
  has_arrivals_ = false;
  while (Queue* queue = arrivals_.pop_front()) watched_.push_back(*queue);
  running_ = !watched_.empty();
  awake_ = running_;
  return running_;
}

// Gives the time at which the next queue is due.
Time Monitor::tend_queues() {
  Time earliest = kNever;
  Queue* sender = nullptr;
  const Time time = now();
  for (Queue *queue = watched_.first(), *next = nullptr; queue; queue = next) {
    next = queue->next();
    if (queue->due() <= time && !queue->tend(time)) {
      queue->release();
    } else if (queue->due() == kNever) {
      park(*queue);
      Process::get().sweeper.schedule();  // It may have completed a deadlock.
    } else {
      earliest = std::min(earliest, queue->due());
      if (queue->sends_long_batch()) sender = queue;
    }
  }
  // Only one, so that the others are soon looked at again. More of its batches are likely to come.
  if (sender && sender->assist()) alert(now());
  return earliest;
}

void Monitor::sleep(Time until) {
  const uint32_t epoch = event_.epoch();
  awake_ = false;
  wake_at_ = until;
  // Whatever became due before that store was not announced.
  bool missed = has_arrivals_ || now() < alert_until_;
  for (Queue* queue = watched_.first(); queue && !missed; queue = queue->next()) {
    missed = queue->due() < until;
  }
  if (!missed) event_.wait(epoch, until);
  wake_at_ = 0;
  awake_ = true;
}

void Monitor::run() noexcept {
  for (Time spinning_since = now(); admit_arrivals();) {
    Time due = kNever;
    if (const VendorAccess access; access) {
      due = tend_queues();
    } else {
      return;
    }
    const Time time = now();
    if (due - time < kShortestSleep || time < alert_until_.load(std::memory_order_relaxed)) {
      while (!has_arrivals_ && now() < time + kScanInterval) relax(time - spinning_since);
    } else if (!watched_.empty()) {
      sleep(due);
      spinning_since = now();
    }
  }
}

void Monitor::for_each_queue(auto visit) {
  const std::lock_guard lock(mutex_);
  for (const base::List<Queue>* list : {&watched_, &arrivals_, &parked_}) {
    for (Queue* queue = list->first(); queue; queue = queue->next()) visit(*queue);
  }
}

void Monitor::poke_all() noexcept {
  for_each_queue([](Queue& queue) { queue.poked_ = true; });
  wake_by(0);
  std::unique_lock lock(mutex_);
  while (!parked_.empty()) unpark(*parked_.first());
  announce_arrivals(std::move(lock));
}

std::vector<Ref<Queue>> Monitor::queues() {
  std::vector<Ref<Queue>> all;
  for_each_queue([&](Queue& queue) { all.emplace_back(&queue); });
  return all;
}

void Monitor::await_started_work(Time deadline) {
  for (const Ref<Queue>& queue : queues()) {
    const uint64_t point = queue->flush();
    queue->refresh();
    if (deadline != 0) await(queue->timeline(), point, deadline);
  }
}

void Monitor::await_devices_at_exit(Time deadline) noexcept {
  try {
    for (const Ref<Queue>& queue : queues())
      poll_until(deadline, [&] { return queue->device_is_idle(); });
  } catch (const std::bad_alloc&) {
    return;  // The exit goes ahead.
  }
}

}  // namespace keel::runtime
