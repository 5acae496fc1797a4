#include "runtime/signal_handlers.h"

#include <link.h>

#include <algorithm>
#include <span>
#include <string_view>

#include "runtime/process.h"

namespace keel::runtime {
namespace {

// Calls `visit(library)` in the order of loading, until it gives true.
void for_each_library(auto visit) {
  dl_iterate_phdr(
      [](dl_phdr_info* library, size_t, void* visitor) -> int {
        return (*static_cast<decltype(visit)*>(visitor))(*library);
      },
      &visit);
}

bool contains(const dl_phdr_info& library, uintptr_t address) {
  return std::ranges::any_of(
      std::span(library.dlpi_phdr, library.dlpi_phnum), [&](const auto& segment) {
        return segment.p_type == PT_LOAD &&
               address - library.dlpi_addr - segment.p_vaddr < segment.p_memsz;
      });
}

// How many libraries there were before any vendor's. Those that are added come after them.
size_t count_of_programs_libraries() {
  static const size_t kCount = [] {
    size_t count = 0;
    for_each_library([&](const dl_phdr_info&) { return ++count == 0; });
    return count;
  }();
  return kCount;
}

// The program may have loaded a vendor's compiler itself, and that still installs handlers for
// Keel.
bool is_the_programs(void (*handler)(int)) {
  if (handler == SIG_DFL || handler == SIG_IGN) return true;
  size_t left = count_of_programs_libraries();
  bool found = false;
  for_each_library([&](const dl_phdr_info& library) {
    const std::string_view path = library.dlpi_name;
    found = contains(library, reinterpret_cast<uintptr_t>(handler)) &&
            path.find("libLLVM") == path.npos && path.find("libpocl") == path.npos;
    return found || --left == 0;
  });
  return found;
}

}  // namespace

SignalHandlersPreserved::SignalHandlersPreserved()
    : one_at_a_time_(Process::get().signal_handlers_mutex) {
  count_of_programs_libraries();
  for (int number = 1; number < NSIG; ++number) sigaction(number, nullptr, &actions_[number]);
  sigaltstack(nullptr, &stack_);
}

SignalHandlersPreserved::~SignalHandlersPreserved() {
  for (int number = 1; number < NSIG; ++number) {
    struct sigaction action{};
    if (sigaction(number, nullptr, &action) != 0) continue;
    const struct sigaction& before = actions_[number];
    if (action.sa_handler == before.sa_handler ? action.sa_flags != before.sa_flags
                                               : !is_the_programs(action.sa_handler)) {
      sigaction(number, &before, nullptr);
    }
  }
  sigaltstack(&stack_, nullptr);
}

}  // namespace keel::runtime
