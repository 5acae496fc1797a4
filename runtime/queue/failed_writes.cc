#include "runtime/queue/failed_writes.h"

#include <algorithm>
#include <cstdio>

namespace keel::runtime {

void FailedWrites::add(Signal& timeline) noexcept {
  Ref<Signal> held(&timeline);  // What it replaces is released after the lock.
  const std::lock_guard lock(mutex_);
  if (std::ranges::count(timelines_, &timeline, &Ref<Signal>::get) > 0) return;
  const auto place = std::ranges::find_if(
      timelines_, [](const Ref<Signal>& each) { return !each || each->failure_was_told(); });
  if (place != timelines_.end()) std::swap(*place, held);
}

void FailedWrites::report_untold() {
  const std::lock_guard lock(mutex_);
  for (const Ref<Signal>& timeline : timelines_) {
    if (timeline && timeline->failure() && !timeline->failure_was_told())
      std::fprintf(stderr, "keel: a copy to a file has failed: %s\n", timeline->failure()->what());
  }
}

}  // namespace keel::runtime
