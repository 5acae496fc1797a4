// What Keel must know of its process's life: whether it has forked, and whether it is exiting.
//
// A forked child has none of its parent's threads or vendor state, and vendors tear themselves down
// in exit handlers. So state is kept for each process, in a PerProcess, and Keel's threads call
// vendors only under an ExitGuard.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>

namespace keel::base {

namespace lifetime {

inline std::atomic<uint32_t> forks{0};
inline std::atomic<bool> exiting{false};

// The monitor writes this all the time, so it shares no cache line with flags that each call reads.
struct alignas(64) PaddedCount : std::atomic<uint32_t> {};
inline PaddedCount exit_guards;

}  // namespace lifetime

// Starts to count forks. Later calls do nothing.
void watch_forks();

// The number of forks between the process that started to count them and this one.
inline uint32_t fork_generation() { return lifetime::forks.load(std::memory_order_relaxed); }

// Once this is true, Keel makes no more vendor calls, since the vendors' own exit handlers are
// about to run.
inline bool is_exiting() { return lifetime::exiting.load(); }

// Keel's exit handler waits until no ExitGuard exists. One of Keel's threads holds one while it
// calls a vendor, and may only do so if the guard is true.
class ExitGuard {
 public:
  ExitGuard() { lifetime::exit_guards.fetch_add(1); }
  ~ExitGuard() { lifetime::exit_guards.fetch_sub(1); }
  ExitGuard(const ExitGuard&) = delete;

  explicit operator bool() const { return !is_exiting(); }
};

// One T for each process, made at its first use, which may throw. It is never destroyed, so exit
// handlers can use it. A forked child gets a new one and leaves its parent's as it is: the threads
// that used it are gone, and may have held its locks.
template <typename T>
class PerProcess {
 public:
  static T& get() {
    if (T* existing = find()) [[likely]]
      return *existing;
    watch_forks();
    Entry* newest = newest_.load();
    if (newest && newest->generation == fork_generation()) return newest->value;
    std::unique_ptr<Entry> created(new Entry{fork_generation(), newest, {}});
    return (newest_.compare_exchange_strong(newest, created.get()) ? created.release() : newest)
        ->value;
  }

  // Null if this process has not used it.
  static T* find() {
    Entry* newest = newest_.load(std::memory_order_acquire);
    return newest && newest->generation == fork_generation() ? &newest->value : nullptr;
  }

  // Whether `matches` is true for the T of a process that this one was forked from.
  static bool any_inherited(auto matches) {
    for (const Entry* entry = newest_; entry; entry = entry->earlier) {
      if (entry->generation != fork_generation() && matches(entry->value)) return true;
    }
    return false;
  }

 private:
  struct Entry {
    const uint32_t generation;
    const Entry* const earlier;
    T value;
  };

  static inline std::atomic<Entry*> newest_{nullptr};
};

}  // namespace keel::base
