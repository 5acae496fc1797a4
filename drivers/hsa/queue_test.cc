// The simulator ends the process at any race or weak fence, so each test checks for those too.
#include <gmock/gmock.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstring>
#include <random>
#include <thread>

#include "drivers/hsa/api.h"
#include "drivers/hsa/test_gpu.h"
#include "tests/support/amd_gpu/own_process.h"
#include "tests/support/amd_gpu/statistics.h"

namespace {
thread_local uint64_t allocations = 0;
}

void* operator new(size_t size, const std::nothrow_t&) noexcept {
  ++allocations;
  return std::malloc(size);
}
void* operator new(size_t size) {
  void* memory = operator new(size, std::nothrow);
  return memory ? memory : throw std::bad_alloc();
}
void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, size_t) noexcept { std::free(memory); }

namespace keel::hsa {
namespace {

using amd_gpu::in_own_process;
using amd_gpu::read_statistics;
using amd_gpu::Statistics;
using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;

constexpr uint64_t kLarge = 128 << 10;  // Enough for a DMA copy.

std::vector<uint32_t> first_words(const TestMemory& memory) {
  return {memory.host().begin(), memory.host().begin() + 64};
}

// Counts the fences of the dispatches in one batch, by scope: none, agent and system.
Statistics fences_of(TestQueue& queue, const std::vector<Command>& batch) {
  const Statistics before = read_statistics();
  queue.run(batch);
  Statistics after = read_statistics();
  for (size_t scope = 0; scope < 3; ++scope) {
    after.acquires[scope] -= before.acquires[scope];
    after.releases[scope] -= before.releases[scope];
  }
  return after;
}

TEST(Queue, RingsTheDoorbellOnceForABatch) {
  in_own_process({}, [] {
    TestGpu gpu;
    TestQueue& queue = gpu.new_queue();
    const TestMemory words = gpu.allocate(KEEL_MEMORY_PINNED);
    std::vector batch(200, gpu.launch("mix", {words.address(), 1}));
    batch.front() = fill(words, 0, 256, std::string(1, '\0'));
    static int stores = 0;
    static const auto store = api().hsa_signal_store_screlease;
    const_cast<Api&>(api()).hsa_signal_store_screlease = [](hsa_signal_t signal, int64_t value) {
      ++stores;
      store(signal, value);
    };
    queue.run(batch);
    EXPECT_EQ(stores, 1);
    uint32_t expected = 0;
    for (size_t step = 1; step < batch.size(); ++step) expected = expected * 3 + 1;
    EXPECT_THAT(first_words(words), Each(expected));
  });
}

TEST(Queue, FencesAtSystemScopeOnlyAtTheEndsOfABatch) {
  TestGpu gpu;
  const TestMemory words = gpu.allocate(KEEL_MEMORY_PINNED);
  std::ranges::fill(words.host(), 0);
  const Statistics fences =
      fences_of(gpu.new_queue(), std::vector(5, gpu.launch("mix", {words.address(), 1})));
  EXPECT_THAT(fences.acquires, ElementsAre(0, 4, 1));
  EXPECT_THAT(fences.releases, ElementsAre(0, 4, 1));
  EXPECT_THAT(first_words(words), Each(81 + 27 + 9 + 3 + 1));
}

// The simulator runs packets that may overlap newest first. So the branch that lets the other end
// can only run if there is no barrier between them.
TEST(Queue, OverlapsIndependentCommands) {
  TestGpu gpu;
  const TestMemory flag = gpu.allocate(KEEL_MEMORY_FINE_GRAINED);
  const TestMemory a = gpu.allocate(KEEL_MEMORY_DEVICE);
  const TestMemory b = gpu.allocate(KEEL_MEMORY_DEVICE);
  const TestMemory sum = gpu.allocate(KEEL_MEMORY_PINNED);
  flag.host()[0] = 0;
  const Statistics fences =
      fences_of(gpu.new_queue(), {gpu.launch("hold", {flag.address()}),
                                  independent(gpu.launch("set", {a.address(), 3})),
                                  independent(gpu.launch("set", {b.address(), 4})),
                                  independent(gpu.launch("set", {flag.address(), 1})),
                                  gpu.launch("add", {sum.address(), a.address(), b.address()})});
  EXPECT_THAT(fences.acquires, ElementsAre(3, 1, 1));
  EXPECT_THAT(first_words(sum), Each(7));
}

TEST(Queue, OrdersAnIndependentCommandAfterAnEmptyOneThatIsNot) {
  TestGpu gpu;
  const TestMemory words = gpu.allocate(KEEL_MEMORY_PINNED);
  gpu.new_queue().run({gpu.launch("set", {words.address(), 2}),
                       {KEEL_DRIVER_NOTHING},
                       independent(gpu.launch("mix", {words.address(), 1}))});
  EXPECT_THAT(first_words(words), Each(7));
}

TEST(Queue, OrdersDmaCopiesWithKernels) {
  TestGpu gpu;
  TestQueue& queue = gpu.new_queue();
  const TestMemory host = gpu.allocate(KEEL_MEMORY_PINNED, kLarge);
  const TestMemory device = gpu.allocate(KEEL_MEMORY_DEVICE, kLarge);
  std::ranges::fill(host.host(), 2);
  const uint64_t before = read_statistics().dma_bytes;
  queue.submit({gpu.hold(), copy(device, host, kLarge), gpu.launch("mix", {device.address(), 1})});
  queue.submit({copy(host, device, kLarge), copy(device, host, kLarge)});
  queue.submit({gpu.launch("mix", {device.address(), 2}), copy(host, device, kLarge)});
  require(table().queue_poll(queue.handle, &queue.reached));
  EXPECT_EQ(queue.reached, 0u);
  gpu.release();
  queue.run({});
  EXPECT_THAT(first_words(host), Each(23));
  EXPECT_EQ(host.host().back(), 2u);
  EXPECT_EQ(read_statistics().dma_bytes - before, 4 * kLarge);
}

TEST(Queue, WaitsForOtherQueuesOnTheDevice) {
  TestGpu gpu;
  TestQueue& consumer = gpu.new_queue();
  const TestMemory sum = gpu.allocate(KEEL_MEMORY_PINNED);
  std::ranges::fill(sum.host(), 0);
  const Command hold = gpu.hold();
  std::vector<Command> batch;
  std::vector<Command> sums;
  // More than one barrier packet holds.
  for (uint64_t part = 1; part <= 7; ++part) {
    TestQueue& producer = gpu.new_queue();
    const TestMemory words = gpu.allocate(KEEL_MEMORY_DEVICE);
    producer.submit({hold, gpu.launch("set", {words.address(), part})});
    batch.push_back(producer.wait());
    sums.push_back(gpu.launch("add", {sum.address(), sum.address(), words.address()}));
  }
  batch.insert(batch.end(), sums.begin(), sums.end());
  const uint64_t before = read_statistics().dependencies;
  consumer.submit(batch);
  gpu.release();
  require(consumer.finish());
  EXPECT_THAT(first_words(sum), Each(28));
  EXPECT_EQ(read_statistics().dependencies - before, 7u);
}

TEST(Queue, KeepsArgumentsUntilTheirKernelsHaveRun) {
  TestGpu gpu;
  TestQueue& queue = gpu.new_queue();
  const TestMemory total = gpu.allocate(KEEL_MEMORY_PINNED);
  total.host()[0] = 0;
  // The first pass makes the ring grow, and the later ones go round it.
  for (uint64_t pass = 1; pass <= 5; ++pass) {
    queue.submit({gpu.hold()});
    for (uint64_t step = 1; step <= 100; ++step) {
      std::vector<uint64_t> arguments(251);
      arguments[0] = total.address();
      arguments[1] = step;
      arguments[250] = step << 32;
      Command launch = gpu.launch("add_ends", arguments);
      launch.launch.workgroup_size[0] = 1;
      queue.submit({launch});
    }
    gpu.release();
    require(queue.finish());
    EXPECT_EQ(total.host()[0], pass * 100 * 101);
  }
}

TEST(Queue, LaunchesWithoutAllocatingOnceItIsWarm) {
  TestGpu gpu;
  TestQueue& queue = gpu.new_queue();
  const Command launch = gpu.launch("set", {gpu.allocate(KEEL_MEMORY_DEVICE).address(), 1});
  const std::vector<const Command*> batch(10, &launch);
  queue.run(std::vector(batch.size(), launch));
  const uint64_t before = allocations;
  for (int round = 0; round < 200; ++round) {
    require(table().queue_submit(queue.handle, batch.data(), batch.size(), ++queue.submitted));
    // A drain would count what the simulator allocates in its wait.
    while (queue.reached != queue.submitted) {
      std::this_thread::yield();
      require(table().queue_poll(queue.handle, &queue.reached));
    }
  }
  EXPECT_EQ(allocations, before);
}

TEST(Queue, TakesABatchThatIsLongerThanTheRing) {
  TestGpu gpu;
  const TestMemory words = gpu.allocate(KEEL_MEMORY_PINNED);
  const TestMemory ones = gpu.allocate(KEEL_MEMORY_PINNED);
  words.host()[0] = 0;
  ones.host()[0] = 1;
  Command add = gpu.launch("add", {words.address(), words.address(), ones.address()});
  add.launch.workgroup_size[0] = 1;
  gpu.new_queue().run(std::vector(20000, add));
  EXPECT_EQ(words.host()[0], 20000u);
}

TEST(Queue, StampsTheTimeAroundWork) {
  TestGpu gpu;
  TestQueue& queue = gpu.new_queue();
  // The simulated GPU has the host's clock.
  const auto now = [] {
    return uint64_t(std::chrono::steady_clock::now().time_since_epoch().count());
  };
  std::array<uint64_t, 2> times{};
  const uint64_t start = now();
  queue.run({{.type = KEEL_DRIVER_TIMESTAMP, .timestamp = &times[0]}});
  const uint64_t held = now();
  queue.submit({gpu.hold(), {.type = KEEL_DRIVER_TIMESTAMP, .timestamp = &times[1]}});
  std::this_thread::sleep_for(std::chrono::milliseconds(5));
  const uint64_t released = now();
  gpu.release();
  require(queue.finish());
  EXPECT_GE(times[1] - times[0], released - held);
  EXPECT_LE(times[1] - times[0], now() - start);
}

TEST(Queue, OrdersForeignPacketsInsideANativeBracket) {
  TestGpu gpu;
  TestQueue& queue = gpu.new_queue();
  const TestMemory words = gpu.allocate(KEEL_MEMORY_PINNED);
  queue.submit({gpu.launch("set", {words.address(), 2})});
  uint64_t stream = 0;
  require(table().queue_begin_native(queue.handle, &stream));
  hsa_signal_t gate{};
  hsa_signal_t passed{};
  check(api().hsa_signal_create(1, 0, nullptr, &gate), "create a signal");
  check(api().hsa_signal_create(1, 0, nullptr, &passed), "create a signal");
  auto* ring = reinterpret_cast<hsa_queue_t*>(stream);
  for (const auto packet :
       {hsa_barrier_and_packet_t{.header = HSA_PACKET_TYPE_BARRIER_AND,
                                 .completion_signal = passed},
        hsa_barrier_and_packet_t{.header = HSA_PACKET_TYPE_BARRIER_AND, .dep_signal = {gate}}}) {
    const uint64_t index = api().hsa_queue_add_write_index_relaxed(ring, 1);
    auto& slot = static_cast<hsa_barrier_and_packet_t*>(ring->base_address)[index % ring->size];
    std::memcpy(&slot.reserved0, &packet.reserved0, sizeof slot - sizeof slot.header);
    std::atomic_ref(slot.header) = packet.header;
    api().hsa_signal_store_screlease(ring->doorbell_signal, index);
  }
  queue.submit({{KEEL_DRIVER_END_NATIVE}, gpu.launch("mix", {words.address(), 1})});
  api().hsa_signal_wait_scacquire(passed, HSA_SIGNAL_CONDITION_EQ, 0, UINT64_MAX,
                                  HSA_WAIT_STATE_BLOCKED);
  EXPECT_THAT(first_words(words), Each(2));
  api().hsa_signal_store_screlease(gate, 0);
  require(queue.finish());
  EXPECT_THAT(first_words(words), Each(7));
  api().hsa_signal_destroy(gate);
  api().hsa_signal_destroy(passed);
}

TEST(Queue, MovesToAnIdleRing) {
  TestGpu gpu;
  const TestMemory words = gpu.allocate(KEEL_MEMORY_PINNED);
  std::vector<TestQueue*> queues;
  for (int count = 0; count < 9; ++count) queues.emplace_back(&gpu.new_queue())->run({});
  gpu.new_queue().submit({gpu.hold()});
  for (uint64_t index = 0; index < queues.size(); ++index) {
    queues[index]->run({gpu.launch("set", {words.address(), index})});
    EXPECT_THAT(first_words(words), Each(index));
  }
}

// Each thread passes its words between its own queues, by random ways.
TEST(Queue, RunsRandomProgramsFromManyThreadsOnSharedRings) {
  const auto program = [](uint32_t seed) {
    TestGpu gpu;
    const std::array queues = {&gpu.new_queue(), &gpu.new_queue(), &gpu.new_queue(1)};
    const std::array places = {gpu.allocate(KEEL_MEMORY_PINNED, kLarge),
                               gpu.allocate(KEEL_MEMORY_DEVICE, kLarge),
                               gpu.allocate(KEEL_MEMORY_FINE_GRAINED, kLarge)};
    std::mt19937 random(seed);
    TestQueue* queue = queues[0];
    size_t place = 0;
    uint32_t expected = seed;
    queue->submit({gpu.launch("set", {places[0].address(), seed})});
    for (int round = 0; round < 300; ++round) {
      std::vector batch = {queue->wait()};
      queue = queues[random() % queues.size()];
      for (uint32_t left = random() % 4; left > 0; --left) {
        const size_t next = random() % places.size();
        if (next == place) {
          const uint32_t value = random() % 100;
          batch.push_back(gpu.launch("mix", {places[place].address(), value}));
          expected = expected * 3 + value;
        } else {
          const bool dma = (next == 1 || place == 1) && random() % 2;
          batch.push_back(copy(places[next], places[place], dma ? kLarge : 256));
          place = next;
        }
      }
      queue->submit(batch);
      if (random() % 4 == 0) require(table().queue_poll(queue->handle, &queue->reached));
    }
    queue->run(place == 0 ? std::vector<Command>()
                          : std::vector{copy(places[0], places[place], 256)});
    EXPECT_THAT(first_words(places[0]), Each(expected)) << "seed " << seed;
  };
  std::vector<std::jthread> threads;
  for (uint32_t seed = 1; seed <= 4; ++seed) threads.emplace_back(program, seed);
}

TEST(Queue, ManyShareTheFewThatTheGpuAllows) {
  in_own_process({{"KEEL_SIMULATOR", "queues=3"}}, [] {
    TestGpu gpu;
    const TestMemory words = gpu.allocate(KEEL_MEMORY_PINNED);
    TestQueue* last = &gpu.new_queue();
    last->submit({gpu.hold(), gpu.launch("set", {words.address(), 0})});
    uint32_t expected = 0;
    for (uint32_t index = 1; index < 1000; ++index) {
      TestQueue& next = gpu.new_queue();
      next.submit({last->wait(), gpu.launch("mix", {words.address(), index})});
      expected = expected * 3 + index;
      last = &next;
    }
    gpu.release();
    require(last->finish());
    EXPECT_THAT(first_words(words), Each(expected));
    EXPECT_EQ(read_statistics().queues, 3u);
    keel_driver_queue_t* urgent = nullptr;
    EXPECT_EQ(table().queue_create(gpu.device, 1, &urgent), KEEL_ERROR_OUT_OF_MEMORY);
  });
}

TEST(Failure, ALackOfScratchStopsOnlyTheWorkThatDependsOnIt) {
  in_own_process({{"KEEL_SIMULATOR", "scratch_mib=0"}}, [] {
    TestGpu gpu;
    TestQueue& failing = gpu.new_queue();
    TestQueue& dependent = gpu.new_queue();
    TestQueue& last = gpu.new_queue();
    TestQueue& bystander = gpu.new_queue();
    const TestMemory device = gpu.allocate(KEEL_MEMORY_DEVICE, kLarge);
    const TestMemory host = gpu.allocate(KEEL_MEMORY_PINNED, kLarge);
    const TestMemory skipped = gpu.allocate(KEEL_MEMORY_PINNED);
    const TestMemory other = gpu.allocate(KEEL_MEMORY_PINNED);
    std::ranges::fill(skipped.host(), 0);
    const Command hold = gpu.hold();
    const uint64_t sound = failing.submit({hold});
    failing.submit({gpu.launch("use_scratch", {device.address(), 0}), copy(host, device, kLarge)});
    dependent.submit({failing.wait(), gpu.launch("set", {skipped.address(), 1})});
    last.submit({dependent.wait(), gpu.launch("set", {skipped.address(), 2})});
    bystander.submit({hold, gpu.launch("set", {other.address(), 5})});
    gpu.release();

    for (TestQueue* queue : {&last, &failing, &dependent}) {
      EXPECT_EQ(queue->finish(), KEEL_ERROR_OUT_OF_MEMORY);
      EXPECT_THAT(table().error_message(), HasSubstr("scratch memory"));
    }
    EXPECT_EQ(failing.reached, sound);
    EXPECT_EQ(last.reached, 0u);
    EXPECT_THAT(first_words(skipped), Each(0));
    EXPECT_EQ(bystander.finish(), KEEL_OK);
    EXPECT_THAT(first_words(other), Each(5));
    EXPECT_THROW(bystander.submit({failing.wait()}), base::Failure);
    // The DMA engine is free again.
    gpu.new_queue().run({gpu.launch("set", {device.address(), 9}), copy(host, device, kLarge)});
    EXPECT_THAT(first_words(host), Each(9));
  });
}

TEST(Failure, AnIdleQueueOutlivesItsRing) {
  in_own_process(
      {{"KEEL_SIMULATOR", "fail_dispatch=2,queue_error=22"}, {"KEEL_HSA_QUEUES", "1"}}, [] {
        TestGpu gpu;
        TestQueue& idle = gpu.new_queue();
        TestQueue& failing = gpu.new_queue();
        const TestMemory words = gpu.allocate(KEEL_MEMORY_PINNED);
        idle.run({gpu.launch("set", {words.address(), 2})});
        // More than the ring holds, so the call is still waiting for room when the ring stops.
        EXPECT_THROW(failing.submit(std::vector(20000, gpu.launch("set", {words.address(), 0}))),
                     base::Failure);
        EXPECT_EQ(failing.finish(), KEEL_ERROR_INTERNAL);
        EXPECT_THAT(table().error_message(), HasSubstr("the GPU refused a launch"));
        idle.run({gpu.launch("mix", {words.address(), 1})});
        EXPECT_THAT(first_words(words), Each(7));
      });
}

void expect_device_lost(const char* kernel, std::vector<uint64_t> arguments, const char* reason) {
  TestGpu gpu;
  TestQueue& failing = gpu.new_queue();
  TestQueue& dependent = gpu.new_queue();
  const TestMemory device = gpu.allocate(KEEL_MEMORY_DEVICE, kLarge);
  const TestMemory host = gpu.allocate(KEEL_MEMORY_PINNED, kLarge);
  const uint64_t sound = failing.submit({gpu.hold()});
  failing.submit({gpu.launch(kernel, std::move(arguments))});
  dependent.submit({failing.wait(), copy(host, device, kLarge)});
  gpu.release();
  for (TestQueue* queue : {&dependent, &failing}) {
    EXPECT_EQ(queue->finish(), KEEL_ERROR_DEVICE_LOST);
    EXPECT_THAT(table().error_message(), HasSubstr(reason));
  }
  EXPECT_EQ(failing.reached, sound);
  EXPECT_EQ(dependent.reached, 0u);
  keel_driver_queue_t* queue = nullptr;
  EXPECT_EQ(table().queue_create(gpu.device, 0, &queue), KEEL_ERROR_DEVICE_LOST);
}

TEST(Failure, AMemoryFaultLosesTheDeviceAndNamesThePage) {
  in_own_process({},
                 [] { expect_device_lost("set", {0x123040, 1}, "0x123000, which is not mapped"); });
}

// The other GPU's engine goes on, here for two seconds.
TEST(Failure, ADrainOutlastsTheCopiesOfAGpuThatIsLostWithAnother) {
  in_own_process({{"KEEL_SIMULATOR", "gpus=2,dma_mib_per_second=500"}}, [] {
    constexpr uint64_t kBytes = 50 << 20;
    TestGpu struck;
    TestGpu other(1);
    TestQueue& failing = struck.new_queue();
    TestQueue& copying = other.new_queue();
    const TestMemory device = other.allocate(KEEL_MEMORY_DEVICE, kBytes);
    const TestMemory host = other.allocate(KEEL_MEMORY_PINNED, kBytes);
    const TestMemory last = other.allocate(KEEL_MEMORY_PINNED, kLarge);
    std::ranges::fill(host.host(), 7);
    std::ranges::fill(last.host(), 0);
    const Command fault = struck.launch("set", {0x123040, 1});
    copying.submit(std::vector(20, copy(device, host, kBytes)));
    copying.submit({copy(last, device, kLarge)});
    failing.submit({fault});
    EXPECT_EQ(failing.finish(), KEEL_ERROR_DEVICE_LOST);
    EXPECT_EQ(copying.finish(), KEEL_ERROR_DEVICE_LOST);
    EXPECT_THAT(first_words(last), Each(7));
  });
}

TEST(Failure, ATrapLosesTheDevice) {
  in_own_process({}, [] { expect_device_lost("trap", {}, "a kernel trapped"); });
}

}  // namespace
}  // namespace keel::hsa
