// Order, waits, host functions, limits and failure.
#include <poll.h>

#include <array>
#include <atomic>
#include <chrono>
#include <latch>
#include <memory>
#include <thread>

#include "tests/conformance/suite.h"

namespace keel::conformance {
namespace {

bool is_pending(const Signal& signal, uint64_t value) {
  return keel_signal_wait(signal.get(), value, 20 * kMillisecond) == KEEL_ERROR_TIMEOUT;
}

TEST_P(Conformance, PointsCountUpAndEmptyOperationsKeepTheirPlace) {
  const Buffer buffer = device.allocate(64);
  const Signal gate = Signal::create();
  EXPECT_EQ(queue.wait(gate, 1), 1);
  EXPECT_EQ(queue.launch(kernel("stir"), 0, 64, {buffer, 1u, 16u}), 2);
  EXPECT_EQ(queue.copy(buffer, buffer, 0), 3);
  EXPECT_EQ(queue.fill(buffer.view(64, 0), 1u), 4);
  EXPECT_EQ(queue.replay(device.create_graph()), 5);
  EXPECT_TRUE(is_pending(queue.timeline(), 2));
  gate.raise(1);
  queue.finish();
  EXPECT_EQ(queue.timeline().value(), 5);
  EXPECT_EQ(queue.statistics().commands, 0);
}

TEST_P(Conformance, WorkFinishesWithNoFurtherCall) {
  const Buffer words = upload(Words(1));
  const Buffer seen = upload(Words(1), KEEL_MEMORY_PINNED);
  const Kernel stirrer = kernel("stir");
  uint32_t expected = 0;
  for (const int launches : {1, 2, 7, 300}) {
    for (int index = 0; index < launches; ++index, expected = expected * 3 + 1)
      stir(queue, stirrer, words, 1);
    queue.copy(words, seen, 4);
    const volatile uint32_t* word = seen.host<uint32_t>().data();
    EXPECT_TRUE(eventually([&] { return *word == expected; })) << launches;
  }
}

TEST_P(Conformance, ReleasedQueueFinishesItsWork) {
  const Buffer buffer = poisoned(100);
  const Signal gate = Signal::create();
  Signal timeline;
  {
    const Queue other = device.create_queue();
    other.wait(gate, 1);
    other.fill(buffer, 5u);
    timeline = other.timeline();
  }
  gate.raise(1);
  timeline.wait(2, kPatience);
  EXPECT_TRUE(holds(buffer, Words(100, 5)));
  EXPECT_REFUSED(timeline.wait(3, kPatience), CANCELLED, "released");
}

TEST_P(Conformance, QueuesWaitForEachOtherWhicheverIsEnqueuedFirst) {
  const Kernel stirrer = kernel("stir");
  for (const bool waiter_first : {false, true}) {
    Words words = random_words(20'000);
    const Buffer buffer = upload(words);
    const std::array queues = {device.create_queue(), device.create_queue()};
    constexpr uint32_t kTurns = 40;
    const auto take_turn = [&](uint32_t turn) {
      queues[turn % 2].wait(queues[1 - turn % 2].timeline(), (turn + 1) / 2 * 2);
      stir(queues[turn % 2], stirrer, buffer, turn);
    };
    for (uint32_t step = 0; step < kTurns; ++step)
      take_turn(waiter_first ? step * 2 % kTurns + (step < kTurns / 2) : step);
    queues[1].finish(kPatience);
    for (uint32_t turn = 0; turn < kTurns; ++turn) words = stirred(words, {turn});
    EXPECT_TRUE(holds(buffer, words));
  }
}

TEST_P(Conformance, QueueThatWaitsForADownloadSeesItsBytes) {
  const Queue other = device.create_queue();
  const Buffer source = poisoned(1);
  const Buffer target = poisoned(1);
  const Buffer pinned = poisoned(1, KEEL_MEMORY_PINNED);
  for (uint32_t round = 0; round < 50; ++round) {
    queue.fill(source, round);
    other.wait(queue.timeline(), queue.copy(source, pinned.host<uint32_t>().data(), 4));
    other.copy(pinned, target, 4);
    ASSERT_EQ(other.read<uint32_t>(target), Words{round});
  }
}

TEST_P(Conformance, ThousandQueuesWaitWithoutDeadlock) {
  constexpr uint32_t kQueues = 1000;
  Words words = random_words(8);
  const Buffer buffer = upload(words);
  const Kernel stirrer = kernel("stir");
  const Signal baton = Signal::create();
  for (uint32_t place = kQueues; place > 0; --place) {
    const Queue runner = device.create_queue();
    runner.wait(baton, place);
    stir(runner, stirrer, buffer, place);
    runner.signal(baton, place + 1);
  }
  baton.raise(1);
  baton.wait(kQueues + 1, kPatience);
  for (uint32_t place = 1; place <= kQueues; ++place) words = stirred(words, {place});
  EXPECT_TRUE(holds(buffer, words));
}

TEST_P(Conformance, ThreadsShareAQueueAndAKernel) {
  const Kernel stirrer = kernel("stir");
  const Words words = random_words(64);
  std::vector<Buffer> buffers(4);
  for (Buffer& buffer : buffers) buffer = upload(words);
  Words expected = words;
  for (uint32_t value = 0; value < 300; ++value) expected = stirred(expected, {value});
  {
    std::vector<std::jthread> threads;
    threads.reserve(buffers.size());
    for (const Buffer& buffer : buffers) {
      threads.emplace_back([&, own = threads.size() % 2 ? queue : device.create_queue()] {
        for (uint32_t value = 0; value < 300; ++value) stir(own, stirrer, buffer, value);
        own.finish();
      });
    }
  }
  for (const Buffer& buffer : buffers) EXPECT_TRUE(holds(buffer, expected));
}

TEST_P(Conformance, WaiterBringsAQueuesPointIntoAnEventLoop) {
  const Waiter waiter = Waiter::create();
  const Buffer buffer = device.allocate(1 << 20);
  waiter.arm(queue.timeline(), 2, 77);
  queue.fill(buffer, 1u);
  queue.fill(buffer, 2u);
  pollfd ready{waiter.descriptor(), POLLIN};
  ASSERT_EQ(poll(&ready, 1, kPatience / kMillisecond), 1);
  std::array<uint64_t, 4> tags{};
  EXPECT_EQ(waiter.take(tags).size(), 1);
  EXPECT_EQ(tags[0], 77);
  EXPECT_EQ(queue.timeline().value(), 2);
}

TEST(Waiter, WakesAPollForTheOneOfAThousandThatAnotherThreadRaises) {
  const Waiter waiter = Waiter::create();
  std::vector<Signal> signals(1000);
  for (uint64_t tag = 0; tag < signals.size(); ++tag)
    waiter.arm(signals[tag] = Signal::create(), 1, tag);
  pollfd ready{waiter.descriptor(), POLLIN};
  EXPECT_EQ(poll(&ready, 1, 0), 0);
  const std::jthread raiser([&] { signals[617].raise(1); });
  ASSERT_EQ(poll(&ready, 1, kPatience / kMillisecond), 1);
  std::array<uint64_t, 4> tags{};
  EXPECT_EQ(waiter.take(tags).size(), 1);
  EXPECT_EQ(tags[0], 617);
  EXPECT_EQ(poll(&ready, 1, 0), 0);
}

TEST_P(Conformance, ThreadsParkedInWaitsHoldUpNoOther) {
  const Buffer buffer = poisoned(1);
  const Queue held = device.create_queue();
  const Signal gate = Signal::create();
  held.wait(gate, 1);
  held.fill(buffer, 2u);
  Words seen;
  {
    const std::jthread waiting([&] { held.timeline().wait(2, kPatience); });
    const std::jthread reading([&] { seen = held.read<uint32_t>(buffer); });
    EXPECT_TRUE(eventually([&] { return held.statistics().last_point == 3; }));
    expect_usable();
    held.fill(device.allocate(64), 0u);
    EXPECT_EQ(held.timeline().value(), 0);
    gate.raise(1);
  }
  EXPECT_EQ(seen, Words{2});
  held.finish();
}

TEST_P(Conformance, CleanUpsRunUnderNoLock) {
  const Signal done = Signal::create();
  const Buffer buffer = poisoned(1);
  std::function<void()> enqueue = [=, own = queue] {
    own.fill(buffer, 3u);
    own.signal(done, 1);
  };
  const keel_cleanup_t run = [](void* function) {
    const auto own_copy = *static_cast<std::function<void()>*>(function);
    own_copy();
  };
  check(keel_queue_call(
      queue.get(), [](void*) -> keel_status_t { return KEEL_OK; }, run, &enqueue, nullptr));
  done.wait(1, kPatience);
  EXPECT_TRUE(holds(buffer, {3}));
}

TEST_P(Conformance, HostFunctionsRunInOrderAndMayEnqueue) {
  const Buffer pinned = upload(Words{1}, KEEL_MEMORY_PINNED);
  const Buffer buffer = upload(Words{2});
  std::thread::id thread;
  std::atomic<uint64_t> enqueued = 0;
  const Signal gate = Signal::create();
  queue.wait(gate, 1);
  queue.copy(buffer, pinned, 4);
  queue.call([&, stirrer = kernel("stir")] {
    thread = std::this_thread::get_id();
    pinned.host<uint32_t>()[0] += 10;
    enqueued = stir(queue, stirrer, buffer, 1);
  });
  const uint64_t point = queue.copy(pinned, buffer, 4);
  gate.raise(1);
  queue.timeline().wait(point);
  EXPECT_EQ(enqueued, point + 1);
  EXPECT_TRUE(holds(buffer, {37}));
  EXPECT_NE(thread, std::this_thread::get_id());
}

TEST_P(Conformance, ParkedHostFunctionsHoldUpNoOtherQueue) {
  std::latch parked(8);
  std::latch leave(1);
  std::vector<Queue> queues(8);
  for (Queue& other : queues) {
    (other = device.create_queue()).call([&] {
      parked.count_down();
      leave.wait();
    });
  }
  parked.wait();
  expect_usable();
  leave.count_down();
  for (const Queue& other : queues) other.finish();
}

TEST_P(Conformance, FailureSkipsLaterWorkAndSpreads) {
  const Buffer buffer = poisoned(1);
  const Signal gate = Signal::create();
  const Signal promised = Signal::create();
  const Queue first = device.create_queue();
  const Queue second = device.create_queue();
  const auto held = std::make_shared<int>();
  bool called = false;
  const uint64_t good = first.fill(buffer, 1u);
  first.wait(gate, 1);
  first.fill(buffer, 2u);
  first.call([held, &called] { called = true; });
  const uint64_t last = first.signal(promised, 1);
  second.wait(first.timeline(), last);
  second.fill(buffer, 3u);
  gate.fail(KEEL_ERROR_ABORTED, "out of coffee");

  EXPECT_REFUSED(second.finish(kPatience), ABORTED, "out of coffee");
  EXPECT_REFUSED(promised.wait(1, kPatience), ABORTED, "out of coffee");
  EXPECT_REFUSED(first.timeline().wait(good + 1), ABORTED, "out of coffee");
  EXPECT_EQ(keel_signal_wait(first.timeline().get(), good, 0), KEEL_OK);
  EXPECT_REFUSED(first.fill(buffer, 4u), ABORTED, "out of coffee");
  const Signal late = Signal::create();
  EXPECT_REFUSED(first.signal(late, 1), ABORTED, "out of coffee");
  EXPECT_REFUSED(late.wait(1, 0), ABORTED, "out of coffee");
  EXPECT_TRUE(eventually([&] { return held.use_count() == 1; }));
  EXPECT_FALSE(called);
  EXPECT_TRUE(holds(buffer, {1}));
  expect_usable();
}

TEST_P(Conformance, HostFunctionCanFailItsQueue) {
  const Queue other = device.create_queue();
  other.call([] { throw std::logic_error("no"); });
  EXPECT_REFUSED(other.finish(kPatience), ABORTED, "host function");
  expect_usable();
}

TEST_P(Conformance, HeldWorkIsCancelledOnRequestOrWhenNothingCanReleaseIt) {
  const Buffer buffer = poisoned(1);
  for (const bool on_request : {true, false}) {
    Signal gate = Signal::create();
    const Queue other = device.create_queue();
    other.wait(gate, 1);
    other.fill(buffer, 1u);
    on_request ? other.cancel() : void(gate = {});
    EXPECT_REFUSED(other.finish(kPatience), CANCELLED,
                   on_request ? "cancelled" : "nothing can raise it");
  }
  EXPECT_TRUE(holds(buffer, {kPoison}));
}

TEST_P(Conformance, FullQueueWaitsOnlyForWorkThatFinishesByItself) {
  const Kernel stirrer = kernel("stir");
  Words words = random_words(1000);
  const Buffer buffer = upload(words);
  const Queue small = device.create_queue(0, 0, 4);
  for (uint32_t value = 0; value < 100; ++value) {
    stir(small, stirrer, buffer, value);
    words = stirred(words, {value});
    ASSERT_LE(small.statistics().pending, 4);
  }
  small.finish();
  const Signal gate = Signal::create();
  for (int index = 0; index < 4; ++index) small.wait(gate, 1);
  EXPECT_REFUSED(stir(small, stirrer, buffer, 1), QUEUE_FULL, "nothing is working to raise");
  EXPECT_EQ(small.statistics().last_point, 104);
  gate.raise(1);
  small.finish();
  EXPECT_TRUE(holds(buffer, words));

  std::latch leave(1);
  const Queue impatient = device.create_queue(KEEL_QUEUE_NONBLOCKING, 0, 1);
  impatient.call([&] { leave.wait(); });
  EXPECT_REFUSED(impatient.fill(buffer, 0u), QUEUE_FULL, "max_pending");
  leave.count_down();
  impatient.finish();
}

TEST_P(Conformance, WaitForRoomEndsAtItsTimeout) {
  std::latch leave(1);
  const Queue small = device.create_queue(0, 0, 1);
  small.wait_for_room(0);
  small.call([&] { leave.wait(); });
  EXPECT_REFUSED(small.wait_for_room(20'000'000), TIMEOUT, "waiting for room");
  leave.count_down();
  small.wait_for_room(KEEL_FOREVER);
  EXPECT_EQ(small.statistics().pending, 0);
}

TEST_P(Conformance, HighPriorityIsHonouredOrRefused) {
  if (!device.has("queue_priority")) {
    EXPECT_REFUSED(device.create_queue(0, 1), UNSUPPORTED, "queue_priority");
    return;
  }
  const Buffer buffer = poisoned(10);
  const Queue urgent = device.create_queue(0, 1);
  queue.wait(urgent.timeline(), urgent.fill(buffer, 1u));
  EXPECT_TRUE(holds(buffer, Words(10, 1)));
}

TEST_P(Conformance, TimestampsLieBetweenTheHostsClocks) {
  REQUIRE("timestamps");
  const Buffer buffer = poisoned(50'000);
  const Kernel stirrer = kernel("stir");
  const Signal gate = Signal::create();
  std::array<uint64_t, 3> times{};
  const auto start = std::chrono::steady_clock::now();
  queue.timestamp(&times[0]);
  stir(queue, stirrer, buffer, 1);
  const uint64_t second = queue.timestamp(&times[1]);
  queue.wait(gate, 1);
  queue.timestamp(&times[2]);
  queue.timeline().wait(second);
  std::this_thread::sleep_for(std::chrono::milliseconds(30));
  gate.raise(1);
  queue.finish();
  const uint64_t elapsed =
      std::chrono::nanoseconds(std::chrono::steady_clock::now() - start).count();
  EXPECT_LT(times[0], times[1]);
  EXPECT_GE(times[2] - times[1], 29 * kMillisecond);
  EXPECT_LE(times[2] - times[0], elapsed + elapsed / 100);
}

TEST_P(Conformance, NativeBracketHoldsLaterWork) {
  REQUIRE("native_streams");
  const Buffer buffer = poisoned(10);
  const Signal gate = Signal::create();
  keel_native_t stream{sizeof(stream)};
  EXPECT_REFUSED(keel_queue_end_native(queue.get(), nullptr), INVALID_ARGUMENT, "not lent");
  queue.wait(gate, 1);
  EXPECT_REFUSED(keel_queue_begin_native(queue.get(), kMillisecond, &stream), TIMEOUT,
                 "earlier work");
  gate.raise(1);
  const uint64_t before = queue.fill(buffer, 1u);
  check(keel_queue_begin_native(queue.get(), kPatience, &stream));
  EXPECT_NE(stream.handles[0], 0);
  const uint64_t after = queue.fill(buffer, 2u);
  queue.timeline().wait(before, kPatience);
  EXPECT_TRUE(is_pending(queue.timeline(), before + 1));
  EXPECT_EQ(result_of<uint64_t>(keel_queue_end_native, queue.get()), after - 1);
  EXPECT_TRUE(holds(buffer, Words(10, 2)));
}

// Each device stirs its own copy and passes it on. The last step is enqueued first.
TEST(AllDevices, ChainIsOrderedBySignalsAloneWhenEnqueuedInReverse) {
  const std::vector<Device> devices = instance().devices();
  constexpr size_t kCount = 100'000;
  const size_t steps = 2 * devices.size();
  Words expected(kCount);
  std::ranges::generate(expected, std::mt19937(2));
  Words start(kCount, kPoison);
  Words result(kCount, kPoison);
  std::vector<Buffer> buffers;
  std::vector<Signal> signals = {Signal::create()};
  for (size_t step = 0; step < steps; ++step) {
    buffers.push_back(devices[step % devices.size()].allocate(4 * kCount));
    signals.push_back(Signal::create());
  }
  for (size_t step = steps; step-- > 0;) {
    const Device& device = devices[step % devices.size()];
    const Queue queue = device.create_queue();
    queue.wait(signals[step], 1);
    step == 0 ? queue.copy(start.data(), buffers[0], 4 * kCount)
              : queue.copy(buffers[step - 1], buffers[step], 4 * kCount);
    stir(queue, load_kernel(device, "stir"), buffers[step], step);
    if (step == steps - 1) queue.copy(buffers[step], result.data(), 4 * kCount);
    queue.signal(signals[step + 1], 1);
  }
  EXPECT_TRUE(is_pending(signals[1], 1));
  std::ranges::copy(expected, start.begin());
  signals[0].raise(1);
  signals[steps].wait(1, kPatience);
  for (uint32_t step = 0; step < steps; ++step) expected = stirred(expected, {step});
  EXPECT_TRUE(same(result, expected));
  EXPECT_EQ(take_validation_messages(), "");
}

}  // namespace
}  // namespace keel::conformance
