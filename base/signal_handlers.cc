#include "base/signal_handlers.h"

#include <algorithm>

#include "base/lifetime.h"

namespace keel::base {
namespace {

// The lists reserve this much first, since the callback that fills them must not throw. A library
// that finds no room counts as a vendor's.
constexpr size_t kMostLibraries = 4096;

bool has(const std::vector<const void*>& list, const LoadedLibrary& library) {
  return std::ranges::find(list, library.identity()) != list.end();
}

bool add(std::vector<const void*>& list, const LoadedLibrary& library) {
  if (list.size() == list.capacity()) return false;
  list.push_back(library.identity());
  return true;
}

}  // namespace

void SignalHandlers::begin_call() {
  const std::lock_guard lock(mutex_);
  // During another call, a vendor's handler may be in place, and must not pass for the program's.
  if (calls_ == 0) {
    earlier_.reserve(kMostLibraries);
    vendors_.reserve(kMostLibraries);
    earlier_.clear();
    LoadedLibrary::for_each([&](const LoadedLibrary& library) { add(earlier_, library); });
    // The program's next library may come to lie where one has been unloaded.
    std::erase_if(vendors_,
                  [&](const void* one) { return std::ranges::count(earlier_, one) == 0; });
    for (int number = 1; number < NSIG; ++number) sigaction(number, nullptr, &programs_[number]);
  }
  ++calls_;
}

void SignalHandlers::end_call(bool started_driver) noexcept {
  const std::lock_guard lock(mutex_);
  LoadedLibrary::for_each([&](const LoadedLibrary& library) {
    if (!has(earlier_, library)) note_vendors_library(library, started_driver);
  });
  undo_vendors_changes();
  --calls_;
}

void SignalHandlers::note_vendors_library(const LoadedLibrary& library, bool with_its_needs) {
  if (!has(vendors_, library) && !add(vendors_, library)) return;
  if (!with_its_needs) return;
  LoadedLibrary::for_each([&](const LoadedLibrary& other) {
    if (library.needs(other) && !has(vendors_, other)) note_vendors_library(other, true);
  });
}

// SIG_DFL, SIG_IGN and code that was made at run time are in no library.
bool SignalHandlers::is_vendors(void (*handler)(int)) const {
  const auto library = LoadedLibrary::holding(reinterpret_cast<void*>(handler));
  return library && (has(vendors_, *library) || !has(earlier_, *library));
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
    : handlers_(PerProcess<SignalHandlers>::get()), call_(call) {
  sigaltstack(nullptr, &stack_);
  handlers_.begin_call();
}

SignalHandlersPreserved::~SignalHandlersPreserved() {
  handlers_.end_call(call_ == kDriverStart);
  sigaltstack(&stack_, nullptr);
}

}  // namespace keel::base
