#include "base/process.h"

#include <cxxabi.h>

#include <cstdio>
#include <cstdlib>

namespace keel::base {

// Handlers run in reverse order, and vendors register more whenever they compile something new. So
// Keel's handler is moved to the end of the list each time, which takes no more room. The C library
// can remove a handler only as it does for a library that is unloaded: it finds the handler by its
// owner, and calls it.
void Process::precede_exit_handlers() {
  thread_local bool is_being_moved = false;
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

std::shared_ptr<void> Process::begin_file_write() {
  ++file_writes_;
  return {this, [this](void*) { --file_writes_; }};
}

void Process::at_exit() {
  Process* const process = PerProcess<Process>::find();
  if (!process || is_exiting()) return;
  ExitObserver* const observer = process->exit_observer;
  if (observer) observer->before_threads_stop();
  if (lifetime::exiting.exchange(true)) return;
  if (process->file_writes_ > 0) {
    std::fputs(
        "keel: a copy to a file has not finished at the exit, so the file may be incomplete. Wait "
        "for the copy first.\n",
        stderr);
  }
  const Time deadline = now() + 2 * kSecond;
  poll_until(deadline, [] { return lifetime::exit_guards == 0; });
  process->workers.join_ended();
  if (observer) observer->after_threads_stop(deadline);
}

}  // namespace keel::base
