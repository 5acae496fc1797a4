#include "runtime/queue/wait_graph.h"

#include <algorithm>
#include <set>

namespace keel::runtime {

Time WaitNode::drive() noexcept {
  PendingWait wait;
  bool moving = drive_alone(wait);
  for (int left = kLongestChain; wait.signal && left > 0; --left) {
    const PendingWait awaited = std::exchange(wait, {});
    const Ref<WaitNode> other = producer_of(*awaited.signal, awaited.value);
    if (other && other.get() != this) moving |= other->drive_alone(wait);
    moving |= !awaited.is_pending();
  }
  return moving ? physical.spin_time() : 0;
}

bool WaitNode::drive_all() {
  std::vector<Ref<Producer>> found = {Ref(this)};
  std::set<const Producer*> known = {this};
  std::vector<PendingWait> waits;
  for (size_t index = 0; index < found.size(); ++index) {
    PendingWait& wait = waits.emplace_back();
    if (static_cast<WaitNode&>(*found[index]).drive_alone(wait)) return true;
    if (!wait.signal) continue;
    for (Ref<Producer>& other : wait.signal->producers(wait.value)) {
      if (known.insert(other.get()).second) found.push_back(std::move(other));
    }
  }
  // A queue that was found idle may have ended one of the waits just before.
  return std::ranges::any_of(
      waits, [](const PendingWait& wait) { return wait.signal && !wait.is_pending(); });
}

void WaitNode::set_published(PendingWait wait) noexcept {
  PendingWait shortcut;  // Like `wait`, it is released after the lock.
  const std::lock_guard lock(mutex_);
  std::swap(published_, wait);
  std::swap(shortcut_, shortcut);
}

// The furthest known wait that keeps `point` from starting, if there is one. A shortcut is valid
// only until its target starts, since the queues in between may then go on to other waits.
PendingWait WaitNode::furthest_wait_before(uint64_t point) noexcept {
  std::unique_lock lock(mutex_);
  if (!published_.signal || published_.point > point) return {};
  PendingWait direct = published_;
  PendingWait shortcut = shortcut_;
  lock.unlock();
  const Ref<WaitNode> target = shortcut.signal ? producer_of(*shortcut.signal) : Ref<WaitNode>();
  const bool valid =
      target && target->progress.started_point < shortcut.value && !shortcut.signal->failure();
  return std::move(valid ? shortcut : direct);
}

void WaitNode::note_shortcut(PendingWait further) noexcept {
  const std::lock_guard lock(mutex_);
  if (published_.point == further.point) std::swap(shortcut_, further);
}

// A published wait states the order of two points, so it stays true once it has been read. Each
// queue publishes its own before it follows the others', so the last queue to join a circle sees
// all of it. On the way, each queue gets a shortcut past the next, which halves the path for later
// searches. In a circle, the shortcuts end up leading from a queue to itself.
bool WaitNode::publish_wait(PendingWait wait) noexcept {
  set_published(wait);
  Ref<WaitNode> previous(this);
  while (Ref<WaitNode> other = producer_of(*wait.signal)) {
    PendingWait theirs = other->furthest_wait_before(wait.value);
    if (!theirs.signal) break;
    if (other.get() == this || other.get() == previous.get()) {
      withdraw_wait();
      return false;
    }
    previous->note_shortcut({wait.point, theirs.signal, theirs.value});
    previous = std::move(other);
    wait = std::move(theirs);
  }
  return true;
}

}  // namespace keel::runtime
