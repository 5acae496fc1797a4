// The bounds on threads and cached memory, and callbacks that misbehave. On the fake driver.
#include <dlfcn.h>
#include <gmock/gmock.h>

#include <atomic>
#include <chrono>
#include <filesystem>
#include <fstream>
#include <latch>
#include <numeric>
#include <random>
#include <semaphore>
#include <thread>

#include "keel/keel.hpp"
#include "tests/support/fake/fake.h"

namespace keel::runtime {
namespace {

using namespace std::chrono_literals;
using testing::HasSubstr;

constexpr const char* kFake = "tests/support/fake/libkeel_fake.so";
constexpr uint64_t kMebibyte = 1 << 20;
constexpr uint64_t kMostIdle = 256 * kMebibyte;  // A quarter of the fake device's memory.
constexpr uint64_t kMostAhead = 64 * kMebibyte;  // How far allocations may run ahead of frees.

int keel_threads() {
  int count = 0;
  for (const auto& task : std::filesystem::directory_iterator("/proc/self/task")) {
    std::string name;
    std::ifstream(task.path() / "comm") >> name;
    count += name == "keel";
  }
  return count;
}

bool eventually(auto condition) {
  for (int attempt = 0; attempt < 30'000 && !condition(); ++attempt)
    std::this_thread::sleep_for(2ms);
  return condition();
}

class Bounds : public testing::Test {
 protected:
  // That joins the threads, so each test starts with none.
  void TearDown() override {
    controls.paused = false;
    controls.frees_are_slow = false;
    controls.frees_are_stuck = false;
    controls.memory_limit = UINT64_MAX;
    device.trim();
    instance.shutdown(KEEL_FOREVER);
  }

  std::vector<Queue> make_queues(size_t count) const {
    std::vector<Queue> queues(count);
    for (Queue& queue : queues) queue = device.create_queue();
    return queues;
  }

  uint64_t held() const { return device.pool_statistics().held_bytes; }

  const Instance instance = Instance::create(kFake);
  fake::Controls& controls =
      *static_cast<fake::Controls*>(dlsym(dlopen(kFake, RTLD_NOW), "keel_fake_controls"));
  const Device device = instance.device("fake:0");
};

TEST_F(Bounds, CleanupsThatBlockShareEightThreadsWhichEndWhenIdle) {
  static std::counting_semaphore<> gate(0);
  static std::atomic<int> begun;
  static char byte;
  for (int count = 0; count < 700; ++count) {
    device.register_memory(&byte, 1, [](void*) {
      ++begun;
      gate.acquire();
    });
  }
  EXPECT_TRUE(eventually([] { return begun >= 8; }));
  std::this_thread::sleep_for(100ms);
  EXPECT_EQ(begun, 8);
  EXPECT_LE(keel_threads(), 12);
  gate.release(700);
  EXPECT_TRUE(eventually([] { return begun == 700; }));
  EXPECT_TRUE(eventually([] { return keel_threads() == 1; }));
}

TEST_F(Bounds, StagedCopiesOfManyQueuesShareSixteenThreads) {
  const std::vector<Queue> queues = make_queues(300);
  const std::vector<uint8_t> host(100'000, 7);
  const Buffer target = device.allocate(queues.size() * host.size());
  controls.paused = true;
  for (size_t index = 0; index < queues.size(); ++index)
    queues[index].copy(host.data(), target.view(index * host.size(), host.size()), host.size());
  std::this_thread::sleep_for(200ms);
  EXPECT_LE(keel_threads(), 16 + 4);
  controls.paused = false;
  for (const Queue& queue : queues) queue.finish();
  EXPECT_TRUE(queues[0].read<uint8_t>(target) == std::vector<uint8_t>(target.size(), 7));
}

TEST_F(Bounds, HostFunctionsGetMoreThanSixtyFourThreadsOnlyWhileAllAreBlocked) {
  const std::vector<Queue> queues = make_queues(1000);
  std::atomic<int> running = 0;
  std::atomic<int> most = 0;
  for (const Queue& queue : queues) {
    queue.call([&] {
      const int now = ++running;
      for (int known = most; known < now && !most.compare_exchange_weak(known, now);) {
      }
      std::this_thread::sleep_for(5ms);
      --running;
    });
  }
  for (const Queue& queue : queues) queue.finish();
  EXPECT_LE(most, 64 + 16);  // On a loaded machine, all of them can seem blocked now and then.

  std::latch all_running(100);
  for (int index = 0; index < 100; ++index)
    queues[index].call([&] { all_running.arrive_and_wait(); });
  for (const Queue& queue : queues) queue.finish(60'000'000'000);
}

TEST_F(Bounds, GrowingBufferLeavesABoundedCache) {
  for (uint64_t size = 40; size < 100; size += 2) device.allocate(size * kMebibyte);
  // The sweeper would empty the cache, and not just shrink it.
  EXPECT_TRUE(eventually([&] { return held() <= kMostIdle; }));
  EXPECT_GT(held(), kMostIdle / 2);
}

TEST_F(Bounds, AllocationsDoNotRunAheadOfSlowFrees) {
  controls.frees_are_slow = true;
  // The most that the vendor held in a loop that takes up to 40 MiB at a time and gives it up.
  const auto peak_of = [&](auto take_and_release) {
    uint64_t peak = 0;
    for (uint64_t size = 10; size <= 40; ++size) {
      take_and_release(size * kMebibyte);
      peak = std::max<uint64_t>(peak, controls.memory_held);
    }
    device.trim();
    device.trim(KEEL_MEMORY_PINNED);
    return peak;
  };
  const uint64_t most = controls.memory_held + 40 * kMebibyte + kMostAhead;
  for (const auto flag : {KEEL_BUFFER_UNPOOLED, KEEL_BUFFER_EXPORTABLE})
    EXPECT_LE(peak_of([&](uint64_t size) { device.allocate(size, KEEL_MEMORY_DEVICE, flag); }),
              most);

  const auto reserve = [&](uint64_t size) {
    return device.allocate(size, KEEL_MEMORY_DEVICE, KEEL_BUFFER_GROWABLE);
  };
  EXPECT_LE(peak_of([&](uint64_t size) { reserve(size).commit(0, size); }), most);
  const Buffer growable = reserve(1024 * kMebibyte);
  uint64_t end = 0;
  const auto move_the_window = [&](uint64_t size) {
    growable.commit(end, size);
    growable.decommit(std::exchange(end, end + size), size);
  };
  EXPECT_LE(peak_of(move_the_window), most);

  // Sizes above 64 MiB are hardly rounded, so that none of these finds a block in the cache.
  for (const auto kind : {KEEL_MEMORY_DEVICE, KEEL_MEMORY_PINNED}) {
    EXPECT_LE(peak_of([&](uint64_t size) { device.allocate(56 * kMebibyte + size, kind); }),
              most + 56 * kMebibyte + kMostIdle);
  }
}

TEST_F(Bounds, SmallAllocationsDoNotRunAheadOfSlowFreesEither) {
  controls.frees_are_slow = true;
  const uint64_t before = held();
  for (int count = 0; count < 100; ++count) {
    device.allocate(256, KEEL_MEMORY_DEVICE, KEEL_BUFFER_UNPOOLED);
    ASSERT_LE(held() - before, 256 * (kMostAhead / (2 * kMebibyte)));
  }
}

TEST_F(Bounds, AllocationsGoOnWhileAFreeIsStuck) {
  controls.frees_are_stuck = true;
  const uint64_t before = held();
  for (int count = 0; count < 8; ++count)
    device.allocate(kMostAhead, KEEL_MEMORY_DEVICE, KEEL_BUFFER_UNPOOLED);
  EXPECT_EQ(held(), before + 8 * kMostAhead);
}

TEST_F(Bounds, LargeBufferGoesBackAtOnceUnlessItIsNeededAgainAndAgain) {
  const Buffer small = device.allocate(4);
  const uint64_t before = held();
  device.allocate(2 * kMebibyte + kMostIdle);
  EXPECT_TRUE(eventually([&] { return held() == before; }));
  const uint64_t blocks = device.pool_statistics().vendor_allocations;
  for (int round = 0; round < 20; ++round) {
    device.allocate(2 * kMebibyte + kMostIdle);
    std::this_thread::sleep_for(2ms);
  }
  EXPECT_EQ(device.pool_statistics().vendor_allocations, blocks + 1);
}

TEST_F(Bounds, IdleMemoryGoesBackAndMemoryThatIsReusedStays) {
  const Queue queue = device.create_queue();
  const uint64_t before = controls.memory_held;
  queue.write(device.allocate(2 * kMebibyte), std::vector<uint8_t>(2 * kMebibyte));
  device.allocate(kMebibyte, KEEL_MEMORY_PINNED);
  device.allocate(8 * kMebibyte);
  const uint64_t blocks = device.pool_statistics().vendor_allocations;
  EXPECT_GT(controls.memory_held, before + 10 * kMebibyte);
  EXPECT_TRUE(eventually([&] {
    device.allocate(8 * kMebibyte);
    return controls.memory_held <= before + 8 * kMebibyte;
  }));
  EXPECT_EQ(device.pool_statistics().vendor_allocations, blocks);
}

TEST_F(Bounds, AnotherDevicesCacheGivesWayToAnAllocationOrAStagedCopy) {
  const Device other = instance.device("fake:1");
  const Buffer target = device.allocate(2 * kMebibyte);
  const auto fill_the_memory = [&] {
    controls.memory_limit = UINT64_MAX;
    other.allocate(128 * kMebibyte);
    controls.memory_limit = controls.memory_held.load();
  };
  fill_the_memory();
  EXPECT_NO_THROW(device.allocate(100 * kMebibyte, KEEL_MEMORY_DEVICE, KEEL_BUFFER_UNPOOLED));
  device.trim();
  device.trim(KEEL_MEMORY_PINNED);
  fill_the_memory();
  EXPECT_NO_THROW(device.create_queue().write(target, std::vector<uint8_t>(target.size())));
  EXPECT_EQ(other.pool_statistics().held_bytes, 0);
}

TEST_F(Bounds, WaiterGivesTagsByValueAndThenInTheOrderOfArming) {
  const Waiter waiter = Waiter::create();
  const Signal signal = Signal::create();
  std::mt19937 random(1);
  std::vector<uint64_t> expected;
  for (uint64_t order = 0; order < 5000; ++order) {
    const uint64_t value = 1 + random() % 100;
    waiter.arm(signal, value, expected.emplace_back(value << 32 | order));
  }
  signal.raise(100);
  std::ranges::sort(expected);
  std::vector<uint64_t> tags(expected.size());
  waiter.take(tags);
  EXPECT_TRUE(tags == expected);
}

TEST_F(Bounds, WaitForAllEndsAtTheLastPointOrTheFirstFailure) {
  for (const bool fails : {false, true}) {
    std::vector<Signal> signals(100);
    std::vector<keel_signal_t*> handles;
    handles.reserve(signals.size());
    for (Signal& signal : signals) handles.push_back((signal = Signal::create()).get());
    const std::vector<uint64_t> ones(signals.size(), 1);
    const std::jthread raiser([&] {
      for (size_t index = 0; index < (fails ? 50 : 100); ++index) {
        signals[index].raise(1);
        std::this_thread::sleep_for(100us);
      }
      if (fails) signals[70].fail(KEEL_ERROR_IO, nullptr);
    });
    EXPECT_EQ(keel_signal_wait_all(100, handles.data(), ones.data(), KEEL_FOREVER),
              fails ? KEEL_ERROR_IO : KEEL_OK);
  }
}

TEST_F(Bounds, LongChainIsACircleOnlyOnceItIsClosedInWhateverOrderItIsLinked) {
  std::mt19937 random(1);
  for (const bool closed : {false, true, false, true}) {
    const std::vector<Queue> chain = make_queues(500);
    const Signal gate = Signal::create();
    std::vector<size_t> order(chain.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::shuffle(order, random);
    for (const size_t index : order) {
      const Queue& earlier = index > 0 ? chain[index - 1] : chain.back();
      chain[index].wait(index > 0 || closed ? earlier.timeline() : gate, 1);
    }
    gate.raise(1);
    for (const Queue& queue : chain)
      ASSERT_EQ(keel_queue_finish(queue.get(), KEEL_FOREVER), closed ? KEEL_ERROR_CANCELLED : 0);
  }
}

// The first search learns that `last` depends on `busy`. That must not hide the later circle.
TEST_F(Bounds, CircleIsFoundBehindAWaitThatTheDeviceHasTakenOver) {
  const std::vector<Queue> queues = make_queues(3);
  const Queue& busy = queues[0];
  const Queue& middle = queues[1];
  const Queue& last = queues[2];
  controls.paused = true;
  middle.wait(busy.timeline(), 1);
  last.wait(middle.timeline(), 2);
  busy.fill(device.allocate(4), 0u);
  middle.wait(last.timeline(), 1);
  controls.paused = false;
  EXPECT_EQ(keel_queue_finish(last.get(), KEEL_FOREVER), KEEL_ERROR_CANCELLED);
  EXPECT_THAT(keel_error_message(), HasSubstr("circle"));
}

TEST_F(Bounds, CircleThroughReleasedSignalsIsCancelledUnlessSomethingCanStillBreakIt) {
  const std::vector<Queue> queues = make_queues(8);
  // Gives the signal that the first of the two waits for.
  const auto link = [&](int first) {
    const Signal signal = Signal::create();
    queues[first].wait(signal, 1);
    queues[first + 1].wait(queues[first].timeline(), 1);
    queues[first + 1].signal(signal, 1);
    return signal;
  };
  const Signal held = link(0);
  const Signal gate = Signal::create();
  queues[4].wait(gate, 1);
  queues[4].signal(link(2), 1);
  link(5);
  queues[7].wait(queues[6].timeline(), 2);
  for (const int index : {5, 6, 7}) {
    EXPECT_EQ(keel_queue_finish(queues[index].get(), 60'000'000'000), KEEL_ERROR_CANCELLED);
    EXPECT_THAT(keel_error_message(), HasSubstr("circle"));
  }
  held.raise(1);
  gate.raise(1);
  for (int index = 0; index < 5; ++index) queues[index].finish();
}

TEST_F(Bounds, CallbacksThatThrowEndInAnErrorAndLetTheShutdownFinish) {
  const Queue queue = device.create_queue();
  std::atomic<int> cleaned = 0;
  const keel_cleanup_t clean_and_throw = [](void* count) {
    ++*static_cast<std::atomic<int>*>(count);
    throw std::runtime_error("untidy");
  };
  testing::internal::CaptureStderr();
  check(keel_queue_call(
      queue.get(), [](void*) -> keel_status_t { throw std::runtime_error("boom"); },
      clean_and_throw, &cleaned, nullptr));
  EXPECT_EQ(keel_queue_finish(queue.get(), KEEL_FOREVER), KEEL_ERROR_ABORTED);
  EXPECT_STREQ(keel_error_message(), "a host function threw an exception: boom");
  device.register_memory(&cleaned, 1, clean_and_throw, &cleaned);
  EXPECT_EQ(keel_instance_shutdown(instance.get(), 60'000'000'000), KEEL_OK);
  EXPECT_EQ(cleaned, 2);
  EXPECT_THAT(testing::internal::GetCapturedStderr(),
              HasSubstr("a clean-up threw an exception: untidy"));
}

TEST_F(Bounds, HostFunctionIsRefusedAWaitForItsOwnQueue) {
  const Queue queue = device.create_queue();
  const Buffer buffer = device.allocate(4);
  const uint64_t earlier = queue.fill(buffer, 1u);
  uint32_t word = 0;
  queue.call([&] {
    keel_native_t stream{sizeof(stream)};
    EXPECT_EQ(keel_signal_wait(queue.timeline().get(), earlier, KEEL_FOREVER), KEEL_OK);
    EXPECT_EQ(keel_queue_finish(queue.get(), 0), KEEL_ERROR_TIMEOUT);
    for (const keel_status_t status : {keel_queue_finish(queue.get(), KEEL_FOREVER),
                                       keel_queue_read(queue.get(), buffer.get(), 0, &word, 4),
                                       keel_queue_begin_native(queue.get(), KEEL_FOREVER, &stream)})
      EXPECT_EQ(status, KEEL_ERROR_INVALID_ARGUMENT);
    EXPECT_THAT(keel_error_message(), HasSubstr("of its own queue"));
  });
  queue.finish();
  EXPECT_EQ(queue.statistics().last_point, earlier + 1);
}

}  // namespace
}  // namespace keel::runtime
