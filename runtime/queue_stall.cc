// Follows queues that wait for each other: to help them, to describe them, and to find circles.
#include <algorithm>
#include <set>

#include "runtime/queue.h"

namespace keel::runtime {

// Moves this queue alone along, and tells what it waits for. False if it is idle or only waits.
bool Queue::step(Obstacle& wait) noexcept {
  wait = {};
  const Lock lock(mutex_, std::try_to_lock);
  if (!lock) return true;
  if (!operations_.oldest() || Process::exiting()) return false;
  const uint64_t before = timeline_->value();
  schedule(catch_up() ? pacing_.last_contact() : now(), true);
  for (const Operation* operation : {next_, operations_.oldest()}) {
    if (!operation || operation->type != Operation::Type::kWait) continue;
    if (!wait.signal || operation->signal->state(operation->value) == Signal::State::kPending)
      wait = {operation->point, operation->signal, operation->value};
  }
  return in_flight_ > 0 || fence_ != Fence::kNone || timeline_->value() != before;
}

bool Queue::help() noexcept {
  Obstacle wait;
  bool moving = step(wait);
  for (int reach = kLongestChain; wait.signal && reach > 0; --reach) {
    const Obstacle awaited = std::exchange(wait, {});
    const Ref<Queue> other = awaited.signal->queue(awaited.value);
    if (other && other.get() != this) moving |= other->step(wait);
    moving |= awaited.signal->state(awaited.value) != Signal::State::kPending;
  }
  return moving;
}

bool Queue::help_all() {
  std::vector<Ref<Queue>> found = {Ref(this)};
  std::set<QueueId> known = {id_};
  std::vector<Obstacle> waits;
  for (size_t index = 0; index < found.size(); ++index) {
    Obstacle& wait = waits.emplace_back();
    if (found[index]->step(wait)) return true;
    if (!wait.signal) continue;
    for (Ref<Queue>& other : wait.signal->queues(wait.value)) {
      if (known.insert(other->id()).second) found.push_back(std::move(other));
    }
  }
  // A queue that was seen idle may have ended one of the waits just before.
  return std::ranges::any_of(waits, [](const Obstacle& wait) {
    return wait.signal && wait.signal->state(wait.value) != Signal::State::kPending;
  });
}

std::string Queue::describe_stall(int depth) {
  Lock lock(mutex_);
  const std::string subject = base::concat("\n  ", debug::describe(*this), " on ", hardware_.id);
  const Operation* oldest = operations_.oldest();
  if (!oldest) return base::concat(subject, " is idle after point ", last_point());
  const std::string at = base::concat(subject, " is at point ", oldest->point, ", which ");
  if (oldest->type == Operation::Type::kNative) return at + "waits for keel_queue_end_native";
  if (oldest->type != Operation::Type::kWait)
    return at + (fence_ == Fence::kJob ? "runs on the host" : "is with the device");
  const Ref<Signal> signal = oldest->signal;
  const uint64_t value = oldest->value;
  lock.unlock();
  return at + "waits for " + describe_point(*signal, value, depth + 1);
}

std::string describe_point(Signal& signal, uint64_t value, int depth) {
  const Ref<Queue> queue = signal.queue(value);
  const std::string owner = signal.is_timeline && queue
                                ? "the timeline of " + debug::describe(*queue)
                                : debug::describe(signal);
  return base::concat(value, " on ", owner, ", which is at ", signal.value(),
                      !queue                         ? " and which no queue has been asked to raise"
                      : depth < Queue::kLongestChain ? queue->describe_stall(depth)
                                                     : "");
}

void Queue::set_obstacle(Obstacle obstacle) noexcept {
  const std::lock_guard lock(obstacle_mutex_);
  std::swap(obstacle_, obstacle);
}

// An obstacle is a fact about the order of two points, and so stays true once it has been read.
// Each queue shows its own before it follows the others', so the last to join a circle sees it
// whole.
bool Queue::closes_circle(const Operation& wait) noexcept {
  Obstacle next{wait.point, wait.signal, wait.value};
  set_obstacle(next);
  while (const Ref<Queue> other = next.signal->queue()) {
    if (other.get() == this) {
      if (next.value < wait.point) break;
      set_obstacle({});
      return true;
    }
    std::unique_lock lock(other->obstacle_mutex_);
    const Obstacle theirs = other->obstacle_;
    lock.unlock();
    if (!theirs.signal || theirs.point > next.value) break;
    next = theirs;
  }
  return false;
}

}  // namespace keel::runtime
