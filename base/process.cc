#include "base/process.h"

#include <cxxabi.h>
#include <unistd.h>

#include <csetjmp>
#include <cstdlib>
#include <utility>

#include "base/fork_guard.h"

// Under _FORTIFY_SOURCE, `longjmp` names a variant that ThreadSanitizer does not see. A program
// that is built with it would lose track of its stack, and at last abort.
extern "C" [[noreturn]] void plain_longjmp(std::jmp_buf target, int value) noexcept asm("longjmp");

namespace keel::base {
namespace {

// Set while this thread removes a handler.
constinit thread_local std::jmp_buf* after_removal = nullptr;

}  // namespace

void Process::MovableHandler::add() {
  const auto run = [](void* handler) {
    if (after_removal) plain_longjmp(*after_removal, 1);
    static_cast<MovableHandler*>(handler)->function_();
  };
  is_added_ = abi::__cxa_atexit(run, this, this) == 0;
}

// The C library can remove a handler only as it does for a library that is unloaded: it finds the
// handler by its owner, and calls it with no lock held. The handler jumps back here, because the
// rest of that function takes a lock which, before glibc 2.36, a waiting fork holds.
void Process::MovableHandler::remove() {
  if (!std::exchange(is_added_, false)) return;
  std::jmp_buf here;
  after_removal = &here;
  if (setjmp(here) == 0) abi::__cxa_finalize(this);
  after_removal = nullptr;
}

// Vendors register more handlers whenever they compile something new, so this is called each time.
void Process::precede_exit_handlers() {
  watch_main_thread();
  const std::lock_guard lock(exit_handler_mutex_);
  if (is_exiting()) return;
  const ForkGuard no_fork;
  // This one stays, for an exit that comes in the middle of a move.
  if (!has_exit_handler_) has_exit_handler_ = std::atexit(at_exit) == 0;
  // `at_exit` calls the finisher too. Two handlers that overtook each other would leave gaps.
  finish_handler_.remove();
  stop_handler_.remove();
  stop_handler_.add();
}

// The finisher has a handler of its own, since Keel must go on working for the destructors.
void Process::finish_at_exit(Finisher finisher) {
  finisher_ = finisher;
  watch_main_thread();
  const std::lock_guard lock(exit_handler_mutex_);
  // Another thread could hold up the exit for ever, by adding the handler again while it runs.
  const std::thread::id exiting = exiting_thread_;
  if (exiting != std::thread::id() && exiting != std::this_thread::get_id()) return;
  const ForkGuard no_fork;
  finish_handler_.remove();
  finish_handler_.add();
}

void Process::before_static_objects_go() {
  if (Process* const process = PerProcess<Process>::find())
    process->exiting_thread_ = std::this_thread::get_id();
  call_finisher(false);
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
