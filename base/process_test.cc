#include "base/process.h"

#include <gtest/gtest.h>
#include <malloc.h>

#include <cstdio>
#include <cstdlib>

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

TEST(Process, HandlersThatMoveInTurnTakeNoMoreMemory) {
  const auto move_both = [] {
    Process::get().precede_exit_handlers();
    Process::get().finish_at_exit([](bool) noexcept {});
  };
  move_both();
  const size_t before = mallinfo2().uordblks;
  for (int turn = 0; turn < 1000; ++turn) move_both();
  EXPECT_EQ(mallinfo2().uordblks, before);
}

}  // namespace
}  // namespace keel::base
