#include "base/fork_guard.h"

#include <gtest/gtest.h>
#include <pthread.h>
#include <unistd.h>

#include <atomic>
#include <mutex>
#include <thread>

#include "base/clock.h"
#include "base/loaded_library.h"
#include "tests/support/child.h"

// This takes the place of the C library's function.
const char* glibc_version = "2.36";
extern "C" const char* gnu_get_libc_version() { return glibc_version; }

namespace keel::base {
namespace {

// Whether `holds` is true in a new child.
bool in_child(auto holds) {
  return exit_code_of([&] { _exit(holds() ? 0 : 1); }) == 0;
}

// This handler is older than the guard's, so it runs while a fork keeps guards out.
std::atomic<void (*)()> during_fork{nullptr};
[[maybe_unused]] const int kRegistered = pthread_atfork(
    [] {
      if (void (*const call)() = during_fork.exchange(nullptr)) call();
    },
    nullptr, nullptr);

TEST(ForkGuard, GuardsGiveUpOnAForkThatWaitsForTheirThread) {
  static std::mutex mutex;
  {
    const ForkGuard first;
  }
  during_fork = [] { const std::lock_guard lock(mutex); };
  std::unique_lock lock(mutex);
  const std::jthread forker([] { EXPECT_TRUE(in_child([] { return true; })); });
  poll_until(kNever, [] { return !during_fork; });
  // If each of these waited in turn, the test would not end.
  for (int count = 0; count < 10'000; ++count) const ForkGuard guard;
  lock.unlock();
}

// If a fork waited for its own thread, or the reverse, the test would not end.
TEST(ForkGuard, ThreadMayForkUnderItsGuardOrTakeOneInItsFork) {
  for (int count = 0; count < 400; ++count) {
    {
      const ForkGuard guard;
      ASSERT_TRUE(in_child([] { return true; }));
    }
    during_fork = [] { const ForkGuard guard; };
    ASSERT_TRUE(in_child([] { return !during_fork; }));
  }
}

TEST(ForkGuard, ForkWaitsForAGuardThatNeedsMoreGuards) {
  static std::atomic<bool> fork_has_begun;
  std::atomic<bool> is_guarded = false;
  std::atomic<bool> is_done = false;
  fork_has_begun = false;
  const std::jthread starter([&] {
    const ForkGuard outer;
    is_guarded = true;
    is_guarded.notify_one();
    poll_until(kNever, [] { return fork_has_begun.load(); });
    sleep_for(20 * kMillisecond);
    const ForkGuard inner;
    std::thread([] { const ForkGuard on_another_thread; }).join();
    is_done = true;
  });
  is_guarded.wait(false);
  pthread_atfork([] { fork_has_begun = true; }, nullptr, nullptr);
  EXPECT_TRUE(in_child([&] { return is_done.load(); }));
}

TEST(ForkGuard, LoadingIsGuardedOnlyWhereAWaitingForkLetsItGoOn) {
  for (const char* version : {"2.9", "2.34", "2.35"}) {
    glibc_version = version;
    EXPECT_FALSE(guard_loading_from_forks()) << version;
  }
  for (const char* version : {"2.36", "2.41.9000", "2.100", "3.0"}) {
    glibc_version = version;
    EXPECT_TRUE(guard_loading_from_forks()) << version;
  }
}

TEST(ForkGuard, NoChildSeesHalfOfAGuardedChange) {
  std::atomic<bool> is_changing = false;
  const auto change = [&] {
    const ForkGuard no_fork;
    is_changing = true;
    std::this_thread::yield();
    is_changing = false;
  };
  change();
  const std::jthread changer([&](const std::stop_token& token) {
    while (!token.stop_requested()) change(), std::this_thread::yield();
  });
  for (int count = 0; count < 100; ++count) ASSERT_TRUE(in_child([&] { return !is_changing; }));
}

TEST(ForkGuard, ChildThatIsForkedWhileLibrariesAreListedCanListThem) {
  const auto list = [] {
    return LoadedLibrary::holding(reinterpret_cast<void*>(fork)).has_value();
  };
  list();
  const std::jthread lister([&](const std::stop_token& token) {
    while (!token.stop_requested()) list();
  });
  for (int count = 0; count < 100; ++count) ASSERT_TRUE(in_child(list));
}

}  // namespace
}  // namespace keel::base
