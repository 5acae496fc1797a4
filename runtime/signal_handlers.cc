#include "runtime/signal_handlers.h"

#include <new>
#include <utility>
#include <vector>

#include "base/loaded_library.h"
#include "runtime/process.h"

namespace keel::runtime {

using base::LoadedLibrary;

void SignalHandlers::begin_call() {
  const std::lock_guard lock(mutex_);
  // During another call, a vendor's handler may be in place, and must not pass for the program's.
  if (calls_ == 0) {
    note_new_libraries(false, false);
    for (int number = 1; number < NSIG; ++number) sigaction(number, nullptr, &programs_[number]);
  }
  ++calls_;
}

void SignalHandlers::end_call(bool started_driver) noexcept {
  const std::lock_guard lock(mutex_);
  try {
    note_new_libraries(true, started_driver);
  } catch (const std::bad_alloc&) {
    // A library that has not been noted counts as a vendor's.
  }
  undo_vendors_changes();
  --calls_;
}

void SignalHandlers::note_new_libraries(bool are_vendors, bool with_their_needs) {
  const uint64_t loads = LoadedLibrary::count_of_loads();
  if (loads == loads_ && !with_their_needs) return;
  const std::vector<LoadedLibrary> all = LoadedLibrary::all();
  std::vector<const LoadedLibrary*> unvisited;
  for (const LoadedLibrary& library : all) {
    const bool is_vendors = libraries_.try_emplace(library.path, are_vendors).first->second;
    if (is_vendors && with_their_needs) unvisited.push_back(&library);
  }
  while (!unvisited.empty()) {
    const LoadedLibrary& vendors = *unvisited.back();
    unvisited.pop_back();
    for (const LoadedLibrary& library : all) {
      if (vendors.needs(library) && !std::exchange(libraries_[library.path], true))
        unvisited.push_back(&library);
    }
  }
  loads_ = loads;
}

// SIG_DFL, SIG_IGN and code that was made at run time are in no library.
bool SignalHandlers::is_vendors(void (*handler)(int)) const noexcept try {
  const auto library = LoadedLibrary::holding(reinterpret_cast<void*>(handler));
  if (!library) return false;
  const auto noted = libraries_.find(library->path);
  return noted == libraries_.end() || noted->second;
} catch (const std::bad_alloc&) {
  return true;
}

void SignalHandlers::undo_vendors_changes() noexcept {
  for (int number = 1; number < NSIG; ++number) {
    struct sigaction action{};
    if (sigaction(number, nullptr, &action) != 0) continue;
    struct sigaction& wanted = programs_[number];
    if (action.sa_handler == wanted.sa_handler ? action.sa_flags != wanted.sa_flags
                                               : is_vendors(action.sa_handler)) {
      sigaction(number, &wanted, nullptr);
    } else {
      wanted = action;
    }
  }
}

SignalHandlersPreserved::SignalHandlersPreserved(Call call)
    : handlers_(Process::get().signal_handlers), call_(call) {
  sigaltstack(nullptr, &stack_);
  handlers_.begin_call();
}

SignalHandlersPreserved::~SignalHandlersPreserved() {
  handlers_.end_call(call_ == kDriverStart);
  sigaltstack(&stack_, nullptr);
}

}  // namespace keel::runtime
