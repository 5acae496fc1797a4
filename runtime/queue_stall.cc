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

Queue::Obstacle Queue::blocking_wait() {
  const Lock lock(mutex_);
  if (!awaited_ || failure_ || next_ != operations_.oldest() ||
      awaited_->state(next_->value) != Signal::State::kPending)
    return {};
  return {next_->point, next_->signal, next_->value};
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
  Obstacle shortcut;  // Like `obstacle`, released after the lock.
  const std::lock_guard lock(obstacle_mutex_);
  std::swap(obstacle_, obstacle);
  std::swap(shortcut_, shortcut);
}

// The furthest known wait that keeps `point` from starting, if there is one. A shortcut holds only
// until its target starts, since the queues in between may then go on to other waits.
Queue::Obstacle Queue::obstacle_before(uint64_t point) noexcept {
  std::unique_lock lock(obstacle_mutex_);
  if (!obstacle_.signal || obstacle_.point > point) return {};
  Obstacle direct = obstacle_;
  Obstacle shortcut = shortcut_;
  lock.unlock();
  const Ref<Queue> target = shortcut.signal ? shortcut.signal->queue() : Ref<Queue>();
  const bool holds =
      target && target->started_point_ < shortcut.value && !shortcut.signal->failure();
  return std::move(holds ? shortcut : direct);
}

void Queue::note_shortcut(Obstacle further) noexcept {
  const std::lock_guard lock(obstacle_mutex_);
  if (obstacle_.point == further.point) std::swap(shortcut_, further);
}

// An obstacle is a fact about the order of two points, and so stays true once it has been read.
// Each queue shows its own before it follows the others', so the last to join a circle sees it
// whole. On the way, each queue gets a shortcut past the next, which halves the path for later
// searches. In a circle, the shortcuts end up leading from a queue to itself.
bool Queue::closes_circle(const Operation& wait) noexcept {
  Obstacle next{wait.point, wait.signal, wait.value};
  set_obstacle(next);
  Ref<Queue> previous(this);
  while (Ref<Queue> other = next.signal->queue()) {
    Obstacle theirs = other->obstacle_before(next.value);
    if (!theirs.signal) break;
    if (other.get() == this || other.get() == previous.get()) {
      set_obstacle({});
      return true;
    }
    previous->note_shortcut({next.point, theirs.signal, theirs.value});
    previous = std::move(other);
    next = std::move(theirs);
  }
  return false;
}

}  // namespace keel::runtime
