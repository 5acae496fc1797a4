#include "base/process.h"

#include <cxxabi.h>
#include <unistd.h>

#include <cstdlib>

namespace keel::base {

// Handlers run in reverse order, and vendors register more whenever they compile something new. So
// Keel's handler is moved to the end of the list each time, which takes no more room. The C library
// can remove a handler only as it does for a library that is unloaded: it finds the handler by its
// owner, and calls it.
void Process::precede_exit_handlers() {
  thread_local bool is_being_moved = false;
  watch_main_thread();
  const std::lock_guard lock(exit_handler_mutex_);
  if (is_exiting()) return;
  // This one stays, for an exit that comes in the middle of a move.
  if (!has_exit_handler_) has_exit_handler_ = std::atexit(at_exit) == 0;
  is_being_moved = true;
  abi::__cxa_finalize(this);
  is_being_moved = false;
  const auto handler = [](void*) {
    if (!is_being_moved) at_exit();
  };
  abi::__cxa_atexit(handler, nullptr, this);
}

void Process::finish_at_exit(Finisher finisher) {
  if (!finisher_.exchange(finisher)) std::atexit([] { call_finisher(false); });
  watch_main_thread();
}

// `exit` destroys its thread's thread_local objects before it runs any handler. Only on the main
// thread does that always mean an exit.
void Process::watch_main_thread() {
  struct Watcher {
    ~Watcher() { call_finisher(false); }
  };
  if (gettid() == getpid()) thread_local const Watcher kWatcher;
}

void Process::call_finisher(bool is_last_call) {
  const Process* const process = PerProcess<Process>::find();
  if (!process || is_exiting()) return;
  if (const Finisher finisher = process->finisher_) finisher(is_last_call);
}

void Process::at_exit() {
  Process* const process = PerProcess<Process>::find();
  if (!process || is_exiting()) return;
  call_finisher(true);
  ExitObserver* const observer = process->exit_observer;
  if (observer) observer->before_threads_stop();
  if (lifetime::exiting.exchange(true)) return;
  const Time deadline = now() + 2 * kSecond;
  poll_until(deadline, [] { return lifetime::exit_guards == 0; });
  process->workers.join_ended();
  if (observer) observer->after_threads_stop(deadline);
}

}  // namespace keel::base
