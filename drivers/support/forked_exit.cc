#include "drivers/support/forked_exit.h"

#include <cxxabi.h>
#include <pthread.h>
#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <mutex>
#include <new>
#include <optional>
#include <utility>

#include "base/clock.h"
#include "base/fork_guard.h"

namespace keel::driver {
namespace {

using base::LoadedLibrary;
using Role = KnownLibrary::Role;

// These are set only in a child that exits.
std::atomic<pid_t> exiting_thread{0};
std::optional<int> exit_status;
struct sigaction earlier_action{};

const KnownLibrary* known_holder(uintptr_t address) {
  return KnownLibrary::find(
      [&](const KnownLibrary& it) { return it.library.holds(reinterpret_cast<void*>(address)); });
}

bool is_own_vendor(const KnownLibrary& known) {
  return known.role == Role::kVendor && known.process == getpid();
}

bool is_inherited(const KnownLibrary& known) {
  return known.role != Role::kCLibrary && known.process != getpid();
}

// A vendor that the child has started may share the helpers, from threads that cannot take a fault.
bool is_to_be_disabled(const KnownLibrary& known) {
  if (!is_inherited(known) || known.role == Role::kSharedHelper) return false;
  return known.role == Role::kVendor || !KnownLibrary::find(is_own_vendor);
}

// The pages stay readable, since they may also hold what the dynamic loader reads.
bool let_code_run(const LoadedLibrary& library, bool may_run) {
  bool all = true;
  for (const auto code : library.segments()) {
    if (!code.is_code) continue;
    const size_t into_page = code.start % sysconf(_SC_PAGESIZE);
    all &= mprotect(reinterpret_cast<void*>(code.start - into_page), code.size + into_page,
                    may_run ? PROT_READ | PROT_EXEC : PROT_READ) == 0;
  }
  return all;
}

// The registers of a thread that has faulted at the first instruction of a function.
struct FaultedCall {
#if defined(__x86_64__)
  uintptr_t function() const { return machine.gregs[REG_RIP]; }
  uintptr_t caller() const { return *reinterpret_cast<uintptr_t*>(machine.gregs[REG_RSP]); }
  void return_zero() {
    machine.gregs[REG_RIP] = static_cast<greg_t>(caller());
    machine.gregs[REG_RSP] += sizeof(greg_t);
    machine.gregs[REG_RAX] = 0;
  }
#elif defined(__aarch64__)
  uintptr_t function() const { return machine.pc; }
  uintptr_t caller() const { return machine.regs[30]; }
  void return_zero() {
    machine.pc = caller();
    machine.regs[0] = 0;
  }
#else
#error "Add this processor's way to return from a function."
#endif

  mcontext_t& machine;
};

// True for a call that is part of the exit. Any other is the child's own work, and must run.
bool is_to_be_skipped(const FaultedCall& call, Role callee) {
  if (gettid() != exiting_thread) return false;
  if (callee == Role::kVendor) return true;
  const KnownLibrary* const caller = known_holder(call.caller());
  return caller && caller->role == Role::kCLibrary;
}

void on_fault(int /*number*/, siginfo_t* fault, void* context) {
  FaultedCall call{static_cast<ucontext_t*>(context)->uc_mcontext};
  const KnownLibrary* const callee = known_holder(call.function());
  // An instruction may reach into the next page.
  const bool is_fetch = reinterpret_cast<uintptr_t>(fault->si_addr) - call.function() < 16;
  if (callee && is_to_be_disabled(*callee) && is_fetch) {
    if (is_to_be_skipped(call, callee->role)) return call.return_zero();
    if (let_code_run(callee->library, true)) return;
  }
  // Any other fault happens again, and then meets the program's own handler.
  sigaction(SIGSEGV, &earlier_action, nullptr);
}

// Only for a process that has inherited a vendor. False if the system refuses.
bool disable_inherited_code() {
  exiting_thread = gettid();
  struct sigaction action{};
  struct sigaction replaced{};
  action.sa_sigaction = on_fault;
  action.sa_flags = SA_SIGINFO | SA_ONSTACK;
  sigaction(SIGSEGV, &action, &replaced);
  if (replaced.sa_sigaction != on_fault) earlier_action = replaced;
  sigset_t fault;
  sigemptyset(&fault);
  sigaddset(&fault, SIGSEGV);
  pthread_sigmask(SIG_UNBLOCK, &fault, nullptr);
  return !KnownLibrary::find([](const KnownLibrary& it) {
    return is_to_be_disabled(it) && !let_code_run(it.library, false);
  });
}

// Before it runs any handler, `exit` destroys its thread's thread_local objects. Those of the
// thread that forked may be a vendor's.
void watch_this_thread() {
  struct Watcher {
    ~Watcher() {
      if (gettid() == getpid() && KnownLibrary::find(is_inherited)) disable_inherited_code();
    }
  };
  thread_local const Watcher kWatcher;
}

// Takes the place of pthread_mutex_lock in the helpers of a child that exits. If the lock's owner
// is not in this process, what it guards may be half changed. So the handler that wants it is
// abandoned, by a second call of `exit`, which goes on with the next handler. The libraries' own
// destructor functions count as one handler.
int lock_or_abandon_handler(pthread_mutex_t* mutex) {
  if (gettid() != exiting_thread) return pthread_mutex_lock(mutex);
  const auto try_lock = [&] { return pthread_mutex_trylock(mutex) == 0; };
  const auto has_owner_here = [&] { return tgkill(getpid(), mutex->__data.__owner, 0) == 0; };
  // A lock has no owner for a moment as it changes hands, so the owner must be missing twice.
  int times_missing = 0;
  while (!base::poll_until(base::now() + 50 * base::kMillisecond, try_lock)) {
    times_missing = has_owner_here() ? 0 : times_missing + 1;
    if (times_missing == 2) std::exit(*exit_status);
  }
  return 0;
}

void watch_helpers_locks(int status) {
  if (std::exchange(exit_status, status)) return;
  for (const KnownLibrary* known = KnownLibrary::newest(); known; known = known->next) {
    if (is_inherited(*known) && known->role != Role::kVendor)
      known->library.redirect("pthread_mutex_lock",
                              reinterpret_cast<void*>(lock_or_abandon_handler));
  }
}

// This exit handler runs before each of those of the vendors and their helpers.
void before_vendors_exit(int status, void* /*unused*/) {
  if (!KnownLibrary::find(is_inherited)) return;
  if (disable_inherited_code()) return watch_helpers_locks(status);
  std::fflush(nullptr);
  _exit(status);
}

// Vendors add handlers at any time and on any thread. They call this in place of __cxa_atexit.
int add_vendors_handler(void (*handler)(void*), void* argument, void* owner) {
  const base::ForkGuard no_fork;
  const int result = abi::__cxa_atexit(handler, argument, owner);
  return result == 0 ? on_exit(before_vendors_exit, nullptr) : result;
}

void precede_handlers_of(const KnownLibrary& known) {
  if (known.role == Role::kCLibrary) return;
  const base::ForkGuard no_fork;
  known.library.redirect("__cxa_atexit", reinterpret_cast<void*>(add_vendors_handler));
  if (on_exit(before_vendors_exit, nullptr) != 0) throw std::bad_alloc();
}

}  // namespace

void skip_exit_in_children(const LibraryTest& is_vendors) {
  static std::once_flag once;
  std::call_once(once, pthread_atfork, nullptr, nullptr, watch_this_thread);
  watch_this_thread();  // So that a fork from this thread need not allocate.
  list_vendors_libraries(is_vendors, precede_handlers_of);
}

}  // namespace keel::driver
