// Which of the host's memory the commands of some device can reach. Peers reach each other's pinned
// memory, so there is one list for all devices. The driver table keeps it.
#pragma once

#include <map>
#include <memory>
#include <mutex>

namespace keel::driver {

class HostMappings {
 public:
  static HostMappings& all() {
    static auto* const kAll = new HostMappings;
    return *kAll;
  }

  // Counts for as long as it exists.
  using Entry = std::shared_ptr<void>;

  // For memory that overlaps no other entry.
  Entry add(void* memory, uint64_t size) {
    const uintptr_t end = reinterpret_cast<uintptr_t>(memory) + size;
    Entry entry(memory, [this, end](void*) {
      const std::lock_guard lock(mutex_);
      starts_.erase(end);
    });
    const std::lock_guard lock(mutex_);
    starts_.emplace(end, end - size);
    return entry;
  }

  // For memory that may overlap other entries, or that the host may see at an unknown address.
  Entry add_unknown() const { return unknown_; }

  bool may_overlap(const void* memory, uint64_t size) {
    const auto start = reinterpret_cast<uintptr_t>(memory);
    const std::lock_guard lock(mutex_);
    const auto next = starts_.upper_bound(start);
    return unknown_.use_count() > 1 || (next != starts_.end() && next->second < start + size);
  }

 private:
  const Entry unknown_ = std::make_shared<char>();
  std::mutex mutex_;                       // Guards the map.
  std::map<uintptr_t, uintptr_t> starts_;  // By end.
};

}  // namespace keel::driver
