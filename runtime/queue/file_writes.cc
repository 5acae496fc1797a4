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
// An exit that takes longer says why.
constexpr Time kQuietLimit = 5 * kSecond;

// A queue as the exit found it. What other threads enqueue later cannot prolong the wait.
struct BusyQueue {
  bool is_pending(uint64_t point) const {
    return queue->timeline().state(point) == Signal::State::kPending;
  }
  bool may_still_write() const {
    return is_pending(last_write) && !queue->job_is_exiting() &&
           (!queue->was_stopped() || queue->runs_transfer());
  }
  bool has_stalled() const { return queue->stalled_file_write == last_write; }
  void explain_wait() const {
    std::fputs(base::concat("keel: the exit is waiting for a copy to a file. It is point ",
                            last_write, " of a queue on ", queue->physical.id, " that has reached ",
                            queue->timeline().value(), "\n")
                   .c_str(),
               stderr);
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

// A wait for the copies to files that are enqueued when it is made, by the thread that exits.
class WriteWait {
 public:
  WriteWait() : queues_(find_busy_queues()), unfinished_(count_unfinished()) {
    for (const BusyQueue& each : queues_) {
      if (RunningJob::is_on(each.queue->timeline())) each.queue->note_job_is_exiting();
      // One exit waits several times, and gives each copy this time only once.
      if (each.may_still_write() && !each.has_stalled()) give_up_at_ = now() + kIdleLimit;
    }
  }

  // True once each copy has ended or cannot go on.
  bool poll() {
    const auto awaited = std::ranges::find_if(queues_, &BusyQueue::may_still_write);
    if (awaited == queues_.end()) return true;
    const Time time = now();
    if (drive()) give_up_at_ = time + kIdleLimit;
    if (time >= give_up_at_) {
      for (const BusyQueue& each : queues_) each.queue->stalled_file_write = each.last_write;
      return true;
    }
    if (time >= explain_at_) {
      explain_at_ = kNever;
      awaited->explain_wait();
    }
    return false;
  }

  void cancel_copies() const {
    for (const BusyQueue& each : queues_) {
      if (each.is_pending(each.last_write)) each.queue->cancel("the exit was interrupted");
    }
  }

 private:
  uint64_t count_unfinished() const {
    uint64_t count = 0;
    for (const BusyQueue& each : queues_)
      count += each.last_point - std::min(each.last_point, each.queue->timeline().value());
    return count;
  }

  // Drives all queues, since a callback of any may raise what a copy waits for. True if one is
  // working, or has been since the last call.
  bool drive() {
    bool is_working = false;
    for (const BusyQueue& each : queues_)
      is_working |= each.is_pending(each.last_point) && each.queue->drive() > 0;
    const uint64_t unfinished = count_unfinished();
    return std::exchange(unfinished_, unfinished) != unfinished || is_working;
  }

  std::vector<BusyQueue> queues_;
  uint64_t unfinished_;
  Time give_up_at_ = 0;
  Time explain_at_ = now() + kQuietLimit;
};

// Why a copy is unfinished after the last wait.
const char* cause_of(const BusyQueue& each) {
  if (each.queue->job_is_exiting()) return "it comes after the callback that is exiting";
  if (each.queue->was_stopped()) return "its queue was cancelled or has failed";
  if (!each.has_stalled()) return "it was enqueued while the process exited";
  return "it waits for a signal that was never raised, or for a stream that is still lent";
}

void finish_writes(bool is_last_call) noexcept try {
  WriteWait wait;
  base::poll_until(kNever, [&] { return wait.poll(); });
  if (!is_last_call) return;
  for (const BusyQueue& each : find_busy_queues()) {
    if (!each.is_pending(each.last_write) || each.queue->timeline().failure_was_told()) continue;
    std::fprintf(stderr,
                 "keel: a copy to a file cannot finish at the exit, so the file may be incomplete: "
                 "%s\n",
                 cause_of(each));
  }
  FailedWrites::get().report_untold();
} catch (const std::bad_alloc&) {
  std::fputs("keel: out of memory at the exit, so a file may be incomplete\n", stderr);
}

class BackgroundWait final : public Task {
 public:
  BackgroundWait(WriteWait wait, Signal& over) : wait_(std::move(wait)), over_(over) {
    over_.add_raiser();
  }

  void run() noexcept override {
    try {
      base::poll_until(kNever, [&] { return over_.failure() || is_over(); });
      if (const ExitGuard exit_guard; exit_guard && over_.failure()) wait_.cancel_copies();
      over_.raise(1);
    } catch (...) {
      over_.fail(base::current_failure());
    }
    over_.remove_raiser();
    delete this;
  }

 private:
  bool is_over() {
    const ExitGuard exit_guard;
    return !exit_guard || wait_.poll();
  }

  WriteWait wait_;
  Signal& over_;
};

}  // namespace

void finish_file_writes_at_exit() {
  FailedWrites::get();  // Making it may throw, which a queue's failing must not.
  Process::get().finish_at_exit(finish_writes);
}

Ref<Signal> finish_file_writes_in_background() {
  WriteWait wait;
  const bool is_over = is_exiting() || wait.poll();
  Ref<Signal> over = make_ref<Signal>(is_over ? 1 : 0);
  if (!is_over) Process::get().workers.post(*new BackgroundWait(std::move(wait), *over));
  return over;
}

}  // namespace keel::runtime
