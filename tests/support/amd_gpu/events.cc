#include "tests/support/amd_gpu/events.h"

#include <unistd.h>

#include <chrono>
#include <utility>

namespace keel::amd_gpu {

HsaEvent* Events::create(HSA_EVENTTYPE type, bool manual_reset, bool set) {
  const std::lock_guard lock(mutex_);
  if (events_.size() == mailboxes_.size()) return nullptr;
  Event& event = events_[++last_id_] = {.manual_reset = manual_reset, .age = set};
  event.shared.EventId = last_id_;
  event.shared.EventData.EventType = type;
  event.shared.EventData.HWData2 =
      reinterpret_cast<uint64_t>(&mailboxes_[last_id_ % mailboxes_.size()]);
  return &event.shared;
}

void Events::destroy(HsaEvent* event) {
  const std::lock_guard lock(mutex_);
  events_.erase(uint32_t{event->EventId});
}

void Events::set(uint32_t id) {
  {
    const std::lock_guard lock(mutex_);
    if (const auto event = events_.find(id); event != events_.end()) ++event->second.age;
  }
  changed_.notify_all();
}

void Events::set_from_mailboxes() {
  for (uint64_t& mailbox : mailboxes_) {
    if (mailbox != 0) set(std::exchange(mailbox, 0));
  }
}

void Events::set_memory_fault(uint32_t node, uint64_t address) {
  const std::lock_guard lock(mutex_);
  for (auto& [id, event] : events_) {
    if (event.shared.EventData.EventType != HSA_EVENTTYPE_MEMORY) continue;
    HsaMemoryAccessFault& fault = event.shared.EventData.EventData.MemoryAccessFault;
    fault.NodeId = node;
    fault.VirtualAddress = address & ~uint64_t{4095};  // Hardware reports the page.
    fault.Failure.NotPresent = 1;
    fault.Flags = HSA_EVENTID_MEMORY_FATAL_PROCESS;
    ++event.age;
  }
  changed_.notify_all();
}

bool Events::wait_any(std::span<HsaEvent* const> events, uint32_t milliseconds) {
  std::unique_lock lock(mutex_);
  return changed_.wait_for(lock, std::chrono::milliseconds(milliseconds), [&] {
    bool any = false;
    for (const HsaEvent* shared : events) {
      Event& event = events_.at(shared->EventId);
      uint64_t& seen = event.seen_ages[gettid()];
      any |= event.age != 0 && (event.manual_reset || event.age != seen);
      seen = event.age;
    }
    return any;
  });
}

}  // namespace keel::amd_gpu
