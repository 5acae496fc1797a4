#include "base/process.h"

#include <gtest/gtest.h>
#include <malloc.h>

#include <cstdio>
#include <cstdlib>

#include "tests/support/child.h"

namespace keel::base {
namespace {

void print_call(bool is_last_call) noexcept {
  std::fputs(is_last_call ? "last " : "early ", stderr);
}

void use_from_a_thread_that_exits() {
  Process::get().precede_exit_handlers();
  Process::get().finish_at_exit(print_call);
  std::atexit([] { std::fputs("older ", stderr); });
  Process::get().finish_at_exit(print_call);
  std::atexit([] { std::fputs("newer ", stderr); });
  std::exit(0);
}

TEST(ProcessDeathTest, FinisherRunsOnceBeforeOlderHandlersAndAgainWhenKeelStops) {
  EXPECT_EXIT(std::thread(use_from_a_thread_that_exits).join(), testing::ExitedWithCode(0),
              "^newer early older last $");
}

// With this many moves, ThreadSanitizer aborts if it does not see the jumps out of the handlers.
TEST(Process, HandlersThatMoveInTurnTakeNoMoreMemory) {
  const auto move_both = [] {
    Process::get().precede_exit_handlers();
    Process::get().finish_at_exit([](bool) noexcept {});
  };
  move_both();
  const size_t before = mallinfo2().uordblks;
  for (int turn = 0; turn < 40'000; ++turn) move_both();
  EXPECT_EQ(mallinfo2().uordblks, before);
}

// Whether each of many children ends by itself, while another thread repeats `work`.
bool children_end_beside(void (*work)()) {
  work();
  const std::jthread worker([&](const std::stop_token& token) {
    while (!token.stop_requested()) work();
  });
  for (int count = 0; count < 200; ++count) {
    if (exit_code_of([] { std::exit(0); }) != 0) return false;
  }
  return true;
}

TEST(Process, ChildThatIsForkedWhileAHandlerMovesCanExit) {
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
  GTEST_SKIP() << "a busy thread holds the sanitizer's own locks at a fork";
#endif
  EXPECT_TRUE(children_end_beside([] { Process::get().precede_exit_handlers(); }));
  EXPECT_TRUE(children_end_beside([] { Process::get().finish_at_exit([](bool) noexcept {}); }));
}

}  // namespace
}  // namespace keel::base
