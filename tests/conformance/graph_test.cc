// Graphs, and that batching changes no result.
#include <array>
#include <cstdlib>

#include "tests/conformance/suite.h"

namespace keel::conformance {
namespace {

Words combined(Words a, const Words& b) {
  for (size_t index = 0; index < a.size(); ++index) a[index] = a[index] * 5 ^ b[index];
  return a;
}

TEST_P(Conformance, GraphRunsBranchesAfterTheirDependencies) {
  constexpr uint32_t kCount = 10'000;
  const Words words = random_words(kCount);
  const Buffer source = upload(words);
  const Buffer left = poisoned(kCount);
  const Buffer right = poisoned(kCount);
  const Buffer out = poisoned(kCount);
  const Graph graph = device.create_graph();
  const uint32_t copied = graph.add(copy(source, left, 4 * kCount));
  const uint32_t empty = graph.add(copy(source, left, 0), {copied});
  const uint32_t first =
      graph.add(launch(kernel("stir"), groups(kCount), 64, {left, 1u, kCount}), {empty});
  const uint32_t filled = graph.add(fill(right, uint64_t{7} << 32 | 6));
  const uint32_t second =
      graph.add(launch(kernel("stir"), groups(kCount), 64, {right, 2u, kCount}), {filled, filled});
  graph.add(launch(kernel("combine"), groups(kCount), 64, {out, left, right, kCount}),
            {second, first});
  Words pattern(kCount);
  for (uint32_t index = 0; index < kCount; ++index) pattern[index] = 6 + index % 2;
  for (int replay = 0; replay < 3; ++replay) {
    queue.fill(out, kPoison);
    queue.replay(graph);
    EXPECT_TRUE(holds(out, combined(stirred(words, {1}), stirred(pattern, {2}))));
  }
}

TEST_P(Conformance, ReplayTakesTheGraphAsItIsWhenEnqueued) {
  const Words words = random_words(64);
  const Buffer buffer = upload(words);
  const Buffer other = poisoned(64);
  const Signal gate = Signal::create();
  queue.wait(gate, 1);
  {
    const Graph graph = device.create_graph();
    graph.add(launch(load_kernel(device, "stir"), 1, 64, {buffer, 1u, 64u}));
    graph.add(launch(kernel("stir"), 1, 64, {buffer, 2u, 64u}), {0});
    queue.replay(graph);
    graph.update(0, launch(kernel("stir"), 2, 32, {buffer, 3u, 64u}));
    queue.replay(graph);
    graph.update(1, copy(buffer, other, 256));
    queue.replay(graph);
    graph.add(launch(kernel("stir"), 1, 64, {other, 4u, 64u}), {1});
    queue.replay(graph);
  }
  gate.raise(1);
  EXPECT_TRUE(holds(buffer, stirred(words, {1, 2, 3, 2, 3, 3})));
  EXPECT_TRUE(holds(other, stirred(words, {1, 2, 3, 2, 3, 3, 4})));
}

TEST_P(Conformance, GraphReplaysOnSeveralQueues) {
  const Kernel stirrer = kernel("stir");
  const Graph graph = device.create_graph();
  const Words words = random_words(64);
  const std::array buffers = {upload(words), upload(words)};
  const std::array queues = {queue, device.create_queue()};
  graph.add(fill(buffers[0], 0u));
  Words expected = words;
  for (uint32_t round = 0; round < 40; ++round) {
    graph.update(0, launch(stirrer, 1, 64, {buffers[round % 2], round / 2, 64u}));
    queues[round % 2].replay(graph);
    if (round % 2 == 0) expected = stirred(expected, {round / 2});
  }
  queues[1].finish();
  for (const Buffer& buffer : buffers) EXPECT_TRUE(holds(buffer, expected));
}

// Random launches, copies and fills over a few buffers, with the host's version of each.
class Program {
 public:
  static constexpr uint32_t kCount = 128;
  static constexpr size_t kBuffers = 4;

  Program(const Device& device, uint32_t seed, Kernel stirrer, Kernel combiner)
      : random_(seed), stirrer_(std::move(stirrer)), combiner_(std::move(combiner)) {
    for (Buffer& buffer : buffers) buffer = device.allocate(4 * kCount);
  }

