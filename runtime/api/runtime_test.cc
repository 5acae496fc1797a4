// Signals and scheduling, with the fake driver deciding when work finishes.
#include <dlfcn.h>
#include <gtest/gtest.h>
#include <poll.h>

#include <array>
#include <chrono>
#include <csignal>
#include <cstring>
#include <latch>
#include <string>
#include <thread>

#include "keel/keel.hpp"
#include "tests/support/failing_allocator.h"
#include "tests/support/fake/fake.h"

namespace keel::runtime {
namespace {

constexpr const char* kFake = "tests/support/fake/libkeel_fake.so";
constexpr uint64_t kBrief = 10'000'000;

bool is_readable(const Waiter& waiter, int milliseconds = 0) {
  pollfd descriptor{waiter.descriptor(), POLLIN};
  return poll(&descriptor, 1, milliseconds) == 1;
}

double thread_seconds() {
  timespec time{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return time.tv_sec + time.tv_nsec / 1e9;
}

TEST(Signal, OnlyRisesAndFailureIsSticky) {
  const Signal signal = Signal::create(5);
  EXPECT_EQ(keel_signal_raise(signal.get(), 4), KEEL_ERROR_INVALID_ARGUMENT);
  signal.raise(7);
  EXPECT_EQ(keel_signal_wait(signal.get(), 8, kBrief), KEEL_ERROR_TIMEOUT);
  for (const keel_status_t passing : {KEEL_OK, KEEL_ERROR_TIMEOUT, KEEL_ERROR_QUEUE_FULL})
    EXPECT_EQ(keel_signal_fail(signal.get(), passing, nullptr), KEEL_ERROR_INVALID_ARGUMENT);
  signal.fail(KEEL_ERROR_IO, "first");
  signal.fail(KEEL_ERROR_ABORTED, "second");
  EXPECT_EQ(keel_signal_raise(signal.get(), 9), KEEL_ERROR_IO);
  EXPECT_EQ(keel_signal_wait(signal.get(), 8, KEEL_FOREVER), KEEL_ERROR_IO);
  EXPECT_EQ(keel_signal_wait(signal.get(), 7, 0), KEEL_OK);
  EXPECT_STREQ(keel_error_message(), "first");
  std::thread([] { EXPECT_STREQ(keel_error_message(), ""); }).join();
}

TEST(Signal, WaitForAnyOfAThousandSleepsUntilOneIsRaised) {
  std::vector<Signal> signals(1000);
  std::vector<keel_signal_t*> handles;
  handles.reserve(signals.size());
  for (Signal& signal : signals) handles.push_back((signal = Signal::create()).get());
  const std::vector<uint64_t> ones(signals.size(), 1);
  const std::jthread raiser([&] {
    std::this_thread::sleep_for(std::chrono::milliseconds(300));
    signals[617].raise(1);
  });
  uint32_t index = 0;
  const double before = thread_seconds();
  EXPECT_EQ(keel_signal_wait_any(1000, handles.data(), ones.data(), KEEL_FOREVER, &index), KEEL_OK);
  EXPECT_LT(thread_seconds() - before, 0.1);
  EXPECT_EQ(index, 617);

  EXPECT_EQ(keel_signal_wait_all(1000, handles.data(), ones.data(), kBrief), KEEL_ERROR_TIMEOUT);
  for (size_t other = 0; other < 999; ++other) signals[other].raise(1);
  EXPECT_EQ(keel_signal_wait_all(999, handles.data(), ones.data(), 0), KEEL_OK);
  signals[999].fail(KEEL_ERROR_IO, nullptr);
  EXPECT_EQ(keel_signal_wait_all(1000, handles.data(), ones.data(), KEEL_FOREVER), KEEL_ERROR_IO);
}

TEST(Waiter, IsReadableWhileItHasTags) {
  const Waiter waiter = Waiter::create();
  const Signal signal = Signal::create();
  std::array<uint64_t, 1> tag{};
  for (const uint64_t value : {3, 1, 2, 9}) waiter.arm(signal, value, 100 + value);
  EXPECT_THROW(waiter.arm(signal, 5, 101), Error);
  EXPECT_FALSE(is_readable(waiter));
  signal.raise(3);
  waiter.cancel(102);
  for (const uint64_t expected : {101, 103}) {
    EXPECT_TRUE(is_readable(waiter));
    EXPECT_EQ(waiter.take(tag)[0], expected);
  }
  EXPECT_FALSE(is_readable(waiter));
  EXPECT_EQ(keel_waiter_cancel(waiter.get(), 103), KEEL_ERROR_NOT_FOUND);
  signal.fail(KEEL_ERROR_ABORTED, nullptr);
  EXPECT_EQ(waiter.take(tag)[0], 109);
}

TEST(Instance, NamesWhatIsWrongWithADriverOrADevice) {
  EXPECT_THROW(Instance::create("cuda,metal"), Error);
  EXPECT_STREQ(keel_error_message(),
               "there is no driver named \"metal\". The drivers are cuda, hsa, opencl, vulkan.");
  const Instance instance = Instance::create((std::string(" ./absent.so ,") + kFake).c_str());
  EXPECT_EQ(instance.drivers().at(0).status, KEEL_ERROR_UNAVAILABLE);
  EXPECT_STREQ(instance.device().id(), "fake:0");
  EXPECT_THROW(instance.device("fake:9"), Error);
  EXPECT_NE(std::strstr(keel_error_message(), "fake:0, fake:1, fake:2"), nullptr);
}

TEST(Structs, MayBeLongerAsLongAsTheRestIsZero) {
  struct {
    keel_instance_desc_t known;
    uint64_t later;
  } desc{{sizeof(desc), 0, ""}, 0};
  EXPECT_NO_THROW(result_of<Instance>(keel_instance_create, &desc.known));
  desc.later = 1;
  EXPECT_THROW(result_of<Instance>(keel_instance_create, &desc.known), Error);
}

class Scheduling : public testing::Test {
 protected:
  // An earlier test's released queues may still be finishing, and hold memory of the same pool.
  void SetUp() override {
    while (device.pool_statistics().used_bytes > 256) device.trim();
  }

  void TearDown() override {
    controls.paused = false;
    controls.submit_failure = controls.poll_failure = KEEL_OK;
  }

  uint64_t launch_on(const Queue& on, const Buffer& words) const {
    return on.launch(kernel, 1, 1, {words, words, 1u, 2u});
  }

  const Instance instance = Instance::create(kFake);
  fake::Controls& controls =
      *static_cast<fake::Controls*>(dlsym(dlopen(kFake, RTLD_NOW), "keel_fake_controls"));
  const Device device = instance.device("fake:0");
  const Queue queue = device.create_queue();
  const Kernel kernel = device.load("?").kernel();
  const Buffer buffer = device.allocate(4);
};

TEST_F(Scheduling, DriverGetsNoMoreThanItsWindowAndTheRestFollowsByItself) {
  controls.paused = true;
  for (int count = 0; count < 5000; ++count) launch_on(queue, buffer);
  EXPECT_EQ(keel_queue_finish(queue.get(), kBrief), KEEL_ERROR_TIMEOUT);
  EXPECT_LE(queue.statistics().commands, fake::kWindow);
  const Waiter waiter = Waiter::create();
  waiter.arm(queue.timeline(), 5000, 0);
  controls.paused = false;
  EXPECT_TRUE(is_readable(waiter, 60'000));
  EXPECT_LT(queue.statistics().batches, fake::kWindow + 5000 / fake::kBatchSize + 1);
}

TEST_F(Scheduling, QuickProducerIsHeldAtTheDefaultBound) {
  controls.paused = true;
  const Queue impatient = device.create_queue(KEEL_QUEUE_NONBLOCKING);
  for (int count = 0; count < 65'536; ++count) launch_on(impatient, buffer);
  EXPECT_THROW(launch_on(impatient, buffer), Error);
  EXPECT_EQ(impatient.statistics().pending, 65'536);
}

TEST_F(Scheduling, SteadyLaunchesAllocateNothing) {
  const Signal gate = Signal::create();
  const auto round = [&](int launches) {
    for (int count = 0; count < launches; ++count) launch_on(queue, buffer);
  };
  // An earlier test's queue allocates the message of its timeline's failure as it goes.
  while (controls.queues > 1) device.trim(KEEL_MEMORY_PINNED);
  // A thread starts, and allocates, whenever none is free. So there must be enough from the outset.
  std::vector<Queue> hosts(8);
  std::latch all_running(hosts.size());
  for (Queue& host : hosts)
    (host = device.create_queue()).call([&] { all_running.arrive_and_wait(); });
  for (const Queue& host : hosts) host.finish();
  // Makes more operations than the rounds need. The wait's own is then the last to be reused.
  queue.wait(gate, 1);
  round(500);
  gate.raise(1);
  queue.finish();
  testing_support::fail_allocation_in("libkeel.so", 1);
  for (int count = 0; count < 20; ++count) {
    round(400);
    queue.finish();
  }
  EXPECT_FALSE(testing_support::stop_failing_allocations());
}

TEST_F(Scheduling, VendorOnlyWaitsForWorkThatItHas) {
  const Queue other = device.create_queue();
  const int before = controls.waits;
  controls.paused = true;
  other.wait(queue.timeline(), launch_on(queue, buffer));
  EXPECT_EQ(keel_queue_finish(other.get(), kBrief),
            KEEL_ERROR_TIMEOUT);  // Sends what was gathered.
  EXPECT_EQ(controls.waits, before + 1);
  other.wait(queue.timeline(), 2);
  launch_on(other, buffer);
  EXPECT_EQ(keel_queue_finish(other.get(), kBrief), KEEL_ERROR_TIMEOUT);
  EXPECT_EQ(other.statistics().commands, 1);
  launch_on(queue, buffer);
  controls.paused = false;
  other.finish();
}

TEST_F(Scheduling, VendorWaitsForNoBatchAfterTheAwaitedPoint) {
  const Queue other = device.create_queue();
  const Signal done = Signal::create();
  controls.paused = true;
  const uint64_t launched = launch_on(queue, buffer);
  const uint64_t signalled = queue.signal(done, 1);
  launch_on(queue, buffer);
  controls.awaited = 0;
  other.wait(queue.timeline(), signalled);
  EXPECT_EQ(keel_queue_finish(other.get(), kBrief), KEEL_ERROR_TIMEOUT);
  EXPECT_EQ(controls.awaited, launched);
}

TEST_F(Scheduling, VendorDoesNotWaitForACopyThatEndsOnTheHost) {
  const Queue other = device.create_queue();
  const int before = controls.waits;
  uint32_t word = 0;
  queue.fill(buffer, 7u);
  controls.paused = true;
  other.wait(queue.timeline(), queue.copy(buffer, &word, 4));
  EXPECT_EQ(keel_queue_finish(other.get(), kBrief), KEEL_ERROR_TIMEOUT);
  EXPECT_EQ(controls.waits, before);
  controls.paused = false;
  other.finish();
  EXPECT_EQ(word, 7);
}

TEST_F(Scheduling, RefusedSignalFailsOnlyAfterEarlierWork) {
  const Signal done = Signal::create();
  controls.paused = true;
  launch_on(queue, buffer);
  queue.signal(done, 1);
  queue.cancel();
  EXPECT_EQ(keel_queue_signal(queue.get(), done.get(), 2, nullptr), KEEL_ERROR_CANCELLED);
  EXPECT_EQ(keel_signal_wait(done.get(), 1, kBrief), KEEL_ERROR_TIMEOUT);
  controls.paused = false;
  EXPECT_EQ(keel_signal_wait(done.get(), 2, KEEL_FOREVER), KEEL_ERROR_CANCELLED);
  EXPECT_EQ(keel_signal_wait(done.get(), 1, 0), KEEL_OK);
}

TEST_F(Scheduling, HostFunctionThatMeetsAFullQueueAbortsItsOwn) {
  const keel_host_function_t function = [](void*) -> keel_status_t {
    return KEEL_ERROR_QUEUE_FULL;
  };
  check(keel_queue_call(queue.get(), function, nullptr, nullptr, nullptr));
  EXPECT_EQ(keel_queue_finish(queue.get(), KEEL_FOREVER), KEEL_ERROR_ABORTED);
}

TEST_F(Scheduling, ShutdownDoesNotWaitForAnotherInstancesWork) {
  const Signal gate = Signal::create();
  queue.wait(gate, 1);
  const std::jthread draining([&] { instance.shutdown(KEEL_FOREVER); });
  while (keel_queue_wait(queue.get(), queue.timeline().get(), 0, nullptr) == KEEL_OK)
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  EXPECT_EQ(keel_instance_shutdown(Instance::create(kFake).get(), KEEL_FOREVER), KEEL_OK);
  gate.raise(1);
}

TEST_F(Scheduling, ShutdownWaitsForAnEnqueueThatIsUnderWay) {
  const int before = controls.stalls;
  controls.paused = controls.stalled = true;
  const std::jthread caller([&] { launch_on(queue, buffer); });
  while (controls.stalls == before) std::this_thread::yield();
  const std::jthread vendor([&] {
    std::this_thread::sleep_for(std::chrono::milliseconds(100));
    controls.stalled = false;
  });
  EXPECT_EQ(keel_instance_shutdown(instance.get(), kBrief), KEEL_ERROR_TIMEOUT);
}

TEST_F(Scheduling, ShutdownCancelsWaitsForPointsThatCannotCome) {
  const Queue producer = device.create_queue();
  queue.wait(producer.timeline(), 1);
  EXPECT_EQ(keel_instance_shutdown(instance.get(), KEEL_FOREVER), KEEL_OK);
  EXPECT_EQ(keel_queue_finish(queue.get(), 0), KEEL_ERROR_CANCELLED);
}

TEST_F(Scheduling, CancelWaitsForForeignWork) {
  result_of<keel_native_t>(keel_queue_begin_native, queue.get(), KEEL_FOREVER);
  controls.paused = true;
  queue.cancel();
  EXPECT_EQ(keel_queue_finish(queue.get(), kBrief), KEEL_ERROR_TIMEOUT);
  EXPECT_EQ(keel_queue_end_native(queue.get(), nullptr), KEEL_ERROR_CANCELLED);
  EXPECT_EQ(keel_queue_finish(queue.get(), kBrief), KEEL_ERROR_TIMEOUT);
  controls.paused = false;
  EXPECT_EQ(keel_queue_finish(queue.get(), KEEL_FOREVER), KEEL_ERROR_CANCELLED);
}

TEST_F(Scheduling, StreamIsLentAheadOfLaterWorkOrLeavesItFree) {
  const Signal gate = Signal::create();
  for (const bool opens : {true, false}) {
    const uint64_t value = gate.value() + 1;
    const uint64_t held = queue.wait(gate, value);
    // It enqueues until it sees that the bracket has taken a point, and then what cannot start.
    const std::jthread other([&](const std::stop_token& stop) {
      for (uint64_t last = held; !stop.stop_requested() && launch_on(queue, buffer) == ++last;)
        std::this_thread::sleep_for(std::chrono::milliseconds(1));
      queue.wait(gate, value + 1);
      if (opens) gate.raise(value);
    });
    keel_native_t stream{sizeof(stream)};
    EXPECT_EQ(keel_queue_begin_native(queue.get(), opens ? KEEL_FOREVER : 100 * kBrief, &stream),
              opens ? KEEL_OK : KEEL_ERROR_TIMEOUT);
    EXPECT_EQ(keel_queue_end_native(queue.get(), nullptr),
              opens ? KEEL_OK : KEEL_ERROR_INVALID_ARGUMENT);
    gate.raise(value + 1);
  }
  queue.finish();
}

TEST_F(Scheduling, EachOfManyQueuesReusesItsOwnBlock) {
  std::vector<Queue> queues(100);
  for (Queue& each : queues) each = device.create_queue();
  const uint64_t before = device.pool_statistics().used_bytes;
  controls.paused = true;
  for (int round = 0; round < 5; ++round) {
    for (const Queue& each : queues) launch_on(each, each.allocate(1024));
  }
  EXPECT_EQ(device.pool_statistics().used_bytes, before + 100 * 1024);
}

TEST_F(Scheduling, HandlersThatTheProgramInstallsDuringAVendorsCallStay) {
  const auto handler = +[](int) {};
  const int before = controls.loads;
  controls.compiling = true;
  std::jthread loader([&] { device.load("?"); });
  while (controls.loads == before) std::this_thread::yield();
  std::signal(SIGUSR1, handler);
  std::signal(SIGUSR2, SIG_IGN);
  controls.compiling = false;
  loader.join();
  EXPECT_EQ(std::signal(SIGUSR1, SIG_DFL), handler);
  EXPECT_EQ(std::signal(SIGUSR2, SIG_DFL), SIG_IGN);
}

TEST_F(Scheduling, KernelThatIsMadeNeedNotWaitForOneThatIsBeingMade) {
  const Module module = device.load("two");
  module.kernel("step0");
  const int before = controls.loads;
  controls.compiling = true;
  const std::jthread loader([&] { device.load("?"); });
  while (controls.loads == before) std::this_thread::yield();
  const std::jthread maker([&] { module.kernel("step1"); });
  std::this_thread::sleep_for(std::chrono::nanoseconds(kBrief));
  EXPECT_STREQ(module.kernel("step0").info().name, "step0");
  controls.compiling = false;
}

TEST_F(Scheduling, FailedSubmitKeepsItsMemoryUntilTheDriverHasDrained) {
  const uint64_t before = device.pool_statistics().used_bytes;
  controls.paused = true;
  const uint64_t good = launch_on(queue, buffer);
  controls.submit_failure = KEEL_ERROR_OUT_OF_MEMORY;
  const uint64_t bad = launch_on(queue, device.allocate(1024));
  EXPECT_EQ(keel_signal_wait(queue.timeline().get(), bad, kBrief), KEEL_ERROR_TIMEOUT);
  EXPECT_EQ(device.pool_statistics().used_bytes, before + 1024);
  controls.paused = false;
  EXPECT_EQ(keel_signal_wait(queue.timeline().get(), bad, KEEL_FOREVER), KEEL_ERROR_OUT_OF_MEMORY);
  EXPECT_STREQ(keel_error_message(), "fake:0: the fake submit failed");
  EXPECT_EQ(keel_signal_wait(queue.timeline().get(), good, 0), KEEL_OK);
  EXPECT_EQ(device.pool_statistics().used_bytes, before);
}

TEST_F(Scheduling, CancelLetsStartedWorkFinish) {
  controls.paused = true;
  const Signal gate = Signal::create();
  const uint64_t started = launch_on(queue, buffer);
  queue.wait(gate, 1);
  queue.cancel();
  controls.paused = false;
  EXPECT_EQ(keel_signal_wait(queue.timeline().get(), started, KEEL_FOREVER), KEEL_OK);
  EXPECT_EQ(keel_queue_finish(queue.get(), KEEL_FOREVER), KEEL_ERROR_CANCELLED);
}

TEST_F(Scheduling, FinishReportsACancelThatSkipsNothing) {
  for (int round = 0; round < 2000; ++round) {
    const Queue other = device.create_queue();
    controls.paused = true;
    const uint64_t started = launch_on(other, buffer);
    other.cancel();
    const std::jthread rival([&] { keel_signal_wait(other.timeline().get(), started, kBrief); });
    controls.paused = false;
    ASSERT_EQ(keel_queue_finish(other.get(), KEEL_FOREVER), KEEL_ERROR_CANCELLED) << round;
  }
}

TEST_F(Scheduling, LostDeviceFailsQueuesThatOnlyWait) {
  const Device doomed = instance.device("fake:2");
  const Queue held = doomed.create_queue();
  const Queue busy = doomed.create_queue();
  const Signal never = Signal::create();
  held.wait(never, 1);
  controls.poll_failure = KEEL_ERROR_DEVICE_LOST;
  busy.fill(doomed.allocate(4), 0u);
  EXPECT_EQ(keel_queue_finish(held.get(), KEEL_FOREVER), KEEL_ERROR_DEVICE_LOST);
  EXPECT_EQ(keel_queue_finish(busy.get(), KEEL_FOREVER), KEEL_ERROR_DEVICE_LOST);
}

TEST_F(Scheduling, SizeClassesWasteAtMostAQuarterAndNeverOverlap) {
  std::vector<Buffer> buffers;
  std::vector<std::pair<uint64_t, uint64_t>> ranges;
  for (uint64_t size = 1; size < 20'000'000; size += size / 3 + 1) {
    for (int twice = 0; twice < 2; ++twice) {
      const uint64_t before = device.pool_statistics().used_bytes;
      const uint64_t address = buffers.emplace_back(device.allocate(size)).info().device_address;
      EXPECT_LE(device.pool_statistics().used_bytes - before, size + size / 4 + 256);
      for (const auto& [start, end] : ranges)
        ASSERT_TRUE(address >= end || address + size <= start) << size;
      ranges.emplace_back(address, address + size);
    }
  }
}

}  // namespace
}  // namespace keel::runtime
