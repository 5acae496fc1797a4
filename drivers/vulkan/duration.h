// How long commands are expected to take.
//
// The operating system's watchdog resets a GPU when one submission runs for too long, on some
// systems after two seconds. Kernels that are each safe could pass that together, so a submission
// holds only as many commands as are expected to end within `kLongestSubmission`. What is expected
// of a kernel comes from how long its last submission took. One that has never run goes alone.
#pragma once

#include <atomic>
#include <limits>
#include <vector>

#include "drivers/support/driver.h"

namespace keel::vulkan {

using Seconds = double;
constexpr Seconds kLongestSubmission = 0.1;
constexpr Seconds kNeverMeasured = std::numeric_limits<Seconds>::infinity();

// Upper bounds for one kernel, which all queues share.
struct LaunchDuration {
  std::atomic<Seconds> per_launch{kNeverMeasured};
  std::atomic<Seconds> per_workgroup{0};
};

// The first of `commands` that can go in one submission. At least one.
driver::Commands first_submission(driver::Commands commands);

// The kernels of one submission.
class KernelTally {
 public:
  void count(driver::Commands commands);
  void clear() { entries_.clear(); }

  // The submission took at most this long. Any one of its kernels may have taken all of that.
  void note_duration(Seconds elapsed) const;

 private:
  struct Entry {
    LaunchDuration* duration;
    double launches = 0;
    double workgroups = 0;
  };

  std::vector<Entry> entries_;
};

}  // namespace keel::vulkan
