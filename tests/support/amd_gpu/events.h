// The kernel driver's events: how a GPU wakes a host thread. Thread-safe.
#pragma once

#include <array>
#include <condition_variable>
#include <cstdint>
#include <map>
#include <mutex>
#include <span>

#include "tests/support/amd_gpu/thunk_types.h"

namespace keel::amd_gpu {

class Events {
 public:
  // Null at the kernel driver's limit.
  HsaEvent* create(HSA_EVENTTYPE type, bool manual_reset, bool set);
  void destroy(HsaEvent* event);
  void set(uint32_t id);
  void set_memory_fault(uint32_t node, uint64_t address);
  // False on timeout. As with the event ages of current kernels, each thread sees each setting, so
  // one waiter cannot take a wake-up from another. All of ROCr's queues share one event.
  bool wait_any(std::span<HsaEvent* const> events, uint32_t milliseconds);

  // GPUs write to an event's mailbox before they interrupt. A kernel's interrupt does not tell the
  // event, so this sets each one whose mailbox is filled.
  void set_from_mailboxes();
  std::span<std::byte> mailboxes() { return std::as_writable_bytes(std::span(mailboxes_)); }
  bool is_mailbox(uint64_t address) const {
    return address - reinterpret_cast<uint64_t>(mailboxes_.data()) < sizeof mailboxes_;
  }

 private:
  struct Event {
    HsaEvent shared = {};
    bool manual_reset = false;
    uint64_t age = 0;                   // How often it has been set.
    std::map<int, uint64_t> seen_ages;  // By thread.
  };

  std::array<uint64_t, 4096> mailboxes_ = {};
  std::mutex mutex_;  // Guards the rest.
  std::condition_variable changed_;
  std::map<uint32_t, Event> events_;
  uint32_t last_id_ = 0;
};

}  // namespace keel::amd_gpu
