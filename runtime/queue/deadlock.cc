#include "runtime/queue/deadlock.h"

#include <map>
#include <vector>

#include "runtime/queue/monitor.h"

namespace keel::runtime {
namespace {

struct Blocked {
  Ref<WaitNode> queue;
  PendingWait wait;
  std::vector<const Signal*> raises;  // Those that blocked queues wait for.
  bool may_go_on = false;
};

using BlockedQueues = std::map<const Producer*, Blocked>;

BlockedQueues find_blocked_queues() {
  BlockedQueues blocked;
  for (const Ref<MonitoredQueue>& queue : Monitor::all_queues()) {
    if (PendingWait wait = queue->blocking_wait(); wait.signal)
      blocked.emplace(queue.get(), Blocked{queue, std::move(wait)});
  }
  return blocked;
}

// A signal may rise if the host or a queue that is not blocked can raise it. The queues that wait
// for it may then go on, and so the signals that those raise may rise too.
void drop_those_that_may_go_on(BlockedQueues& blocked) {
  std::map<const Signal*, std::vector<Blocked*>> waiters;
  for (auto& [key, each] : blocked) waiters[each.wait.signal.get()].push_back(&each);
  std::vector<const Signal*> may_rise;
  for (const auto& [key, queues] : waiters) {
    Signal& signal = *queues.front()->wait.signal;
    if (signal.host_may_raise()) {
      may_rise.push_back(&signal);
      continue;
    }
    for (const Ref<Producer>& raiser : signal.producers(signal.value() + 1)) {
      const auto found = blocked.find(raiser.get());
      (found == blocked.end() ? may_rise : found->second.raises).push_back(&signal);
    }
  }
  while (!may_rise.empty()) {
    const std::vector<Blocked*> freed = std::exchange(waiters.at(may_rise.back()), {});
    may_rise.pop_back();
    for (Blocked* each : freed) {
      each->may_go_on = true;
      may_rise.insert(may_rise.end(), each->raises.begin(), each->raises.end());
    }
  }
  std::erase_if(blocked, [](const auto& entry) { return entry.second.may_go_on; });
}

void cancel_deadlocked_queues() noexcept try {
  const ExitGuard exit_guard;
  if (!exit_guard) return;
  BlockedQueues blocked = find_blocked_queues();
  drop_those_that_may_go_on(blocked);
  // They were read one by one. If none has moved since, they were all blocked at the same time.
  for (const auto& [key, each] : blocked) {
    if (each.queue->blocking_wait().point != each.wait.point)
      return Process::get().sweeper.schedule();
  }
  // The failure reaches those that wait for their timelines.
  for (const auto& [key, each] : blocked) {
    if (each.wait.signal->is_timeline) continue;
    each.queue->cancel(
        "queues wait for each other in a circle, through a signal that was released");
  }
} catch (const std::bad_alloc&) {
  Process::get().sweeper.schedule();
}

struct DeadlockSearch final : base::Chore {
  void sweep() noexcept override { cancel_deadlocked_queues(); }
};

}  // namespace

void watch_for_deadlocks() { Process::get().sweeper.add(base::PerProcess<DeadlockSearch>::get()); }

}  // namespace keel::runtime
