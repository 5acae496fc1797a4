// Capturing what is enqueued as a graph, and the memory that is allocated meanwhile.
#include <atomic>
#include <thread>

#include "tests/conformance/suite.h"

namespace keel::conformance {
namespace {

constexpr uint32_t kCount = 64;
constexpr uint64_t kBytes = 4 * kCount;

uint64_t used_bytes(const Device& device) { return device.pool_statistics().used_bytes; }

// Waits for what earlier tests have released, so that `used_bytes` stands still.
uint64_t settled_bytes(const Device& device) {
  device.trim();
  return used_bytes(device);
}

// The vendor's handle and the offset in it, which every driver has.
std::pair<uint64_t, uint64_t> place_of(const Buffer& buffer) {
  const auto native = result_of<keel_native_t>(keel_buffer_native, buffer.get());
  return {native.handles[0], native.offset};
}

TEST_P(Conformance, CapturedWorkRunsInOrderAndOnlyWhenReplayed) {
  const Kernel stirrer = kernel("stir");
  const Buffer buffer = poisoned(kCount);
  const Buffer total = upload(Words(kCount, 1));
  const Buffer result = poisoned(kCount);
  const uint64_t before = queue.statistics().last_point;
  const Graph graph = queue.capture([&] {
    EXPECT_EQ(queue.fill(buffer, 7u), before);
    EXPECT_EQ(stir(queue, stirrer, buffer, 1), before);
    stir(queue, stirrer, buffer, 2);
    EXPECT_EQ(queue.copy(buffer, result, kBytes), before);
    stir(queue, stirrer, total, 5);
  });
  EXPECT_EQ(queue.statistics().last_point, before);
  EXPECT_TRUE(holds(result, Words(kCount, kPoison)));
  queue.replay(graph);
  queue.replay(graph);
  EXPECT_TRUE(holds(result, stirred(Words(kCount, 7), {1, 2})));
  EXPECT_TRUE(holds(total, stirred(Words(kCount, 1), {5, 5})));
}

TEST_P(Conformance, CapturedNodesAreNumberedInTheOrderOfTheCalls) {
  const Kernel stirrer = kernel("stir");
  const Buffer buffer = poisoned(kCount);
  EXPECT_FALSE(queue.capture_info().is_capturing);
  queue.begin_capture();
  queue.fill(buffer, 7u);
  queue.copy(buffer, buffer, 0);
  queue.wait(Signal::create(1), 1);
  const Buffer temporary = queue.allocate(kBytes);
  EXPECT_REFUSED(queue.copy(buffer, temporary, kBytes + 1), INVALID_ARGUMENT, "past the end");
  EXPECT_TRUE(queue.capture_info().is_capturing);
  EXPECT_EQ(queue.capture_info().node_count, 2);
  stir(queue, stirrer, buffer, 1);
  stir(queue, stirrer, buffer, 2);
  const Graph graph = queue.end_capture();
  graph.update(2, launch(stirrer, 1, kCount, {buffer, 9u, kCount}));
  queue.replay(graph);
  EXPECT_TRUE(holds(buffer, stirred(Words(kCount, 7), {9, 2})));
}

TEST_P(Conformance, ReplayInACaptureAddsTheNodesThatItsGraphHasThen) {
  const Kernel stirrer = kernel("stir");
  const Buffer left = poisoned(kCount);
  const Buffer right = poisoned(kCount);
  const Buffer result = poisoned(kCount);
  const auto stirring = [&](const Graph& graph, uint32_t index, const Buffer& on, uint32_t value) {
    graph.update(index, launch(stirrer, 1, kCount, {on, value, kCount}));
  };
  // Two branches, of which the longer does not end in the last node.
  const Graph inner = device.create_graph();
  inner.add(launch(stirrer, 1, kCount, {left, 1u, kCount}));
  inner.add(launch(stirrer, 1, kCount, {left, 2u, kCount}), {0});
  inner.add(launch(stirrer, 1, kCount, {left, 3u, kCount}), {1});
  inner.add(launch(stirrer, 1, kCount, {right, 4u, kCount}));
  for (int update = 0; update < 7; ++update) stirring(inner, 0, left, 1);
  const Graph outer = queue.capture([&] {
    queue.fill(left, 5u);
    queue.fill(right, 6u);
    queue.replay(inner);
    queue.replay(device.create_graph());
    queue.replay(inner);
    queue.copy(left, result, kBytes);
    EXPECT_EQ(queue.capture_info().node_count, 11);
  });
  stirring(inner, 1, left, 100);
  queue.replay(outer);
  EXPECT_TRUE(holds(result, stirred(Words(kCount, 5), {1, 2, 3, 1, 2, 3})));
  EXPECT_TRUE(holds(right, stirred(Words(kCount, 6), {4, 4})));
  stirring(outer, 6, left, 8);
  queue.replay(outer);
  EXPECT_TRUE(holds(result, stirred(Words(kCount, 5), {1, 2, 3, 8, 2, 3})));
}

TEST_P(Conformance, CaptureRefusesWhatNoGraphHoldsAndGoesOn) {
  const Buffer buffer = poisoned(kCount);
  const Signal signal = Signal::create();
  const Signal failed = Signal::create();
  failed.fail(KEEL_ERROR_ABORTED, "as planned");
  Words words(kCount);
  uint64_t nanoseconds = 0;
  keel_native_t stream{sizeof(stream)};
  EXPECT_REFUSED(queue.end_capture(), INVALID_ARGUMENT, "not capturing");
  const Graph graph = queue.capture([&] {
    queue.fill(buffer, 7u);
    EXPECT_REFUSED(queue.begin_capture(), INVALID_ARGUMENT, "already capturing");
    EXPECT_REFUSED(queue.wait(signal, 1), UNSUPPORTED, "not yet reached cannot be captured");
    EXPECT_REFUSED(queue.wait(failed, 1), ABORTED, "as planned");
    EXPECT_REFUSED(queue.signal(signal, 1), UNSUPPORTED, "a signal cannot be captured");
    EXPECT_REFUSED(queue.call([] {}), UNSUPPORTED, "a host function cannot be captured");
    EXPECT_REFUSED(queue.timestamp(&nanoseconds), UNSUPPORTED, "a timestamp cannot be captured");
    EXPECT_REFUSED(queue.read(buffer, words), UNSUPPORTED, "a blocking read or write");
    EXPECT_REFUSED(queue.write(buffer, words), UNSUPPORTED, "a blocking read or write");
    EXPECT_REFUSED(queue.finish(), UNSUPPORTED, "to finish cannot be captured");
    EXPECT_REFUSED(keel_queue_begin_native(queue.get(), kPatience, &stream), UNSUPPORTED,
                   "native stream cannot be captured");
    EXPECT_REFUSED(keel_queue_wait_native(queue.get(), 0, 0, nullptr), UNSUPPORTED, "captured");
    EXPECT_REFUSED(keel_queue_signal_native(queue.get(), 0, 0, nullptr), UNSUPPORTED, "captured");
    EXPECT_REFUSED(keel_queue_launch(queue.get(), nullptr, nullptr), INVALID_ARGUMENT, "null");
    EXPECT_REFUSED(queue.allocate(UINT64_MAX), OUT_OF_MEMORY, "largest allocation");
    stir(queue, kernel("stir"), buffer, 1);
    EXPECT_EQ(queue.capture_info().node_count, 2);
  });
  queue.replay(graph);
  EXPECT_TRUE(holds(buffer, stirred(Words(kCount, 7), {1})));
  EXPECT_EQ(signal.value(), 0);
}

TEST_P(Conformance, CaptureCannotBeginWhileTheStreamIsLent) {
  REQUIRE("native_streams");
  result_of<keel_native_t>(keel_queue_begin_native, queue.get(), kPatience);
  EXPECT_REFUSED(queue.begin_capture(), INVALID_ARGUMENT, "stream is lent");
  check(keel_queue_end_native(queue.get(), nullptr));
  expect_usable();
}

TEST_P(Conformance, WorkFromBeforeACaptureRunsDuringIt) {
  const Buffer pinned = poisoned(kCount, KEEL_MEMORY_PINNED);
  const Signal gate = Signal::create();
  queue.wait(gate, 1);
  const uint64_t filled = queue.fill(pinned, 3u);
  queue.capture([&] {
    EXPECT_EQ(queue.wait(queue.timeline(), filled), filled);
    queue.fill(pinned, 4u);
    gate.raise(1);
    queue.timeline().wait(filled, kPatience);
    EXPECT_EQ(std::ranges::count(pinned.host<uint32_t>(), 3), kCount);
  });
}

TEST_P(Conformance, OperationOfAnotherThreadIsEitherCapturedOrRun) {
  constexpr uint32_t kLaunches = 300;
  const Kernel stirrer = kernel("stir");
  const Buffer buffer = upload(Words(kCount, 1));
  std::atomic<uint32_t> launched = 0;
  std::vector<Graph> graphs;
  queue.begin_capture();
  std::jthread other([&] {
    for (; launched < kLaunches; ++launched) stir(queue, stirrer, buffer, 1);
  });
  EXPECT_TRUE(eventually([&] { return launched > 0; }));
  EXPECT_GT(queue.capture_info().node_count, 0);
  graphs.push_back(queue.end_capture());
  while (launched < kLaunches && graphs.size() < 50)
    graphs.push_back(queue.capture([] { std::this_thread::yield(); }));
  other.join();
  for (const Graph& graph : graphs) queue.replay(graph);
  Words expected(kCount, 1);
  for (uint32_t launch = 0; launch < kLaunches; ++launch) expected = stirred(expected, {1});
  EXPECT_TRUE(holds(buffer, expected));
}

TEST_P(Conformance, CapturedLoopNeedsOnlyItsPeakMemory) {
  constexpr uint64_t kLarge = 1 << 20;
  const Kernel stirrer = kernel("stir");
  const Words words = random_words(kCount);
  const Buffer input = upload(words);
  const uint64_t before = settled_bytes(device);
  Buffer state = input;
  Words expected = words;
  const Graph graph = queue.capture([&] {
    for (uint32_t step = 0; step < 20; ++step) {
      const Buffer next = queue.allocate(kLarge).view(0, kBytes);
      queue.copy(state, next, kBytes);
      stir(queue, stirrer, next, step);
      state = next;
      expected = stirred(expected, {step});
    }
  });
  EXPECT_LT(used_bytes(device), before + 3 * kLarge);
  for (int replay = 0; replay < 2; ++replay) {
    queue.fill(state, kPoison);
    queue.replay(graph);
    EXPECT_TRUE(holds(state, expected));
  }
}

TEST_P(Conformance, CapturedMemoryLivesAsLongAsTheGraphAndItsReplays) {
  constexpr uint64_t kLarge = 1 << 20;
  const Buffer other = poisoned(kCount);
  const Signal gate = Signal::create();
  const uint64_t before = settled_bytes(device);
  Buffer kept;
  Graph graph = queue.capture([&] {
    const Buffer unused = queue.allocate(kLarge);
    const Buffer replaced = queue.allocate(kLarge);
    queue.fill(replaced, 1u);
    kept = queue.allocate(kBytes);
    queue.fill(kept, 2u);
  });
  graph.update(0, fill(other, 3u));
  graph = queue.capture([&] { queue.replay(graph); });
  EXPECT_GE(settled_bytes(device), before + 2 * kLarge);
  queue.wait(gate, 1);
  queue.replay(graph);
  graph = {};
  EXPECT_GE(settled_bytes(device), before + 2 * kLarge);
  gate.raise(1);
  EXPECT_TRUE(holds(kept, Words(kCount, 2)));
  EXPECT_TRUE(eventually([&] { return used_bytes(device) < before + kLarge; }));
}

TEST_P(Conformance, CaptureTakesNoMemoryThatEarlierWorkStillUses) {
  const Buffer early = poisoned(kCount);
  const Signal gate = Signal::create();
  {
    const Buffer temporary = queue.allocate(kBytes);
    queue.timeline().wait(queue.fill(temporary, 1u), kPatience);
    queue.wait(gate, 1);
    queue.copy(temporary, early, kBytes);
  }
  const Graph graph = queue.capture([&] { queue.fill(queue.allocate(kBytes), 2u); });
  const Queue second = device.create_queue();
  second.replay(graph);
  second.finish();
  gate.raise(1);
  EXPECT_TRUE(holds(early, Words(kCount, 1)));
}

TEST_P(Conformance, CaptureReusesOnlyMemoryThatNothingElseHasUsed) {
  const Queue second = device.create_queue();
  const Signal gate = Signal::create();
  const auto is_reused_after = [&](keel_memory_kind_t kind, const auto& use) {
    Buffer buffer = queue.allocate(12 * kBytes, kind);
    const auto place = place_of(buffer);
    queue.fill(buffer, 1u);
    use(buffer);
    buffer = {};
    return place_of(queue.allocate(12 * kBytes, kind)) == place;
  };
  queue.capture([&] {
    Buffer view;
    EXPECT_TRUE(is_reused_after(KEEL_MEMORY_DEVICE, [](const Buffer&) {}));
    EXPECT_FALSE(is_reused_after(KEEL_MEMORY_PINNED, [](const Buffer&) {}));
    EXPECT_FALSE(is_reused_after(KEEL_MEMORY_DEVICE, [&](auto& it) { view = it.view(0, 4); }));
    EXPECT_FALSE(is_reused_after(KEEL_MEMORY_DEVICE, [&](auto& it) { second.fill(it, 2u); }));
    EXPECT_FALSE(is_reused_after(KEEL_MEMORY_DEVICE, [&](auto& it) { it.retain_until(gate, 1); }));
    EXPECT_FALSE(is_reused_after(KEEL_MEMORY_DEVICE,
                                 [&](auto& it) { second.capture([&] { second.fill(it, 2u); }); }));
  });
  gate.raise(1);
  second.finish();
}

TEST_P(Conformance, CaptureThatIsAbandonedLetsGoOfItsMemory) {
  constexpr uint64_t kLarge = 1 << 20;
  const uint64_t before = settled_bytes(device);
  const auto record = [&](const Queue& on) {
    on.fill(on.allocate(kLarge), 1u);
    EXPECT_GE(used_bytes(device), before + kLarge);
  };
  const auto is_freed = [&] { return eventually([&] { return used_bytes(device) <= before; }); };

  const auto record_and_throw = [&] {
    record(queue);
    throw std::logic_error("as planned");
  };
  EXPECT_THROW(queue.capture(record_and_throw), std::logic_error);
  EXPECT_TRUE(is_freed());

  Queue own = device.create_queue();
  own.begin_capture();
  record(own);
  own = device.create_queue();
  EXPECT_TRUE(is_freed());

  const Signal signal = Signal::create();
  own.begin_capture();
  record(own);
  own.cancel();
  EXPECT_REFUSED(own.copy(Buffer(), Buffer(), 0), CANCELLED, "cancelled");
  EXPECT_REFUSED(own.signal(signal, 1), CANCELLED, "cancelled");
  EXPECT_REFUSED(signal.wait(1, kPatience), CANCELLED, "cancelled");
  EXPECT_REFUSED(own.end_capture(), CANCELLED, "cancelled");
  EXPECT_TRUE(is_freed());
  expect_usable();
}

}  // namespace
}  // namespace keel::conformance
