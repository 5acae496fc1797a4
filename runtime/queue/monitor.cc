#include "runtime/queue/monitor.h"

#include <algorithm>
#include <iterator>

namespace keel::runtime {
namespace {

// Sleeping is not exact enough for anything sooner.
constexpr Time kShortestSleep = 30 * kMicrosecond;
// Each check of a queue takes a cache line away from the thread that fills it.
constexpr Time kScanInterval = 2 * kMicrosecond;

}  // namespace

void Monitor::add(MonitoredQueue& queue) noexcept {
  queue.retain();
  std::unique_lock lock(mutex_);
  arrivals_.push_back(queue);
  announce_arrivals(std::move(lock));
}

void Monitor::announce_arrivals(Lock lock) noexcept {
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

void Monitor::note_due(MonitoredQueue& queue, Time due) noexcept {
  if (!queue.shared_.parked) return wake_by(due);
  std::unique_lock lock(mutex_);
  if (queue.shared_.parked) unpark(queue);
  announce_arrivals(std::move(lock));
}

// The flag is set before the last check. So a thread that makes the queue due at the same time
// either sees the flag, or is seen here.
void Monitor::park(MonitoredQueue& queue) noexcept {
  const std::lock_guard lock(mutex_);
  watched_.remove(queue);
  parked_.push_back(queue);
  queue.shared_.parked = true;
  if (queue.due() == kNever) return;
  unpark(queue);
  has_arrivals_ = true;
}

// Needs the lock.
void Monitor::unpark(MonitoredQueue& queue) noexcept {
  queue.shared_.parked = false;
  parked_.remove(queue);
  arrivals_.push_back(queue);
}

void Monitor::remove(MonitoredQueue& queue) noexcept {
  const std::lock_guard lock(mutex_);
  watched_.remove(queue);
}

// False if there is no queue left, and so the task must end.
bool Monitor::admit_arrivals() {
  if (!has_arrivals_ && !watched_.empty()) return true;
  const std::lock_guard lock(mutex_);
  has_arrivals_ = false;
  while (MonitoredQueue* queue = arrivals_.pop_front()) watched_.push_back(*queue);
  running_ = !watched_.empty();
  has_thread_ = running_;
  return running_;
}

// Gives the time at which the next queue is due.
Time Monitor::service_queues() {
  Time earliest = kNever;
  MonitoredQueue* sender = nullptr;
  const Time time = now();
  for (MonitoredQueue *queue = watched_.first(), *next = nullptr; queue; queue = next) {
    next = queue->next();
    if (queue->due() <= time && !queue->service(time)) {
      queue->release();
    } else if (queue->due() == kNever) {
      park(*queue);
      Process::get().sweeper.schedule();  // It may have completed a deadlock.
    } else {
      earliest = std::min(earliest, queue->due());
      if (queue->shared_.sends_long_batch.load(std::memory_order_relaxed)) sender = queue;
    }
  }
  // It helps only one, so that it soon gets back to the others. More long batches are likely to
  // follow, so it stays awake.
  if (sender && sender->lend_thread_to_driver()) keep_awake(now());
  return earliest;
}

void Monitor::sleep(Time until) {
  const uint32_t epoch = event_.epoch();
  wake_at_ = until;
  // Nobody wakes this thread for a queue that became due before that store, so check again.
  bool missed = has_arrivals_ || now() < awake_until_;
  for (MonitoredQueue* queue = watched_.first(); queue && !missed; queue = queue->next()) {
    missed = queue->due() < until;
  }
  if (!missed) event_.wait(epoch, until);
  wake_at_ = 0;
}

void Monitor::run() noexcept {
  for (Time spinning_since = now(); admit_arrivals();) {
    Time due = kNever;
    if (const ExitGuard exit_guard; exit_guard) {
      due = service_queues();
    } else {
      return;
    }
    const Time time = now();
    if (due - time < kShortestSleep || time < awake_until_.load(std::memory_order_relaxed)) {
      while (!has_arrivals_ && now() < time + kScanInterval)
        base::spin_pause(time - spinning_since);
    } else if (!watched_.empty()) {
      sleep(due);
      spinning_since = now();
    }
  }
}

void Monitor::for_each_queue(auto visit) {
  const std::lock_guard lock(mutex_);
  for (const base::List<MonitoredQueue>* list : {&watched_, &arrivals_, &parked_}) {
    for (MonitoredQueue* queue = list->first(); queue; queue = queue->next()) visit(*queue);
  }
}

void Monitor::wake_all() noexcept {
  for_each_queue([](MonitoredQueue& queue) { queue.shared_.woken = true; });
  wake_by(0);
  std::unique_lock lock(mutex_);
  while (!parked_.empty()) unpark(*parked_.first());
  announce_arrivals(std::move(lock));
}

std::vector<Ref<MonitoredQueue>> Monitor::queues() {
  std::vector<Ref<MonitoredQueue>> all;
  for_each_queue([&](MonitoredQueue& queue) { all.emplace_back(&queue); });
  return all;
}

std::vector<Ref<MonitoredQueue>> Monitor::all_queues() {
  std::vector<Ref<MonitoredQueue>> all;
  for (PhysicalDevice* device = PhysicalDevice::first_open(); device;
       device = device->next_open()) {
    if (auto* monitor = device->existing_component<Monitor>())
      std::ranges::move(monitor->queues(), std::back_inserter(all));
  }
  return all;
}

void Monitor::collect_started_work(Time deadline) {
  for (const Ref<MonitoredQueue>& queue : queues()) queue->collect_started_work(deadline);
}

void Monitor::wait_at_exit(Time deadline) noexcept {
  try {
    for (const Ref<MonitoredQueue>& queue : queues())
      base::poll_until(deadline, [&] { return queue->device_is_idle(); });
  } catch (const std::bad_alloc&) {
    return;  // The exit goes ahead.
  }
}

void MonitoredQueue::wake() noexcept {
  shared_.woken = true;
  monitor.note_due(*this, 0);
}

void MonitoredQueue::set_due(Time due) noexcept {
  if (due >= shared_.due.load(std::memory_order_relaxed)) {
    shared_.due.store(due, std::memory_order_relaxed);
  } else {
    shared_.due.store(due);
    monitor.note_due(*this, due);
  }
}

void MonitoredQueue::schedule_at(Time due) noexcept {
  set_due(due);
  if (!std::exchange(monitored_, true)) monitor.add(*this);
}

void MonitoredQueue::leave_monitor() noexcept {
  monitored_ = false;
  monitor.remove(*this);
}

void MonitoredQueue::begin_long_batch(Time due) noexcept {
  set_due(std::max(shared_.due.load(std::memory_order_relaxed), due));
  shared_.sends_long_batch.store(true, std::memory_order_relaxed);
}

// True if the driver had work for it.
bool MonitoredQueue::lend_thread_to_driver() noexcept {
  return physical.table.queue_assist && physical.table.queue_assist(progress.native);
}

}  // namespace keel::runtime
