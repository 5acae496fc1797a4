#include "base/workers.h"

#include <pthread.h>
#include <sys/prctl.h>

#include <chrono>
#include <csignal>
#include <utility>

#include "base/affinity.h"
#include "base/blocked_signals.h"
#include "base/lifetime.h"

namespace keel::base {
namespace {

constexpr auto kLongestIdle = std::chrono::seconds(2);
constexpr Time kBlockedAfter = 10 * kMillisecond;

thread_local bool is_worker = false;
thread_local bool is_reaping = false;
thread_local TaskGroup* current_group = nullptr;

}  // namespace

void TaskList::push(Task& task) {
  task.next_ = nullptr;
  (first_ ? last_->next_ : first_) = &task;
  last_ = &task;
}

Task* TaskList::pop() { return first_ ? std::exchange(first_, first_->next_) : nullptr; }

bool TaskList::remove(Task& task) {
  for (Task *previous = nullptr, *at = first_; at; previous = std::exchange(at, at->next_)) {
    if (at != &task) continue;
    (previous ? previous->next_ : first_) = task.next_;
    if (last_ == &task) last_ = previous;
    return true;
  }
  return false;
}

void Workers::post(Task& task) noexcept {
  const std::lock_guard lock(mutex_);
  tasks_.push(task);
  request_thread();
}

void Workers::request_thread() noexcept {
  if (thread_requested_ || tasks_.empty() || is_exiting()) return;
  thread_requested_ = true;
  if (Worker* sleeper = sleepers_.pop_front()) return sleeper->wake.notify_one();
  try {
    WorkerList added(1);
    const AsynchronousSignalsBlocked blocked;
    added.front().thread =
        std::thread([this, self = added.begin(), usual = RunOn::usual_processors()] {
          if (usual) sched_setaffinity(0, sizeof(*usual), &*usual);
          work(self);
        });
    workers_.splice(workers_.end(), added);
  } catch (...) {
    thread_requested_ =
        false;  // The task stays listed, for the next thread that comes free or starts.
  }
}

void Workers::work(WorkerList::iterator self) {
  is_worker = true;
  pthread_setname_np(pthread_self(), "keel");
  prctl(PR_SET_TIMERSLACK, kMicrosecond);  // By default, each short sleep is 50 µs late.
  std::unique_lock lock(mutex_);
  do {
    if (self->dismissed) return;
    thread_requested_ = false;
    while (Task* task = is_exiting() ? nullptr : tasks_.pop()) {
      request_thread();
      ++running_;
      lock.unlock();
      task->run();
      lock.lock();
      --running_;
    }
  } while (sleep(*self));

  WorkerList earlier = std::exchange(ended_, {});
  ended_.splice(ended_.end(), workers_, self);
  lock.unlock();
  for (Worker& worker : earlier) worker.thread.join();
}

// False if the thread was not needed for long, and must end.
bool Workers::sleep(Worker& self) {
  const auto woken = [&] { return !self.listed(); };
  sleepers_.push_front(self);
  if (mutex_.wait_for(self.wake, kLongestIdle, woken)) return true;
  // A thread that ends runs the vendors' clean-ups for it, which is not safe during the exit.
  if (workers_.size() == 1 || is_exiting()) {
    mutex_.wait(self.wake, woken);
    return true;
  }
  sleepers_.remove(self);
  return false;
}

bool Workers::join_if_idle() {
  const std::lock_guard one_at_a_time(join_mutex_);
  std::unique_lock lock(mutex_);
  if (running_ > 0 || !tasks_.empty()) return false;
  thread_requested_ = false;
  WorkerList all = std::exchange(ended_, {});
  all.splice(all.end(), workers_);
  for (Worker& worker : all) worker.dismissed = true;
  while (Worker* sleeper = sleepers_.pop_front()) sleeper->wake.notify_one();
  lock.unlock();
  for (Worker& worker : all) worker.thread.join();
  return true;
}

void Workers::join_ended() {
  std::unique_lock lock(mutex_);
  WorkerList ended = std::exchange(ended_, {});
  lock.unlock();
  for (Worker& worker : ended) worker.thread.join();
}

bool Workers::on_worker_thread() { return is_worker; }

TaskGroup::InCallback::InCallback() {
  const std::lock_guard lock(current_group->mutex_);
  ++current_group->in_callback_;
  current_group->ask_for_thread();
}

TaskGroup::InCallback::~InCallback() {
  const std::lock_guard lock(current_group->mutex_);
  --current_group->in_callback_;
}

void TaskGroup::post(Task& task) noexcept {
  const std::lock_guard lock(mutex_);
  tasks_.push(task);
  ask_for_thread();
}

bool TaskGroup::withdraw(Task& task) noexcept {
  const std::lock_guard lock(mutex_);
  return tasks_.remove(task);
}

void TaskGroup::ask_for_thread() noexcept {
  if (asked_ || tasks_.empty() || running_ - in_callback_ >= threads_) return;
  asked_ = true;
  workers_.post(*this);
}

// Whether one more task may start.
bool TaskGroup::await_turn(std::unique_lock<Mutex<kTaskGroupLock>>& lock) {
  while (running_ >= threads_ && !tasks_.empty()) {
    const uint64_t before = finished_;
    lock.unlock();
    sleep_for(kBlockedAfter);
    lock.lock();
    if (finished_ == before) return running_ - in_callback_ < threads_;
  }
  return true;
}

void TaskGroup::run() noexcept {
  std::unique_lock lock(mutex_);
  const bool may_start = await_turn(lock);
  asked_ = false;
  if (!may_start) return;
  current_group = this;
  do {
    Task* task = is_exiting() ? nullptr : tasks_.pop();
    if (!task) return;
    ++running_;
    ask_for_thread();
    lock.unlock();
    task->run();
    lock.lock();
    --running_;
    ++finished_;
  } while (running_ < threads_);
  ask_for_thread();
}

void Reaper::post(Task& task) noexcept {
  std::unique_lock lock(mutex_);
  tasks_.push(task);
  if (std::exchange(posted_, true)) return;
  lock.unlock();
  workers_.post(*this);
}

void Reaper::flush() noexcept {
  if (is_reaping) return;
  const std::lock_guard running(run_mutex_);
  for (;;) {
    const ExitGuard exit_guard;
    std::unique_lock lock(mutex_);
    Task* task = exit_guard ? tasks_.pop() : nullptr;
    if (!task) return;
    lock.unlock();
    is_reaping = true;
    task->run();
    is_reaping = false;
    end_step();
  }
}

void Reaper::catch_up(Time deadline) noexcept {
  if (is_reaping) return;
  const auto done = [&] { return idle() || steps_ == stuck_step_ || is_exiting(); };
  if (!poll_until(deadline, done)) stuck_step_ = steps_.load();
}

void Reaper::run() noexcept {
  for (;;) {
    flush();
    const std::lock_guard lock(mutex_);
    if (tasks_.empty() || is_exiting()) {
      posted_ = false;
      return;
    }
  }
}

bool Reaper::idle() {
  const std::lock_guard lock(mutex_);
  return !posted_;
}

}  // namespace keel::base
