#include "runtime/workers.h"

#include <pthread.h>
#include <sys/prctl.h>

#include <csignal>
#include <utility>

#include "runtime/process.h"
#include "runtime/threading.h"

namespace keel::runtime {
namespace {

thread_local bool is_worker = false;

// A thread inherits its mask, and the program's signals should go to the program's own threads.
class AsynchronousSignalsBlocked {
 public:
  AsynchronousSignalsBlocked() {
    sigset_t blocked;
    sigfillset(&blocked);
    for (const int fault : {SIGBUS, SIGFPE, SIGILL, SIGSEGV, SIGTRAP}) sigdelset(&blocked, fault);
    pthread_sigmask(SIG_BLOCK, &blocked, &previous_);
  }
  ~AsynchronousSignalsBlocked() { pthread_sigmask(SIG_SETMASK, &previous_, nullptr); }

 private:
  sigset_t previous_{};
};

}  // namespace

void TaskList::push(Task& task) {
  task.next_ = nullptr;
  (first_ ? last_->next_ : first_) = &task;
  last_ = &task;
}

Task* TaskList::pop() { return first_ ? std::exchange(first_, first_->next_) : nullptr; }

void Workers::post(Task& task) noexcept {
  const std::lock_guard lock(mutex_);
  tasks_.push(task);
  summon();
}

void Workers::summon() noexcept {
  if (summoned_ || tasks_.empty() || Process::exiting()) return;
  summoned_ = true;
  if (sleeping_ > 0) {
    wake_.notify_one();
    return;
  }
  try {
    const AsynchronousSignalsBlocked blocked;
    threads_.emplace_back([this, era = era_] { work(era); });
  } catch (...) {
    summoned_ = false;  // The task stays listed, for the next thread that comes free or starts.
  }
}

void Workers::work(uint64_t era) {
  is_worker = true;
  pthread_setname_np(pthread_self(), "keel");
  prctl(PR_SET_TIMERSLACK, kMicrosecond);  // By default, each short sleep is 50 µs late.
  std::unique_lock lock(mutex_);
  while (era == era_) {
    summoned_ = false;
    while (Task* task = Process::exiting() ? nullptr : tasks_.pop()) {
      summon();
      ++running_;
      lock.unlock();
      task->run();
      lock.lock();
      --running_;
    }
    ++sleeping_;
    wake_.wait(lock);
    if (era == era_) --sleeping_;
  }
}

bool Workers::join_if_idle() {
  const std::lock_guard one_at_a_time(join_mutex_);
  std::unique_lock lock(mutex_);
  if (running_ > 0 || !tasks_.empty()) return false;
  ++era_;
  sleeping_ = 0;
  summoned_ = false;
  std::vector<std::thread> threads = std::exchange(threads_, {});
  wake_.notify_all();
  lock.unlock();
  for (std::thread& thread : threads) thread.join();
  return true;
}

bool Workers::on_worker_thread() { return is_worker; }

void Reaper::post(Task& task) noexcept {
  std::unique_lock lock(mutex_);
  tasks_.push(task);
  if (std::exchange(posted_, true)) return;
  lock.unlock();
  workers_.post(*this);
}

void Reaper::flush() noexcept {
  const std::lock_guard running(run_mutex_);
  for (;;) {
    const VendorAccess access;
    std::unique_lock lock(mutex_);
    Task* task = access ? tasks_.pop() : nullptr;
    if (!task) return;
    lock.unlock();
    task->run();
  }
}

void Reaper::run() noexcept {
  for (;;) {
    flush();
    const std::lock_guard lock(mutex_);
    if (tasks_.empty() || Process::exiting()) {
      posted_ = false;
      return;
    }
  }
}

bool Reaper::idle() {
  const std::lock_guard lock(mutex_);
  return !posted_;
}

}  // namespace keel::runtime
