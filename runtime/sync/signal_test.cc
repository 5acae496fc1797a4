// Signals and waits, with a clock and a producer that the test controls.
#include "runtime/sync/signal.h"

#include <gmock/gmock.h>

#include <functional>

#include "runtime/sync/wait.h"

namespace keel::runtime {
namespace {

using testing::ElementsAre;
using State = Signal::State;

// Time passes only while the waiting thread spins or sleeps, and runs the actions that fall due.
class TestClock final : public base::Clock {
 public:
  void at(Time when, std::function<void()> action) { actions_.emplace(when, std::move(action)); }

  Time now() override { return time; }

  void spin_pause(Time) override {
    time += kMicrosecond;
    spun += kMicrosecond;
    while (run_next_action(time)) {
    }
  }

  void sleep(base::Event& event, uint32_t epoch, Time deadline) override {
    ++sleeps;
    while (event.epoch() == epoch) {
      if (run_next_action(deadline)) continue;
      if (deadline == kNever) throw std::logic_error("the wait would never end");
      time = deadline;
      return;
    }
  }

  Time time = 0;
  Time spun = 0;
  int sleeps = 0;

 private:
  bool run_next_action(Time until) {
    if (actions_.empty() || actions_.begin()->first > until) return false;
    const auto next = actions_.extract(actions_.begin());
    time = std::max(time, next.key());
    next.mapped()();
    return true;
  }

  std::multimap<Time, std::function<void()>> actions_;
};

struct TestProducer final : Producer {
  ~TestProducer() override { timeline->detach_producer(); }

  void wake() noexcept override { ++wakes; }
  void try_poll() noexcept override {}
  Time drive() noexcept override {
    if (++drives == finishes_at_drive) timeline->raise(1);
    return spin_time;
  }
  void block_if_quicker(uint64_t) noexcept override {}
  std::string describe() const override { return "the producer"; }
  std::string describe_stall(int) override { return ", and it is busy"; }

  const Ref<Signal> timeline = make_ref<Signal>(0, this);
  Time spin_time = 2 * kMillisecond;
  int finishes_at_drive = 0;
  int drives = 0;
  int wakes = 0;
};

struct Recorder final : Listener {
  Recorder(std::string& log, char name) : log(log), name(name) {}
  void notify() noexcept override { log += name; }

  std::string& log;
  char name;
};

class SignalTest : public testing::Test {
 protected:
  keel_status_t wait(std::vector<WaitPoint> points, Time deadline = kNever,
                     WaitMode mode = WaitMode::kAll) {
    try {
      wait_for(points, mode, deadline, &index, clock);
      return KEEL_OK;
    } catch (const Failure& failure) {
      return failure.status();
    }
  }

