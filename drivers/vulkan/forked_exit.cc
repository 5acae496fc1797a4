#include "drivers/vulkan/forked_exit.h"

#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <mutex>
#include <new>

#include "base/loaded_library.h"

namespace keel::vulkan {
namespace {

pid_t guarded_process = 0;
const char* guarded_vendor = nullptr;
struct sigaction earlier_action{};  // Only for an exiting child.

bool is_of_vendor(const base::LoadedLibrary& library) {
  return library.file_name().find(guarded_vendor) != std::string_view::npos;
}

// If the fault is a call of the vendor's code, goes back to the caller with a result of zero.
bool return_from_vendor(mcontext_t& machine) {
  const auto is_vendors = [](uintptr_t address) {
    const auto library = base::LoadedLibrary::holding(reinterpret_cast<void*>(address));
    return library && is_of_vendor(*library);
  };
#if defined(__x86_64__)
  if (!is_vendors(machine.gregs[REG_RIP])) return false;
  machine.gregs[REG_RIP] = *reinterpret_cast<greg_t*>(machine.gregs[REG_RSP]);
  machine.gregs[REG_RSP] += sizeof(greg_t);
  machine.gregs[REG_RAX] = 0;
#elif defined(__aarch64__)
  if (!is_vendors(machine.pc)) return false;
  machine.pc = machine.regs[30];
  machine.regs[0] = 0;
#else
#error "Add this processor's way to return from a function."
#endif
  return true;
}

// Any other fault happens again, and then meets the program's own handler.
void on_fault(int /*number*/, siginfo_t* /*info*/, void* context) {
  if (!return_from_vendor(static_cast<ucontext_t*>(context)->uc_mcontext))
    sigaction(SIGSEGV, &earlier_action, nullptr);
}

// The pages stay readable, since they may also hold what the dynamic loader reads.
bool disable_vendors_code() {
  struct sigaction action{};
  action.sa_sigaction = on_fault;
  action.sa_flags = SA_SIGINFO;
  sigaction(SIGSEGV, &action, &earlier_action);
  sigset_t fault;
  sigemptyset(&fault);
  sigaddset(&fault, SIGSEGV);
  pthread_sigmask(SIG_UNBLOCK, &fault, nullptr);
  bool all = true;
  base::LoadedLibrary::for_each([&](const base::LoadedLibrary& library) {
    for (const auto code : library.segments()) {
      if (!code.is_code || !is_of_vendor(library)) continue;
      const size_t into_page = code.start % sysconf(_SC_PAGESIZE);
      all &= mprotect(reinterpret_cast<void*>(code.start - into_page), code.size + into_page,
                      PROT_READ) == 0;
    }
  });
  return all;
}

void before_vendor_exit(int status, void* /*unused*/) {
  if (getpid() == guarded_process || disable_vendors_code()) return;
  std::fflush(nullptr);
  _exit(status);
}

}  // namespace

void guard_parent_from_exit(const char* vendor) {
  static std::mutex mutex;
  const std::lock_guard lock(mutex);
  if (guarded_process) return;
  if (on_exit(before_vendor_exit, nullptr) != 0) throw std::bad_alloc();
  guarded_process = getpid();
  guarded_vendor = vendor;
}

}  // namespace keel::vulkan
