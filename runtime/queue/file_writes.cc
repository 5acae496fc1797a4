#include "runtime/queue/file_writes.h"

#include <algorithm>
#include <cstdio>

#include "runtime/queue/failed_writes.h"
#include "runtime/queue/queue.h"
#include "runtime/sync/wait.h"

namespace keel::runtime {
namespace {

// When no queue is working, only another thread of the program can still raise a signal.
constexpr Time kIdleLimit = 2 * kSecond;
// A kernel or a callback may be waiting for the very thread that exits.
constexpr Time kOperationLimit = 60 * kSecond;

// A queue as the exit found it. What other threads enqueue later cannot prolong the wait.
struct BusyQueue {
  bool is_pending(uint64_t point) const {
    return queue->timeline().state(point) == Signal::State::kPending;
  }

  Ref<Queue> queue;
  uint64_t last_write;  // 0 if it has had no copy to a file.
  uint64_t last_point;
};

std::vector<BusyQueue> find_busy_queues() {
  std::vector<BusyQueue> found;
  for (const Ref<MonitoredQueue>& monitored : Monitor::all_queues()) {
    auto& queue = static_cast<Queue&>(*monitored);
    const BusyQueue each{Ref(&queue), queue.last_file_write, queue.last_point()};
    if (each.is_pending(each.last_point)) found.push_back(each);
  }
  return found;
}

class UnfinishedWrites {
 public:
  // Gives the queues whose copies it has given up.
  std::vector<BusyQueue> wait() {
    std::vector<BusyQueue> queues = find_busy_queues();
    const auto has_written = [](const BusyQueue& each) {
      return !each.is_pending(each.last_write);
    };
    base::poll_until(kNever,
                     [&] { return std::ranges::all_of(queues, has_written) || !drive(queues); });
    std::erase_if(queues, has_written);
    if (queues.empty()) unfinished_ = 0;
    return queues;
  }

  // Why a copy is still unfinished, after `wait` gave up on these queues.
  const char* cause(const Queue& queue, const std::vector<BusyQueue>& given_up) const {
    if (std::ranges::none_of(given_up,
                             [&](const BusyQueue& each) { return each.queue.get() == &queue; }))
      return "it was enqueued while the process exited";
    if (RunningJob::is_on(queue.timeline())) return "it comes after the callback that is exiting";
    return worked_at_ - advanced_at_ >= kOperationLimit - kIdleLimit
               ? "no operation of any queue has ended for a minute"
               : "it waits for a signal that was never raised, or for a stream that is still lent";
  }

 private:
  // Drives all queues, since a copy may depend on any. False once they have stood still too long.
  bool drive(const std::vector<BusyQueue>& queues) {
    const Time time = now();
    uint64_t unfinished = 0;
    for (const BusyQueue& each : queues) {
      const uint64_t reached = each.queue->timeline().value();
      if (reached >= each.last_point) continue;
      unfinished += each.last_point - reached;
      // A queue whose callback called `exit` never goes on.
      if (RunningJob::is_on(each.queue->timeline())) continue;
      if (each.queue->drive() > 0) worked_at_ = time;
      // A large file takes as long as it takes.
      if (each.queue->runs_transfer()) advanced_at_ = time;
    }
    if (std::exchange(unfinished_, unfinished) != unfinished) advanced_at_ = worked_at_ = time;
    return time - worked_at_ < kIdleLimit && time - advanced_at_ < kOperationLimit;
  }

  // A call that gives up leaves these to the next, so that a standstill is waited out only once.
  uint64_t unfinished_ = 0;
  Time worked_at_ = 0;
  Time advanced_at_ = 0;
};

void finish_writes(bool is_last_call) noexcept try {
  UnfinishedWrites& writes = base::PerProcess<UnfinishedWrites>::get();
  const std::vector<BusyQueue> given_up = writes.wait();
  if (!is_last_call) return;
  for (const BusyQueue& each : find_busy_queues()) {
    if (!each.is_pending(each.last_write)) continue;
    std::fprintf(stderr,
                 "keel: a copy to a file cannot finish at the exit, so the file may be incomplete: "
                 "%s\n",
                 writes.cause(*each.queue, given_up));
  }
  FailedWrites::get().report_untold();
} catch (const std::bad_alloc&) {
  std::fputs("keel: out of memory at the exit, so a file may be incomplete\n", stderr);
}

}  // namespace

void finish_file_writes_at_exit() {
  FailedWrites::get();  // Making it may throw, which a queue's failing must not.
  Process::get().finish_at_exit(finish_writes);
}

}  // namespace keel::runtime