  TestClock clock;
  uint32_t index = UINT32_MAX;
  Ref<TestProducer> producer = make_ref<TestProducer>();
  const Ref<Signal> timeline = producer->timeline;
  const Ref<Signal> first = make_ref<Signal>(0);
  const Ref<Signal> second = make_ref<Signal>(0);
};

TEST_F(SignalTest, OnlyRisesAndKeepsThePointsThatItReachedBeforeItFailed) {
  EXPECT_EQ(first->raise(5), 0);
  EXPECT_EQ(first->raise(3), 5);
  first->fail({KEEL_ERROR_IO, "first"});
  first->fail({KEEL_ERROR_ABORTED, "second"});
  first->raise(9);
  EXPECT_EQ(first->state(5), State::kReached);
  EXPECT_EQ(first->state(6), State::kFailed);
  EXPECT_STREQ(first->failure()->what(), "first");
}

TEST_F(SignalTest, TellsEachListenerOnceByValueAndThenByAge) {
  std::string log;
  Recorder a(log, 'a'), b(log, 'b'), c(log, 'c'), d(log, 'd'), e(log, 'e');
  for (auto [listener, value] : {std::pair(&a, 2), {&b, 1}, {&c, 2}, {&d, 7}, {&e, 1}})
    EXPECT_TRUE(first->subscribe(*listener, value));
  first->unsubscribe(e);
  first->raise(2);
  EXPECT_EQ(log, "bac");
  EXPECT_FALSE(first->subscribe(e, 2));
  first->fail({KEEL_ERROR_IO, ""});
  EXPECT_EQ(log, "bacd");
  EXPECT_FALSE(first->has_listeners());
}

TEST_F(SignalTest, IsCancelledWhenItsLastRaiserGoes) {
  first->retain();  // For the handle that it starts with.
  first->add_raiser();
  first->remove_handle();
  EXPECT_FALSE(first->host_may_raise());
  EXPECT_EQ(first->state(1), State::kPending);
  first->remove_raiser();
  EXPECT_EQ(first->failure()->status(), KEEL_ERROR_CANCELLED);
}

TEST_F(SignalTest, FindsTheProducerWithTheLowestRaiseThatIsEnough) {
  const auto later = make_ref<TestProducer>();
  first->expect_raise_by(*timeline, 3);
  first->expect_raise_by(*later->timeline, 8);
  EXPECT_EQ(first->producer(2).get(), producer.get());
  EXPECT_EQ(first->producer(4).get(), later.get());
  EXPECT_FALSE(first->producer(9));
  EXPECT_EQ(first->producers(3).size(), 2);
  EXPECT_EQ(describe_point(*timeline, 4),
            "4 on the timeline of the producer, which is at 0, and it is busy");
}

TEST_F(SignalTest, WaitDrivesTheProducerAndDoesNotSleepForShortWork) {
  producer->finishes_at_drive = 500;
  EXPECT_EQ(wait({{*timeline, 1}}), KEEL_OK);
  EXPECT_EQ(clock.sleeps, 0);
  EXPECT_EQ(producer->wakes, 0);
}

TEST_F(SignalTest, WaitSleepsAfterTheProducersSpinTimeAndAsksForPolls) {
  clock.at(kSecond, [&] { timeline->raise(1); });
  EXPECT_EQ(wait({{*timeline, 1}}), KEEL_OK);
  EXPECT_NEAR(clock.spun, 2 * kMillisecond, 2 * kMicrosecond);
  EXPECT_EQ(clock.time, kSecond);
  EXPECT_EQ(producer->wakes, 1);
}

TEST_F(SignalTest, WaitHardlySpinsForAPointThatNoDeviceWorksTowards) {
  producer->spin_time = 0;
  EXPECT_EQ(wait({{*timeline, 1}, {*first, 1}}, kSecond), KEEL_ERROR_TIMEOUT);
  EXPECT_LT(clock.spun, 25 * kMicrosecond);
  EXPECT_EQ(clock.time, kSecond);
  EXPECT_FALSE(timeline->has_listeners() || first->has_listeners());
}

TEST_F(SignalTest, TimeoutEndsTheSpinToo) {
  EXPECT_EQ(wait({{*timeline, 1}}, 100 * kMicrosecond), KEEL_ERROR_TIMEOUT);
  EXPECT_EQ(clock.time, 100 * kMicrosecond);
  EXPECT_EQ(clock.sleeps, 0);
}

TEST_F(SignalTest, LongWaitWakesOnePointEarlyAndSpinsForTheLast) {
  std::vector<bool> was_asleep;
  for (const auto& [time, value] : {std::pair(kSecond, 9), {kSecond + kMillisecond, 10}}) {
    clock.at(time, [&, value] {
      was_asleep.push_back(timeline->has_listeners());
      timeline->raise(value);
    });
  }
  EXPECT_EQ(wait({{*timeline, 10}}), KEEL_OK);
  EXPECT_THAT(was_asleep, ElementsAre(true, false));
}

TEST_F(SignalTest, WaitForAllIsWokenOnlyByTheLastPoint) {
  clock.at(kSecond, [&] { first->raise(1); });
  clock.at(2 * kSecond, [&] { second->raise(1); });
  EXPECT_EQ(wait({{*first, 1}, {*second, 1}}), KEEL_OK);
  EXPECT_EQ(clock.time, 2 * kSecond);
  EXPECT_EQ(clock.sleeps, 1);
}

TEST_F(SignalTest, WaitForAllEndsAtTheFirstFailureAndForAnyAtTheFirstPoint) {
  clock.at(kSecond, [&] { second->raise(1); });
  EXPECT_EQ(wait({{*first, 1}, {*second, 1}}, kNever, WaitMode::kAny), KEEL_OK);
  EXPECT_EQ(index, 1);
  clock.at(2 * kSecond, [&] { second->fail({KEEL_ERROR_IO, ""}); });
  EXPECT_EQ(wait({{*first, 1}, {*second, 2}}), KEEL_ERROR_IO);
  EXPECT_EQ(clock.time, 2 * kSecond);
}

TEST_F(SignalTest, SleepingWaitDoesNotKeepAReleasedProducerAlive) {
  clock.at(kSecond, [&] { producer = {}; });
  EXPECT_EQ(wait({{*timeline, 1}}), KEEL_ERROR_CANCELLED);
}

TEST_F(SignalTest, JobIsRefusedAnEndlessWaitForItsOwnPoint) {
  const RunningJob job(*timeline, 3);
  EXPECT_EQ(wait({{*timeline, 3}}), KEEL_ERROR_INVALID_ARGUMENT);
  EXPECT_EQ(wait({{*timeline, 3}}, kMillisecond), KEEL_ERROR_TIMEOUT);
}

}  // namespace
}  // namespace keel::runtime
