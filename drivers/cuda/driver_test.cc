// The driver's batching and error paths, on the stand-in for libcuda.
#include <dlfcn.h>
#include <gtest/gtest.h>
#include <sched.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <filesystem>
#include <fstream>
#include <random>
#include <thread>

#include "base/embedded_files.h"
#include "base/text.h"
#include "keel/keel.hpp"
#include "tests/support/cuda/stand_in.h"

namespace keel::conformance {
base::EmbeddedFiles code();
}

namespace keel::cuda {
namespace {

using Words = std::vector<uint32_t>;

// Holds the stand-in's lock until the end of the expression.
struct Locked {
  stand_in::State* operator->() const { return state; }

  // Once it is loaded, the driver gets it by its soname.
  static inline stand_in::State* const state = reinterpret_cast<stand_in::State* (*)()>(
      dlsym(dlopen("tests/support/cuda/libcuda.so.1", RTLD_NOW), "keel_stand_in"))();
  const std::lock_guard<std::recursive_mutex> lock{state->mutex};
};

void fail_call(int count, const char* name, CUresult failure) {
  const Locked state;
  state->failing_call = count;
  state->failing_name = name;
  state->failure = failure;
  state->failed.clear();
}

void interrupt(const char* name, std::function<void()> interruption) {
  const Locked state;
  state->interrupted_name = name;
  state->interruption = std::move(interruption);
}

// Asks until it is true, for half a minute at most.
bool eventually(const std::function<bool()>& condition) {
  for (int nap = 0; nap < 30'000 && !condition(); ++nap)
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  return condition();
}

Kernel load_stir(const Device& device) {
  return device.load(conformance::code().find("kernels.ptx")).kernel("stir");
}

// Gives what the launches do to a zero. They are held until all are enqueued. With several shapes,
// no batch repeats.
uint32_t stir_in_batches(const Queue& queue, const Kernel& stir, const Buffer& word,
                         uint32_t launches, uint32_t shapes = 1) {
  const Signal gate = Signal::create();
  queue.fill(word, 0u);
  queue.wait(gate, 1);
  uint32_t expected = 0;
  static uint32_t value = 0;  // Never the same again, so that a stale node shows.
  static std::mt19937 random;
  for (const uint32_t end = value + launches; value < end; ++value) {
    queue.launch(stir, 1 + random() % shapes, 1, {word, value, 1u});
    expected = expected * 3 + value;
  }
  gate.raise(1);
  return expected;
}

// One step of an application: launches with many shapes, of which every tenth gets `round`. Gives
// what it does to `word`.
uint32_t run_step(const Queue& queue, const Kernel& stir, const Buffer& word, uint32_t before,
                  uint32_t round) {
  const Signal gate = Signal::create();
  queue.wait(gate, 1);
  for (uint32_t index = 0; index < 100; ++index) {
    const uint32_t value = index % 10 == 0 ? round : index;
    queue.launch(stir, 1 + index, 1, {word, value, 1u});
    before = before * 3 + value;
  }
  gate.raise(1);
  queue.finish();
  return before;
}

class CudaDriver : public testing::Test {
 protected:
  // Puts the GPUs on a node that has one of this process's processors.
  static void SetUpTestSuite() {
    const std::string root = testing::TempDir() + "sys";
    const std::string gpu = root + "/bus/pci/devices/0400:400:400.0";
    std::filesystem::create_directories(gpu);
    const int own = sched_getcpu();
    std::ofstream(gpu + "/local_cpulist") << "1020," << own << '-' << own << ",1022-1023\n";
    setenv("KEEL_SYSFS", root.c_str(), 1);
  }

  void SetUp() override {
    static std::once_flag opened;  // A device's first module brings what it keeps for ever.
    std::call_once(opened, [&] {
      for (const Device& each : instance.devices()) {
        load_stir(each);
        each.trim();
      }
      Locked()->live.clear();
    });
    Locked()->calls.clear();
  }

  void TearDown() override {
    fail_call(0, "", CUDA_SUCCESS);
    EXPECT_EQ(leaks(), "");
  }

  // The stand-in's objects that are still alive once Keel has had time to free them.
  std::string leaks() const {
    std::string leaked;
    for (int attempt = 0; attempt < 20'000; ++attempt) {
      device.trim(KEEL_MEMORY_DEVICE);
      device.trim(KEEL_MEMORY_PINNED);
      leaked.clear();
      for (const auto& [kind, count] : std::map(Locked()->live))
        leaked += count != 0 ? kind + " " : "";
      if (leaked.empty()) break;
      std::this_thread::sleep_for(std::chrono::microseconds(200));
    }
    return leaked;
  }

  // A little of everything. False if a result is wrong.
  bool use_the_device() const {
    static Words host(20'000, 7);
    const Kernel stir = load_stir(device);
    const Queue queue = device.create_queue();
    const Queue other = device.create_queue();
    const struct Finisher {
      ~Finisher() {
        for (const Queue* each : queues) keel_queue_finish(each->get(), KEEL_FOREVER);
      }
      std::array<const Queue*, 2> queues;
    } finisher{{&queue, &other}};
    const Buffer word = device.allocate(4);
    const Buffer large = device.allocate(80'000);
    const Buffer registered = device.register_memory(host.data(), 400);
    uint32_t expected = 0;
    for (int round = 0; round < 6; ++round) expected = stir_in_batches(queue, stir, word, 3);
    const Graph graph = device.create_graph();
    graph.add(launch(stir, 1, 1, {word, 1u, 1u}));
    graph.add(copy(registered, large, 4), {0});
    queue.write(large, host);
    queue.replay(graph);
    graph.update(0, launch(stir, 1, 1, {word, 2u, 1u}));
    other.wait(queue.timeline(), queue.replay(graph));
    return other.read<uint32_t>(word) == Words{(expected * 3 + 1) * 3 + 2};
  }

  const Instance instance = Instance::create("cuda");
  const Device device = instance.device("cuda:0");
};

TEST_F(CudaDriver, BatchesThatNeverRepeatTravelInRewrittenGraphsWithOneEventEach) {
  const Queue queue = device.create_queue();
  const Buffer word = device.allocate(4);
  const uint32_t expected = stir_in_batches(queue, load_stir(device), word, 6400, 100);
  queue.finish();
  auto calls = Locked()->calls;
  EXPECT_EQ(calls["cuLaunchKernelEx"], 3 * 64);  // Until a chain is worth building.
  EXPECT_EQ(calls["cuGraphInstantiateWithFlags"], 2);
  EXPECT_EQ(calls["cuGraphLaunch"], 2 * 97);
  EXPECT_EQ(calls["cuEventRecord"], 1 + 100);
  EXPECT_EQ(queue.read<uint32_t>(word), Words{expected});
}

TEST_F(CudaDriver, SequenceThatRepeatsHasOnlyItsChangesRewritten) {
  const Queue queue = device.create_queue();
  const Buffer word = device.allocate(4);
  const Kernel stir = load_stir(device);
  queue.write(word, Words{0});
  uint32_t expected = 0;
  for (uint32_t round = 0; round < 3; ++round)
    expected = run_step(queue, stir, word, expected, round);
  EXPECT_GE(Locked()->calls["cuGraphAddDependencies"], 100 - 2);  // Early, within two batches.
  for (const auto& [round, rewrites] : {std::pair(7, 10), {8, 10}, {8, 0}}) {
    Locked()->calls.clear();
    expected = run_step(queue, stir, word, expected, round);
    auto calls = Locked()->calls;
    EXPECT_EQ(calls["cuGraphLaunch"], 2);
    EXPECT_EQ(calls["cuGraphExecKernelNodeSetParams"], rewrites);
    EXPECT_EQ(calls["cuLaunchKernelEx"] + calls["cuGraphInstantiateWithFlags"], 0);
  }
  // Two sets of arguments that take turns each get graphs of their own.
  for (uint32_t round = 0; round < 20; ++round) {
    Locked()->calls.clear();
    expected = run_step(queue, stir, word, expected, round % 2);
  }
  EXPECT_EQ(Locked()->calls["cuGraphExecKernelNodeSetParams"], 0);
  EXPECT_EQ(queue.read<uint32_t>(word), Words{expected});
}

TEST_F(CudaDriver, ModuleStopsLaunchingEarlyOnceItsConstantsCanChange) {
  const std::string ptx = base::concat(conformance::code().find("kernels.ptx"), ".const .u32 c;\n");
  const Module module = device.load(ptx);
  const Queue queue = device.create_queue();
  const Buffer word = device.allocate(4);
  const Graph graph = queue.capture([&] {
    for (int node = 0; node < 3; ++node) queue.launch(module.kernel("stir"), 1, 1, {word, 1u, 1u});
  });
  queue.replay(graph);
  EXPECT_EQ(Locked()->calls["cuGraphAddDependencies"], 2);
  module.variable("c");
  queue.replay(graph);
  queue.finish();
  EXPECT_EQ(Locked()->calls["cuGraphInstantiateWithFlags"], 2);
  EXPECT_EQ(Locked()->calls["cuGraphAddDependencies"], 2);
}

TEST_F(CudaDriver, UploadsFillsAndIndirectLaunchesShareBatchesUntilAGridIsTooLarge) {
  const Queue queue = device.create_queue();
  const Kernel stir = load_stir(device);
  const Buffer words = device.allocate(8);
  const Buffer grid = device.allocate(12);
  const keel_launch_indirect_t indirect{
      {sizeof(indirect), KEEL_LAUNCH_EXTENSION_INDIRECT}, grid.get(), 0};
  const uint32_t count = 1;
  constexpr uint32_t kSteps = 200;
  constexpr uint32_t kBadStep = 190;
  std::vector<std::array<uint32_t, 3>> grids(kSteps);
  queue.write(words, Words{0, 0});
  const Signal gate = Signal::create();
  queue.wait(gate, 1);
  uint32_t expected = 0;
  for (uint32_t step = 0; step < kSteps; ++step) {
    grids[step] = {step == kBadStep ? UINT32_MAX : step % 3, 1, 1};
    queue.copy(grids[step].data(), grid, 12);
    const std::vector<Argument> arguments = {words, step, count};
    keel_launch_t desc = launch(stir, 1, 1, arguments);
    desc.extensions = &indirect.header;
    queue.enqueue(desc);
    queue.fill(words.view(4, 4), step);
    if (step < kBadStep && step % 3 != 0) expected = expected * 3 + step;
  }
  gate.raise(1);
  EXPECT_EQ(keel_queue_finish(queue.get(), KEEL_FOREVER), KEEL_ERROR_INVALID_ARGUMENT);
  constexpr uint64_t kBadPoint = 2 + 3 * kBadStep + 2;
  EXPECT_EQ(keel_signal_wait(queue.timeline().get(), kBadPoint - 1, 0), KEEL_OK);
  EXPECT_EQ(keel_signal_wait(queue.timeline().get(), kBadPoint, 0), KEEL_ERROR_INVALID_ARGUMENT);
  EXPECT_LT(queue.statistics().batches, 20);
  EXPECT_EQ(device.create_queue().read<uint32_t>(words), (Words{expected, kBadStep - 1}));
}

TEST_F(CudaDriver, IdleQueueLaunchesAtOnce) {
  const Queue queue = device.create_queue();
  queue.launch(load_stir(device), 1, 1, {device.allocate(4), 1u, 0u});
  EXPECT_EQ(Locked()->calls["cuLaunchKernelEx"], 1);
}

TEST_F(CudaDriver, ChainThatCannotBeRewrittenFallsBackToPlainLaunches) {
  const Queue queue = device.create_queue();
  const Buffer word = device.allocate(4);
  fail_call(70, "cuGraphExecKernelNodeSetParams", CUDA_ERROR_INVALID_VALUE);
  const uint32_t expected = stir_in_batches(queue, load_stir(device), word, 1000);
  EXPECT_EQ(queue.read<uint32_t>(word), Words{expected});
  EXPECT_EQ(Locked()->failed, "cuGraphExecKernelNodeSetParams");
}

TEST_F(CudaDriver, AnotherThreadRewritesHalfOfAMixedBatch) {
  constexpr const char* kRewrite = "cuGraphExecKernelNodeSetParams";
  const Queue queue = device.create_queue();
  const Buffer word = device.allocate(4);
  const Kernel stir = load_stir(device);
  stir_in_batches(queue, stir, word, 640, 3);
  queue.finish();
  const Queue other = device.create_queue();
  const Buffer other_word = device.allocate(4);
  for (const int failing : {0, 5}) {
    // The monitor cannot assist if it is the one that sends. So it is held in another queue's
    // launch until this thread has begun to rewrite the first half.
    std::atomic<bool> monitor_is_held = false, sending = false;
    interrupt("cuLaunchKernelEx", [&] {
      monitor_is_held = true;
      eventually([&] { return sending.load(); });
    });
    const Signal gate = Signal::create();
    other.wait(gate, 1);
    other.launch(stir, 1, 1, {other_word, 1u, 1u});
    gate.raise(1);
    ASSERT_TRUE(eventually([&] { return monitor_is_held.load(); }));

    bool assisted = false;
    interrupt(kRewrite, [&] {
      const int enough = Locked()->calls[kRewrite] + (failing ? failing : 32);
      fail_call(failing, kRewrite, CUDA_ERROR_INVALID_VALUE);
      sending = true;
      assisted = eventually([&] { return Locked()->calls[kRewrite] >= enough; });
    });
    const uint32_t expected = stir_in_batches(queue, stir, word, 64, 3);
    queue.finish();
    other.finish();
    EXPECT_EQ(queue.read<uint32_t>(word), Words{expected});
    EXPECT_TRUE(assisted);
    EXPECT_EQ(Locked()->failed, failing ? kRewrite : "");
  }
}

TEST_F(CudaDriver, ChainsDoNotTouchUnloadedFunctions) {
  const Queue queue = device.create_queue();
  const Buffer word = device.allocate(4);
  for (int round = 1; round <= 3; ++round) {
    const uint32_t expected = stir_in_batches(queue, load_stir(device), word, 640);
    EXPECT_EQ(queue.read<uint32_t>(word), Words{expected});
    device.trim();
    EXPECT_EQ(Locked()->live["module"], 0);
  }
}

TEST_F(CudaDriver, UnloadWaitsForAChainThatIsBeingRewritten) {
  const Queue queue = device.create_queue();
  const Buffer word = device.allocate(4);
  Kernel old = load_stir(device);
  stir_in_batches(queue, old, word, 640);
  queue.finish();
  interrupt("cuGraphExecKernelNodeSetParams", [&] {
    old = {};
    std::this_thread::sleep_for(std::chrono::milliseconds(200));
  });
  const uint32_t expected = stir_in_batches(queue, load_stir(device), word, 640);
  EXPECT_EQ(queue.read<uint32_t>(word), Words{expected});
  EXPECT_EQ(old.get(), nullptr);
}

TEST_F(CudaDriver, TransfersAreCutWhereRegistrationsMeet) {
  alignas(16) static std::array<uint8_t, 4096> host{};
  const Queue queue = device.create_queue();
  const Buffer inner = device.register_memory(&host[1001], 50);
  const Buffer whole = device.register_memory(host.data(), host.size());
  const Buffer there = device.allocate(host.size());
  std::array<uint8_t, 16> pattern{};
  std::ranges::generate(pattern, [next = 0]() mutable { return ++next; });
  queue.fill(whole, pattern);
  queue.copy(whole, there, host.size());
  const auto bytes = queue.read<uint8_t>(there);
  for (size_t at = 0; at < bytes.size(); ++at) ASSERT_EQ(bytes[at], at % 16 + 1) << at;
}

TEST_F(CudaDriver, ImportRefusesAnOffsetThatWrapsRound) {
  const Buffer buffer = device.allocate(256);
  const keel_native_t native{sizeof(native), 0, {buffer.info().device_address + 8}, -uint64_t{8}};
  keel_buffer_t* imported = nullptr;
  EXPECT_EQ(keel_buffer_import(device.get(), &native, 8, nullptr, nullptr, &imported),
            KEEL_ERROR_INVALID_ARGUMENT);
}

TEST_F(CudaDriver, ReplayIsNotOrderedBehindAnotherQueuesReplay) {
  const std::array queues = {device.create_queue(), device.create_queue(), device.create_queue()};
  const Buffer word = device.allocate(4);
  const Kernel stir = load_stir(device);
  const Graph graph = device.create_graph();
  graph.add(launch(stir, 1, 1, {word, 1u, 1u}));
  queues[0].write(word, Words{0});
  Locked()->ordered_launches = 0;
  Locked()->paused = true;
  for (const int index : {0, 1, 0, 1}) queues[index].replay(graph);
  Locked()->paused = false;
  for (const Queue& queue : queues) queue.finish();
  // An executable that is idle serves the next queue, with the nodes as they are by then.
  graph.update(0, launch(stir, 1, 1, {word, 2u, 1u}));
  queues[2].replay(graph);
  EXPECT_EQ(queues[2].read<uint32_t>(word), Words{40 * 3 + 2});
  EXPECT_EQ(Locked()->ordered_launches, 0);
  EXPECT_EQ(Locked()->calls["cuGraphInstantiateWithFlags"], 2);
}

TEST_F(CudaDriver, QueueWorksWhereAStreamCannotWriteToMemory) {
  const Queue queue = device.create_queue();
  const Buffer word = device.allocate(4);
  fail_call(1, "cuStreamWriteValue32", CUDA_ERROR_NOT_SUPPORTED);
  for (const uint32_t value : {5, 6}) {
    queue.fill(word, value);
    EXPECT_EQ(queue.read<uint32_t>(word), Words{value});
  }
  EXPECT_EQ(Locked()->calls["cuStreamWriteValue32"], 1);
}

TEST_F(CudaDriver, IdleMemoryGoesBackWithNoCallThatHoldsUpOtherLaunches) {
  const Queue queue = device.create_queue();
  queue.write(device.allocate(1 << 20), Words(1 << 18));
  device.allocate(4, KEEL_MEMORY_PINNED);
  EXPECT_TRUE(eventually([&] { return device.pool_statistics().held_bytes == 0; }));
  std::this_thread::sleep_for(std::chrono::milliseconds(100));  // For the rest of that sweep.
  auto calls = Locked()->calls;
  EXPECT_EQ(calls["cuMemFreeAsync"], 1);
  EXPECT_EQ(calls["cuMemFree"] + calls["cuMemFreeHost"], 0);

  fail_call(1, "cuMemFreeAsync", CUDA_ERROR_NOT_SUPPORTED);
  device.allocate(4);
  device.trim();
  EXPECT_EQ(Locked()->calls["cuMemFree"], 1);
}

int usable_processors() {
  cpu_set_t processors;
  sched_getaffinity(0, sizeof(processors), &processors);
  return CPU_COUNT(&processors);
}

TEST_F(CudaDriver, PinnedMemoryAndStagingThreadsStayOnTheDevicesNode) {
  const int all = usable_processors();
  if (all < 2) GTEST_SKIP() << "needs two processors";
  int seen = 0;
  const auto look = [&] { seen = usable_processors(); };
  interrupt("cuMemHostAlloc", look);
  device.allocate(4096, KEEL_MEMORY_PINNED, KEEL_BUFFER_UNPOOLED);
  EXPECT_EQ(std::exchange(seen, 0), 1);
  EXPECT_EQ(usable_processors(), all);

  // The node is too small for a copy that several threads share.
  const Queue queue = device.create_queue();
  const std::shared_ptr<FILE> zeros(std::fopen("/dev/zero", "r"), std::fclose);
  for (const auto& [bytes, expected] : {std::pair(1 << 18, 1), {1 << 22, all}}) {
    interrupt("cuMemcpyAsync", look);
    queue.copy_from_file(fileno(zeros.get()), device.allocate(bytes), 0);
    queue.finish();
    EXPECT_EQ(std::exchange(seen, 0), expected);
  }
}

TEST_F(CudaDriver, FaultLosesTheDeviceAndNoOther) {
  const Device doomed = instance.device("cuda:1");
  const Queue queue = doomed.create_queue();
  fail_call(1, "cuEventQuery", CUDA_ERROR_ILLEGAL_ADDRESS);
  // The stand-in fails only once, and then finishes the fill. So there is more work behind it.
  const Signal gate = Signal::create();
  queue.wait(gate, 1);
  queue.fill(doomed.allocate(4, KEEL_MEMORY_DEVICE, KEEL_BUFFER_UNPOOLED), 1u);
  queue.wait(gate, 2);
  gate.raise(1);
  EXPECT_EQ(keel_queue_finish(queue.get(), KEEL_FOREVER), KEEL_ERROR_DEVICE_LOST);
  EXPECT_STREQ(keel_error_message(),
               "cuda:1: cannot finish the queue's work: injected (CUDA_ERROR_INJECTED, 700)");
  EXPECT_THROW(doomed.allocate(4), Error);
  EXPECT_TRUE(use_the_device());
}

}  // namespace
}  // namespace keel::cuda
