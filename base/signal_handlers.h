// Keeps the program's POSIX signal handlers in place.
//
// Vendors install handlers as they start and as they compile, which breaks a program that relies on
// its own. So around each such call, Keel reads the handlers and puts back those that a vendor
// has replaced. Calls may overlap, and the program may install a handler meanwhile, so Keel tells
// whose a new handler is by the library that holds it. A vendor's libraries are those that were
// loaded during such a call, and all that a driver's libraries need, even if the program had loaded
// them.
#pragma once

#include <array>
#include <csignal>
#include <cstdint>
#include <mutex>
#include <vector>

#include "base/loaded_library.h"
#include "base/mutex.h"

namespace keel::base {

// The saved handlers and the lists of libraries, which all vendor calls in progress share.
class SignalHandlers {
 public:
  void begin_call();
  void end_call(bool started_driver) noexcept;

 private:
  using Libraries = std::vector<const void*>;

  void note_vendors_library(const LoadedLibrary& library, bool with_its_needs);
  bool is_vendors(void (*handler)(int)) const;
  void undo_vendors_changes() noexcept;

  Mutex<kSignalHandlersLock> mutex_;  // Guards the rest. It is never held during a vendor's call.
  uint32_t calls_ = 0;
  std::array<struct sigaction, NSIG> programs_{};  // Kept up to date while there are calls.
  Libraries earlier_;  // Those that were loaded when the present calls began.
  Libraries vendors_;  // As of the last call's end.
};

// Create one around a vendor's call. It also restores this thread's alternate signal stack.
class SignalHandlersPreserved {
 public:
  enum Call { kOtherCall, kDriverStart };

  explicit SignalHandlersPreserved(Call call = kOtherCall);
  SignalHandlersPreserved(const SignalHandlersPreserved&) = delete;
  ~SignalHandlersPreserved();

 private:
  SignalHandlers& handlers_;
  const Call call_;
  stack_t stack_{};
};

}  // namespace keel::base
