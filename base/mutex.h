// Mutexes that know their place in the order of locks.
//
// Each has a rank, and a thread may only lock one whose level is higher than the levels of all that
// it holds. That rules out deadlocks between them. The tests set KEEL_CHECK_LOCKS=1, which makes a
// violation abort the process even on a run whose timing would not have deadlocked.
#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <mutex>

namespace keel::base {

struct LockRank {
  uint8_t level;  // Below kLockLevels. No two ranks have the same.
  const char* name;
};

constexpr uint8_t kLockLevels = 64;

// The runtime's locks have levels below 50, so these can be taken under them. Only its debug and
// trace locks come later. kReapingLock is low because the reaper holds it while it runs the
// runtime's destructors.
inline constexpr LockRank kReapingLock{10, "reaper's running tasks"};
inline constexpr LockRank kExitHandlerLock{50, "exit handler"};
inline constexpr LockRank kSignalHandlersLock{51, "POSIX signal handlers"};
inline constexpr LockRank kReaperLock{52, "reaper"};
inline constexpr LockRank kTaskGroupLock{53, "task group"};
inline constexpr LockRank kJoinLock{54, "workers' join"};
inline constexpr LockRank kWorkersLock{55, "workers"};

namespace lock_order {

inline std::atomic<bool> checked{false};

// These three keep the calling thread's list of held locks.
void check_and_add(const LockRank& rank) noexcept;
void add(const LockRank& rank) noexcept;
void remove(const LockRank& rank) noexcept;

}  // namespace lock_order

// For locks that are held for microseconds, and that some threads poll under. `lock` spins and then
// sleeps in short steps, so that unlocking is a plain store. `try_lock` fails while a thread is in
// `lock`, so that pollers cannot starve it.
class SpinLock {
 public:
  void lock() {
    if (locked_.exchange(true, std::memory_order_acquire)) [[unlikely]]
      lock_contended();
  }
  bool try_lock() { return waiting_.load(std::memory_order_relaxed) == 0 && take_if_free(); }
  void unlock() { locked_.store(false, std::memory_order_release); }

 private:
  bool take_if_free() {
    return !locked_.load(std::memory_order_relaxed) &&
           !locked_.exchange(true, std::memory_order_acquire);
  }
  void lock_contended();

  std::atomic<bool> locked_{false};
  std::atomic<uint32_t> waiting_{0};
};

template <const LockRank& kRank, typename Plain = std::mutex>
class Mutex {
 public:
  void lock() {
    if (is_checked()) [[unlikely]]
      lock_order::check_and_add(kRank);
    plain_.lock();
  }

  // It never waits, so any order is safe.
  bool try_lock() {
    if (!plain_.try_lock()) return false;
    if (is_checked()) [[unlikely]]
      lock_order::add(kRank);
    return true;
  }

  void unlock() {
    plain_.unlock();
    if (is_checked()) [[unlikely]]
      lock_order::remove(kRank);
  }

  // These two are as those of the condition variable. The caller holds the mutex.
  void wait(std::condition_variable& changed, auto done) {
    std::unique_lock held(plain_, std::adopt_lock);
    changed.wait(held, done);
    held.release();
  }

  bool wait_for(std::condition_variable& changed, auto timeout, auto done) {
    std::unique_lock held(plain_, std::adopt_lock);
    const bool is_done = changed.wait_for(held, timeout, done);
    held.release();
    return is_done;
  }

 private:
  static bool is_checked() { return lock_order::checked.load(std::memory_order_relaxed); }

  Plain plain_;
};

}  // namespace keel::base
