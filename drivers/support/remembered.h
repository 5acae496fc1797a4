// What a queue keeps ready for the batches that it sends again and again, such as a vendor's graph.
//
// Preparing a batch costs several times as much as sending it, so that is only done once its key
// has come up a few times. Until then a batch costs one look-up. The runtime ends batches at the
// same places each time that a sequence repeats: see runtime/queue/batch_planner.h.
#pragma once

#include <algorithm>
#include <memory>
#include <unordered_map>

namespace keel::driver {

template <typename Prepared>
class Remembered {
 public:
  // In all the batches that are kept ready.
  static constexpr size_t kMostCommands = 4096;

  // Null if nothing is ready for this key.
  std::shared_ptr<Prepared> find(uint64_t key) {
    const auto found = ready_.find(key);
    if (found == ready_.end()) return nullptr;
    found->second.used_at = ++clock_;
    return found->second.prepared;
  }

  // Counts a batch of `commands` that `find` did not have. On the `needed`th time, if there is
  // room, it keeps and gives what `prepare()` gives. Otherwise it gives null.
  std::shared_ptr<Prepared> count(uint64_t key, size_t commands, uint32_t needed, auto prepare) {
    if (counts_.size() == kMostCounted) counts_.clear();
    Count& count = counts_.try_emplace(key, Count{++clock_}).first->second;
    if (++count.times < needed) return nullptr;
    const uint64_t first_seen_at = count.first_seen_at;
    counts_.erase(key);
    if (!make_room(commands, first_seen_at)) return nullptr;
    const auto& ready = ready_[key] = Ready{prepare(), commands, clock_};
    commands_ += commands;
    return ready.prepared;
  }

  void forget(uint64_t key) {
    if (const auto ready = ready_.extract(key)) commands_ -= ready.mapped().commands;
  }

 private:
  static constexpr size_t kMostCounted = 1024;

  struct Count {
    uint64_t first_seen_at;
    uint32_t times = 0;
  };

  struct Ready {
    std::shared_ptr<Prepared> prepared;
    size_t commands;
    uint64_t used_at;
  };

  // Only batches that have not been used since `time` give way. So a loop that is too long to be
  // kept whole keeps one part of itself, and does not prepare every batch only to drop it.
  bool make_room(size_t commands, uint64_t time) {
    while (commands_ + commands > kMostCommands) {
      const auto oldest = std::ranges::min_element(
          ready_, {}, [](const auto& entry) { return entry.second.used_at; });
      if (oldest == ready_.end() || oldest->second.used_at > time) return false;
      forget(oldest->first);
    }
    return true;
  }

  std::unordered_map<uint64_t, Count> counts_;
  std::unordered_map<uint64_t, Ready> ready_;
  size_t commands_ = 0;
  uint64_t clock_ = 0;  // Counts the calls.
};

}  // namespace keel::driver
