#include "base/fork_guard.h"

#include <gtest/gtest.h>
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <thread>

#include "base/clock.h"
#include "base/loaded_library.h"

namespace keel::base {
namespace {

// Whether `holds` is true in a new child.
bool in_child(auto holds) {
  const pid_t child = fork();
  if (child == 0) {
    alarm(30);
    _exit(holds() ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  return status == 0;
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
