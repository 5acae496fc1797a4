// Keel's threads, and three ways to run a task on them: at once (Workers), with a limit on the
// threads (TaskGroup), and one at a time (Reaper). docs/architecture.md lists what runs on them.
#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <list>
#include <mutex>
#include <thread>

#include "base/clock.h"
#include "base/list.h"
#include "base/mutex.h"

namespace keel::base {

// A task holds its own list link, so that posting one allocates nothing and cannot fail.
class Task {
 public:
  virtual void run() noexcept = 0;

 protected:
  ~Task() = default;

 private:
  friend class TaskList;
  Task* next_ = nullptr;
};

class TaskList {
 public:
  bool empty() const { return !first_; }
  void push(Task& task);
  Task* pop();  // Null when empty.
  // Searches the list. False if the task is not in it.
  bool remove(Task& task);

 private:
  Task* first_ = nullptr;
  Task* last_ = nullptr;
};

// Starts a thread whenever a task would otherwise wait for another, so tasks may block. A thread
// that has had no task for two seconds ends, unless it is the last.
class Workers {
 public:
  void post(Task& task) noexcept;

  // Joins the threads, unless there is a task. A post meanwhile or later starts new ones.
  bool join_if_idle();
  // Joins the thread that was the last to end by itself, which no other has joined.
  void join_ended();

  static bool on_worker_thread();

  // The number of instances that are not shut down. The last to shut down joins the threads.
  std::atomic<uint32_t> users{0};

 private:
  struct Worker : Link<Worker> {
    std::thread thread;
    std::condition_variable wake;
    bool dismissed = false;  // Set by a join, which then owns this worker.
  };
  using WorkerList = std::list<Worker>;

  void request_thread() noexcept;
  void work(WorkerList::iterator self);
  bool sleep(Worker& self);

  Mutex<kJoinLock> join_mutex_;  // Held through a join.
  Mutex<kWorkersLock> mutex_;    // Guards the rest.
  TaskList tasks_;
  WorkerList workers_;
  // The newest sleeper is woken first, so that a trickle of tasks does not keep them all alive.
  List<Worker> sleepers_;
  WorkerList ended_;  // At most one: each thread that ends joins the one before it.
  size_t running_ = 0;
  // A thread was woken or started for the next task. It requests another when it takes that.
  bool thread_requested_ = false;
};

// Tasks of one kind, which start in order and share a limited number of threads.
//
// Users' callbacks may wait for each other, so a limit could deadlock them. If no task has ended
// for 10 ms, the threads that are in a callback therefore stop counting, and one more task starts.
class TaskGroup final : private Task {
 public:
  // While this exists, the calling thread's task is in a user's callback.
  class InCallback {
   public:
    InCallback();
    InCallback(const InCallback&) = delete;
    ~InCallback();
  };

  TaskGroup(Workers& workers, size_t threads) : workers_(workers), threads_(threads) {}

  void post(Task& task) noexcept;
  // False if the task has started.
  bool withdraw(Task& task) noexcept;

 private:
  void run() noexcept override;
  void ask_for_thread() noexcept;
  bool await_turn(std::unique_lock<Mutex<kTaskGroupLock>>& lock);

  Workers& workers_;
  const size_t threads_;
  Mutex<kTaskGroupLock> mutex_;  // Guards the rest.
  TaskList tasks_;
  size_t running_ = 0;
  size_t in_callback_ = 0;  // Running tasks that are inside a user's callback.
  uint64_t finished_ = 0;
  bool asked_ = false;  // A thread is on its way, or is waiting for its turn.
};

// Destroys objects in the background, since a vendor's destroy call may block. It runs its tasks
// one at a time, so that such a call ties up one thread and not many.
class Reaper final : private Task {
 public:
  explicit Reaper(Workers& workers) : workers_(workers) {}

  void post(Task& task) noexcept;
  // Blocks until what was posted has run. In a reaper's task, which would wait for itself, it
  // does nothing.
  void flush() noexcept;
  // Waits until the reaper is idle, or until the deadline. A step that has outlasted a deadline may
  // never end, so later calls do not wait for it.
  void catch_up(Time deadline) noexcept;
  // A task is one step, unless it calls this to end one and begin the next.
  void end_step() noexcept { ++steps_; }
  bool idle();

 private:
  void run() noexcept override;

  Workers& workers_;
  std::atomic<uint64_t> steps_{0};
  std::atomic<uint64_t> stuck_step_{UINT64_MAX};
  Mutex<kReapingLock> run_mutex_;  // Held while tasks run.
  Mutex<kReaperLock> mutex_;       // Guards the rest.
  TaskList tasks_;
  bool posted_ = false;
};

}  // namespace keel::base
