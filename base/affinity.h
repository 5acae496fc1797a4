// Keeps a thread on some of its processors for a while, such as those of one NUMA node. Linux then
// also takes the pages that the thread allocates from that node, unless the user has set a policy.
#pragma once

#include <sched.h>

#include <optional>

namespace keel::base {

class RunOn {
 public:
  // It never adds a processor, and does nothing if fewer than `least` would be left.
  explicit RunOn(const cpu_set_t& processors, int least = 1);
  RunOn(const RunOn&) = delete;
  ~RunOn();

  // While this thread is confined, the processors that it had before. A thread that it starts would
  // otherwise inherit the confinement for good.
  static std::optional<cpu_set_t> usual_processors();

 private:
  cpu_set_t usual_;
};

}  // namespace keel::base
