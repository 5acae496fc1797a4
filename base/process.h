// The threads that all of Keel shares in one process, and the handler that stops them at its exit.
#pragma once

#include <atomic>
#include <memory>

#include "base/lifetime.h"
#include "base/mutex.h"
#include "base/sweeper.h"
#include "base/workers.h"

namespace keel::base {

// Work that a higher layer must do while the process exits.
class ExitObserver {
 public:
  // Keel's threads still run.
  virtual void before_threads_stop() noexcept = 0;
  // They have stopped, and the vendors' exit handlers come next.
  virtual void after_threads_stop(Time deadline) noexcept = 0;

 protected:
  ~ExitObserver() = default;
};

class Process {
 public:
  // The first call in a process may throw.
  static Process& get() { return PerProcess<Process>::get(); }

  // Makes sure that Keel stops before the exit handlers that vendors have registered so far.
  void precede_exit_handlers();

  // Counts a copy to a file as unfinished until the result is released. The exit drops unfinished
  // work, and prints a message if any such copy is still counted.
  std::shared_ptr<void> begin_file_write();

  Workers workers;
  TaskGroup host_functions{workers, 64};
  TaskGroup cleanups{workers, 8};
  Sweeper sweeper{workers};
  std::atomic<ExitObserver*> exit_observer{nullptr};

 private:
  static void at_exit();

  Mutex<kExitHandlerLock> exit_handler_mutex_;  // Held while the handler is moved. Guards the flag.
  bool has_exit_handler_ = false;
  std::atomic<uint64_t> file_writes_{0};
};

}  // namespace keel::base
