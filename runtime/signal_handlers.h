// Vendors install POSIX signal handlers as they start, which breaks runtimes that rely on their
// own.
#pragma once

#include <array>
#include <csignal>
#include <mutex>

namespace keel::runtime {

// Undoes what a vendor does to the process's handlers, and to this thread's alternate stack.
// Meanwhile, another thread may install a handler of the program's own, which stays.
class SignalHandlersPreserved {
 public:
  SignalHandlersPreserved();
  ~SignalHandlersPreserved();

 private:
  // Were two to overlap, the second would save what a vendor had changed under the first.
  std::lock_guard<std::mutex> one_at_a_time_;
  std::array<struct sigaction, NSIG> actions_{};
  stack_t stack_{};
};

}  // namespace keel::runtime
