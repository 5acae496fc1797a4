#include "base/workers.h"

#include <gtest/gtest.h>

#include <functional>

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

}  // namespace
}  // namespace keel::base
