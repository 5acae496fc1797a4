// The threads that all of Keel shares in one process, and the handler that stops them at its exit.
#pragma once

#include <atomic>
#include <thread>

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

  // Finishes work that the exit must not drop. `is_last_call` is false if it will be called again.
  using Finisher = void (*)(bool is_last_call) noexcept;
  // `finisher` runs when Keel stops, and also before the static objects that exist by now are
  // destroyed. If it is the main thread that exits, and that has called this function or the one
  // above, it also runs before all exit handlers.
  void finish_at_exit(Finisher finisher);

  Workers workers;
  TaskGroup host_functions{workers, 64};
  TaskGroup cleanups{workers, 8};
  Sweeper sweeper{workers};
  std::atomic<ExitObserver*> exit_observer{nullptr};

 private:
  // Exit handlers and static objects' destructors are one list, which runs in reverse order. A
  // handler that must run before the newer entries is removed and added again, which takes no more
  // room as long as the gap is at the end of the list.
  class MovableHandler {
   public:
    explicit MovableHandler(void (*function)()) : function_(function) {}
    void add();
    void remove();

   private:
    void (*const function_)();
    bool is_added_ = false;
  };

  static void watch_main_thread();
  static void call_finisher(bool is_last_call);
  static void before_static_objects_go();
  static void at_exit();

  Mutex<kExitHandlerLock> exit_handler_mutex_;  // Guards the next three.
  bool has_exit_handler_ = false;
  MovableHandler stop_handler_{at_exit};
  MovableHandler finish_handler_{before_static_objects_go};
  std::atomic<Finisher> finisher_{nullptr};
  std::atomic<std::thread::id> exiting_thread_;
};

}  // namespace keel::base
