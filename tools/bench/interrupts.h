// The core that takes a GPU's interrupts, which a thread that waits for the vendor is drawn to.
#pragma once

#include <sched.h>

#include <string_view>

namespace keel::bench {

// Keeps the calling thread, and those that it starts, off that core for as long as it lives. In a
// virtual machine one interrupt takes longer than a launch, so a run would be a lottery. Does
// nothing unless the thread has more than four cores, and the device has had an interrupt.
class AwayFromInterrupts {
 public:
  explicit AwayFromInterrupts(std::string_view physical_id);
  AwayFromInterrupts(const AwayFromInterrupts&) = delete;
  ~AwayFromInterrupts();

 private:
  cpu_set_t before_{};
  bool moved_ = false;
};

}  // namespace keel::bench
