#include "drivers/support/forked_exit.h"

#include <dlfcn.h>
#include <pthread.h>
#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <new>
#include <string>

namespace keel::driver {
namespace {

using base::LoadedLibrary;

// The parent lists these, since the child cannot ask the dynamic loader: one of the parent's
// threads may have held its lock. For the same reason, the list has no lock and only grows.
struct KnownLibrary {
  enum class Role {
    kVendor,
    kHelper,    // The program may come to use this one too.
    kCLibrary,  // Calls the exit handlers and destructors.
  };

  LoadedLibrary library;
  Role role;
  pid_t process;  // The one that listed it.
  const KnownLibrary* next;
};
using Role = KnownLibrary::Role;

std::atomic<const KnownLibrary*> known_libraries{nullptr};

// These two are set only in a child that exits.
std::atomic<pid_t> exiting_thread{0};
struct sigaction earlier_action{};

const KnownLibrary* find_known(auto suits) {
  const KnownLibrary* known = known_libraries;
  while (known && !suits(*known)) known = known->next;
  return known;
}

const KnownLibrary* known_holder(uintptr_t address) {
  return find_known(
      [&](const KnownLibrary& it) { return it.library.holds(reinterpret_cast<void*>(address)); });
}

bool is_own_vendor(const KnownLibrary& known) {
  return known.role == Role::kVendor && known.process == getpid();
}

// A vendor that the child has started may share the helpers, from threads that cannot take a fault.
bool is_inherited(const KnownLibrary& known) {
  if (known.role == Role::kCLibrary || known.process == getpid()) return false;
  return known.role == Role::kVendor || !find_known(is_own_vendor);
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
  if (callee && is_inherited(*callee) && is_fetch) {
    if (is_to_be_skipped(call, callee->role)) return call.return_zero();
    if (let_code_run(callee->library, true)) return;
  }
  // Any other fault happens again, and then meets the program's own handler.
  sigaction(SIGSEGV, &earlier_action, nullptr);
}

// Does nothing in a process that has inherited no vendor. False if the system refuses.
bool disable_inherited_code() {
  if (!find_known(is_inherited)) return true;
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
  return !find_known(
      [](const KnownLibrary& it) { return is_inherited(it) && !let_code_run(it.library, false); });
}

// Vendors add handlers at any time, so none of Keel's is sure to run first. But `exit` destroys its
// thread's thread_local objects before it runs any handler.
void watch_this_thread() {
  struct Watcher {
    ~Watcher() {
      if (gettid() == getpid()) disable_inherited_code();
    }
  };
  thread_local const Watcher kWatcher;
}

// For a child that exits on a thread that it started, or in which the code could not be disabled.
void before_vendors_exit(int status, void* /*unused*/) {
  if (disable_inherited_code()) return;
  std::fflush(nullptr);
  _exit(status);
}

const KnownLibrary* as_known(const LoadedLibrary& library) {
  return find_known(
      [&](const KnownLibrary& it) { return it.library.identity() == library.identity(); });
}

bool is_listed_vendor(const LoadedLibrary& library) {
  const KnownLibrary* const known = as_known(library);
  return known && known->role == Role::kVendor;
}

// The compilers and the thread pool in which vendors' threads work. A vendor's other libraries,
// such as zlib, are left alone: the program's own handlers may need them to finish a file.
bool is_helper(const LoadedLibrary& library) {
  return library.is_named_like(
      {"libLLVM", "libclang-cpp", "libcommon_clang", "libopencl-clang", "libtbb.so"});
}

// Whether a vendor needs it or may have loaded it, and nothing of the program's needs it.
bool is_only_for_vendors(const LoadedLibrary& helper) {
  bool is_before_helper = true;
  const auto brought_it = [&](const LoadedLibrary& it) {
    is_before_helper &= it.identity() != helper.identity();
    return is_listed_vendor(it) && (is_before_helper || it.needs(helper));
  };
  return LoadedLibrary::find(brought_it) && !LoadedLibrary::find([&](const LoadedLibrary& it) {
           return it.needs(helper) && !is_listed_vendor(it) && !is_helper(it);
         });
}

// Whether it found any that are new. The program's own file, whose path is empty, is never listed.
bool add_libraries(Role role, auto suits) {
  const void* last_added = nullptr;
  const auto find_next = [&] {
    bool is_past_last = !last_added;
    return LoadedLibrary::find([&](const LoadedLibrary& it) {
      is_past_last |= it.identity() == last_added;
      return is_past_last && !it.path().empty() && !as_known(it) && suits(it);
    });
  };
  while (const auto library = find_next()) {
    if (!dlopen(std::string(library->path()).c_str(), RTLD_LAZY | RTLD_NOLOAD)) break;
    auto* const known = new KnownLibrary{*library, role, getpid(), known_libraries};
    while (!known_libraries.compare_exchange_weak(known->next, known)) {
    }
    last_added = library->identity();
  }
  return last_added != nullptr;
}

}  // namespace

void skip_exit_in_children(const std::function<bool(const LoadedLibrary&)>& is_vendors) {
  [[maybe_unused]] static const int kRegistered =
      pthread_atfork(nullptr, nullptr, watch_this_thread);
  watch_this_thread();  // So that a fork from this thread need not allocate.
  if (add_libraries(Role::kVendor, std::cref(is_vendors)) &&
      on_exit(before_vendors_exit, nullptr) != 0)
    throw std::bad_alloc();
  add_libraries(Role::kHelper,
                [](const LoadedLibrary& it) { return is_helper(it) && is_only_for_vendors(it); });
  add_libraries(Role::kCLibrary,
                [](const LoadedLibrary& it) { return it.is_named_like({"libc.so", "ld-linux"}); });
}

}  // namespace keel::driver
