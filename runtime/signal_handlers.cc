#include "runtime/signal_handlers.h"

#include "runtime/process.h"

namespace keel::runtime {

SignalHandlersPreserved::SignalHandlersPreserved()
    : one_at_a_time_(Process::get().signal_handlers_mutex) {
  for (int number = 1; number < NSIG; ++number) sigaction(number, nullptr, &actions_[number]);
  sigaltstack(nullptr, &stack_);
}

SignalHandlersPreserved::~SignalHandlersPreserved() {
  for (int number = 1; number < NSIG; ++number) {
    struct sigaction action{};
    if (sigaction(number, nullptr, &action) == 0 &&
        (action.sa_handler != actions_[number].sa_handler ||
         action.sa_flags != actions_[number].sa_flags)) {
      sigaction(number, &actions_[number], nullptr);
    }
  }
  sigaltstack(&stack_, nullptr);
}

}  // namespace keel::runtime