  // Gives `emit` a descriptor and the buffers that it uses.
  void step(const auto& emit) {
    const size_t to = steps_ < kBuffers ? steps_ : random_() % kBuffers;
    const size_t from = (to + 1 + random_() % (kBuffers - 1)) % kBuffers;
    const uint32_t value = random_();
    const uint32_t choice = steps_++ < kBuffers ? 0 : random_() % 64;
    if (choice == 0) {
      emit(fill(buffers[to], value), to, to);
      expected[to].assign(kCount, value);
    } else if (choice == 1) {
      emit(copy(buffers[from].view(4, 100), buffers[to], 100), to, from);
      std::copy_n(expected[from].begin() + 1, 25, expected[to].begin());
    } else if (choice < 24) {
      emit(launch(combiner_, 2, 64, {buffers[to], buffers[to], buffers[from], kCount}), to, from);
      expected[to] = combined(expected[to], expected[from]);
    } else {
      const uint32_t count = 1 + random_() % kCount;
      emit(launch(stirrer_, groups(count), 64, {buffers[to], value, count}), to, to);
      for (uint32_t index = 0; index < count; ++index)
        expected[to][index] = expected[to][index] * 3 + value;
    }
  }

  std::array<Buffer, kBuffers> buffers;
  std::array<Words, kBuffers> expected;

 private:
  std::mt19937 random_;
  const Kernel stirrer_;
  const Kernel combiner_;
  size_t steps_ = 0;
};

TEST_P(Conformance, RandomProgramsGiveTheSameResultsBatchedAndUnbatched) {
  const char* setting = std::getenv("KEEL_BATCHING");
  for (const uint32_t seed : {1, 2}) {
    for (const uint32_t flags : {0u, uint32_t{KEEL_QUEUE_UNBATCHED}}) {
      Program program(device, seed, kernel("stir"), kernel("combine"));
      const Queue own = device.create_queue(flags);
      const Signal gate = Signal::create();
      // Half runs as it comes. Half is held, which makes batches whatever the timing.
      for (int step = 0; step < 1600; ++step) {
        if (step == 800) own.wait(gate, 1);
        program.step([&](const auto& desc, size_t, size_t) { own.enqueue(desc); });
      }
      gate.raise(1);
      own.finish();
      const keel_queue_statistics_t statistics = own.statistics();
      EXPECT_EQ(statistics.commands, 1600);
      if (flags == KEEL_QUEUE_UNBATCHED || (setting && *setting == '0') ||
          device.number("batch_size") == 1) {
        EXPECT_EQ(statistics.batches, 1600);
      } else {
        EXPECT_LT(statistics.batches, 900);
      }
      for (size_t index = 0; index < Program::kBuffers; ++index)
        EXPECT_TRUE(holds(program.buffers[index], program.expected[index]));
    }
  }
}

TEST_P(Conformance, RandomGraphsGiveTheSequentialResult) {
  for (const uint32_t seed : {3, 4, 5}) {
    Program program(device, seed, kernel("stir"), kernel("combine"));
    const Graph graph = device.create_graph();
    std::array<std::vector<uint32_t>, Program::kBuffers> last_use;
    for (int step = 0; step < 200; ++step) {
      program.step([&](const auto& desc, size_t to, size_t from) {
        std::vector<uint32_t> dependencies = last_use[to];
        dependencies.insert(dependencies.end(), last_use[from].begin(), last_use[from].end());
        last_use[to] = last_use[from] = {graph.add(desc, dependencies)};
      });
    }
    queue.replay(graph);
    for (size_t index = 0; index < Program::kBuffers; ++index)
      EXPECT_TRUE(holds(program.buffers[index], program.expected[index]));
  }
}

TEST_P(Conformance, LongRunsOfMixedLaunchesKeepTheirOrder) {
  const Kernel stirrer = kernel("stir");
  const Kernel combiner = kernel("combine");
  const Words other = random_words(64);
  const Buffer constant = upload(other);
  Words words = random_words(64);
  const Buffer buffer = upload(words);
  // The first run goes as it comes, and the second is held, which makes whole batches.
  const Signal gate = Signal::create();
  for (uint32_t step = 0; step < 3000; ++step) {
    if (step == 2000) queue.wait(gate, 1);
    const uint32_t width = 1 << random() % 3;
    if (random() % 2) {
      queue.launch(stirrer, width, 64 / width, {buffer, step, 64u});
      words = stirred(words, {step});
    } else {
      queue.launch(combiner, width, 64 / width, {buffer, buffer, constant, 64u});
      words = combined(words, other);
    }
  }
  gate.raise(1);
  EXPECT_TRUE(holds(buffer, words));
}

TEST_P(Conformance, BatchesOutliveTheModulesOfEarlierOnes) {
  Words words = random_words(64);
  const Buffer buffer = upload(words);
  for (uint32_t round = 0; round < 3; ++round) {
    const Signal gate = Signal::create();
    queue.wait(gate, 1);
    {
      const Kernel stirrer = load_kernel(device, "stir");
      for (uint32_t value = 0; value < 400; ++value, words = stirred(words, {value - 1}))
        stir(queue, stirrer, buffer, value);
    }
    gate.raise(1);
    ASSERT_TRUE(holds(buffer, words));
    device.trim();  // Returns once the module is unloaded.
  }
}

}  // namespace
}  // namespace keel::conformance
