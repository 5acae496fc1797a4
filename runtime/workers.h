// Keel's threads. threading.h says what runs on them.
#pragma once

#include <condition_variable>
#include <cstdint>
#include <mutex>
#include <thread>
#include <vector>

namespace keel::runtime {

// Carries its own link, so that posting one allocates nothing and cannot fail.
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

 private:
  Task* first_ = nullptr;
  Task* last_ = nullptr;
};

// Starts a thread whenever a task would otherwise wait for another, so tasks may block.
class Workers {
 public:
  void post(Task& task) noexcept;

  // Joins the threads, unless there is a task. A post meanwhile or later starts new ones.
  bool join_if_idle();

  static bool on_worker_thread();

 private:
  void summon() noexcept;
  void work(uint64_t era);

  std::mutex join_mutex_;  // Held through a join.
  std::mutex mutex_;       // Guards the rest.
  std::condition_variable wake_;
  TaskList tasks_;
  std::vector<std::thread> threads_;
  size_t sleeping_ = 0;
  size_t running_ = 0;
  bool summoned_ = false;  // A thread is on its way to the list, and will summon the next.
  uint64_t era_ = 0;  // Counts the joins. Threads of an earlier era end, and count for nothing.
};

// Runs tasks one at a time, so that a vendor call that blocks ties up one thread, not many.
class Reaper final : private Task {
 public:
  explicit Reaper(Workers& workers) : workers_(workers) {}

  void post(Task& task) noexcept;
  // Blocks until what was posted has run.
  void flush() noexcept;
  bool idle();

 private:
  void run() noexcept override;

  Workers& workers_;
  std::mutex run_mutex_;  // Held while tasks run.
  std::mutex mutex_;      // Guards the rest.
  TaskList tasks_;
  bool posted_ = false;
};

}  // namespace keel::runtime
