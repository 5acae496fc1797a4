// Lets an event loop wait for points. The caller arms each with a tag of its own, and the waiter's
// file descriptor is readable for as long as there are tags whose points are over.
#pragma once

#include <unordered_map>

#include "base/list.h"
#include "runtime/sync/signal.h"

namespace keel::runtime {

class Waiter final : public RefCounted, public Handle<Waiter, keel_waiter_t> {
 public:
  static constexpr const char* kNoun = "waiter";

  Waiter();

  void arm(Signal& signal, uint64_t value, uint64_t tag);
  void cancel(uint64_t tag);
  // Removes the oldest ready tags, and gives their count.
  uint32_t take(uint64_t* tags, uint32_t capacity);

  const int descriptor;

 private:
  struct Tag : base::Link<Tag> {
    uint64_t tag;
  };

  struct Entry final : Listener {
    Entry(Waiter& waiter, Signal& signal, uint64_t tag)
        : waiter(waiter), signal(&signal), tag{{}, tag} {}
    ~Entry() override;

    void notify() noexcept override;

    Waiter& waiter;
    Ref<Signal> signal;
    Tag tag;
  };

  ~Waiter() override;

  Mutex<kWaiterReadyLock> ready_mutex_;  // Guards `ready_`, and keeps the descriptor in step.
  base::List<Tag> ready_;
  Mutex<kWaiterTableLock> table_mutex_;  // Guards `entries_`.
  std::unordered_map<uint64_t, Entry> entries_;
};

}  // namespace keel::runtime
