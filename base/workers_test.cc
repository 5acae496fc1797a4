#include "base/workers.h"

#include <gtest/gtest.h>

#include <functional>
#include <semaphore>

#include "base/clock.h"

namespace keel::base {
namespace {

struct FunctionTask final : Task {
  explicit FunctionTask(std::function<void()> body) : body(std::move(body)) {}
  void run() noexcept override { body(); }

  std::function<void()> body;
};

// A destructor that runs short of memory flushes every reaper, its own included.
TEST(Reaper, FlushInsideATaskReturnsAndTheLaterTasksStillRunInOrder) {
  Workers workers;
  Reaper reaper(workers);
  std::string log;
  FunctionTask second([&] { log += 'b'; });
  FunctionTask first([&] {
    reaper.post(second);
    reaper.flush();
    log += 'a';
  });
  reaper.post(first);
  reaper.flush();
  EXPECT_EQ(log, "ab");
  poll_until(kNever, [&] { return workers.join_if_idle(); });
}

TEST(Reaper, CatchingUpGivesUpOnAStepOnlyUntilTheNextBegins) {
  Workers workers;
  Reaper reaper(workers);
  std::binary_semaphore gate(0);
  std::binary_semaphore next_step(0);
  std::atomic<bool> has_run = false;
  FunctionTask task([&] {
    gate.acquire();
    reaper.end_step();
    next_step.release();
    sleep_for(20 * kMillisecond);
    has_run = true;
  });
  reaper.post(task);
  reaper.catch_up(now() + kMillisecond);
  reaper.catch_up(kNever);
  gate.release();
  next_step.acquire();
  reaper.catch_up(kNever);
  EXPECT_TRUE(has_run);
  poll_until(kNever, [&] { return workers.join_if_idle(); });
}

}  // namespace
}  // namespace keel::base
