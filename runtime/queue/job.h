// A job is an operation that runs on a worker thread, such as a host function or a staged copy. It
// starts after all earlier operations of its queue have finished, and before any later one starts.
#pragma once

#include <optional>

#include "runtime/sync/wait.h"

namespace keel::runtime {

class Job : public RefCounted {
 public:
  explicit Job(TaskGroup& group) : group(group) {}

  // Runs it as that point of the timeline. Gives its failure, if any.
  std::optional<Failure> run_as(const Signal& timeline, uint64_t point) noexcept {
    try {
      const RunningJob running(timeline, point);
      run();
      return std::nullopt;
    } catch (...) {
      return base::current_failure();
    }
  }

  TaskGroup& group;

 private:
  // May block and throw.
  virtual void run() = 0;
};

}  // namespace keel::runtime
