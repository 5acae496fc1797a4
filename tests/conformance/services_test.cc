// What kernels can ask of the host, and launches whose shape the device decides.
#include <array>
#include <atomic>
#include <set>
#include <sstream>

#include "tests/conformance/suite.h"

namespace keel::conformance {
namespace {

Kernel service_kernel(const Device& device, const char* name) {
  return device.load(bundle_for(device, "services")).kernel(name);
}

struct Host {
  uint64_t launch(const Queue& queue, keel_launch_t desc, bool answers = false) {
    const keel_host_call_t call = [](void* self, uint32_t function, const uint64_t* arguments,
                                     uint64_t* answer) {
      Host& host = *static_cast<Host*>(self);
      *answer = arguments[0] * 3 + arguments[1] + arguments[2] + function;
      ++host.calls;
      if (host.throws) throw std::runtime_error("no answer");
      return host.status;
    };
    const keel_launch_services_t services{{sizeof(services), KEEL_LAUNCH_EXTENSION_SERVICES},
                                          [](void* self, const char* text, uint64_t size) {
                                            Host& host = *static_cast<Host*>(self);
                                            if (host.throws) throw std::runtime_error("no paper");
                                            host.printed.append(text, size);
                                          },
                                          answers ? call : nullptr,
                                          [](void* self) { ++static_cast<Host*>(self)->cleanups; },
                                          this};
    desc.extensions = &services.header;
    return queue.enqueue(desc);
  }

  std::string printed;
  keel_status_t status = KEEL_OK;
  bool throws = false;
  uint64_t calls = 0;
  std::atomic<int> cleanups = 0;
};

TEST_P(Conformance, KernelsPrintAsCDoes) {
  Host host;
  host.launch(queue,
              launch(service_kernel(device, "print_values"), 1, 1, {-42, 2.5f, uint64_t{1} << 63}));
  queue.finish();
  EXPECT_EQ(host.printed,
            "plain\n-42     7|ff  |k 2.50 2.500000e+00 9223372036854775808 44\n1 %s\n2 greetings, "
            "100%\n");
  EXPECT_EQ(host.cleanups, 1);
}

TEST_P(Conformance, EveryWorkItemPrintsWholeLinesUpToALimit) {
  const Kernel print = service_kernel(device, "print_ids");
  testing::internal::CaptureStdout();
  queue.launch(print, 5, 64, {});
  queue.finish();
  std::istringstream lines(testing::internal::GetCapturedStdout());
  std::multiset<std::string> seen;
  std::multiset<std::string> expected;
  for (std::string line; std::getline(lines, line);) seen.insert(line);
  for (int item = 0; item < 320; ++item) expected.insert("item " + std::to_string(item));
  EXPECT_EQ(seen, expected);

  Host host;
  host.launch(queue, launch(print, 600, 64, {}));
  queue.finish();
  // Each record has seven words.
  EXPECT_EQ(std::ranges::count(host.printed, '\n'), (1 << 18) / 7 + 1);
  EXPECT_TRUE(host.printed.ends_with("the rest is left out]\n"));
}

TEST_P(Conformance, ParkedPrintCallbacksHoldUpNoOtherQueue) {
  static std::atomic<int> parked;
  static std::atomic<bool> open;
  parked = 0;
  open = false;
  const keel_launch_services_t services{{sizeof(services), KEEL_LAUNCH_EXTENSION_SERVICES},
                                        [](void*, const char*, uint64_t) {
                                          ++parked;
                                          eventually([] { return open.load(); });
                                        }};
  const Kernel printer = service_kernel(device, "print_values");
  std::vector<Queue> queues(20);
  for (Queue& each : queues) {
    const auto enqueue = [&](keel_launch_t desc) {
      desc.extensions = &services.header;
      (each = device.create_queue()).enqueue(desc);
    };
    enqueue(launch(printer, 1, 1, {1, 2.0f, uint64_t{3}}));
  }
  EXPECT_TRUE(eventually([] { return parked == 20; }));
  const Words words = random_words(100'000);
  EXPECT_TRUE(holds(upload(words), words));
  for (const Queue& each : queues) EXPECT_EQ(each.timeline().value(), 0);
  open = true;
  for (const Queue& each : queues) each.finish(kPatience);
}

TEST_P(Conformance, FailedAssertFailsItsQueueAndNoOther) {
  const Kernel store = service_kernel(device, "store_below");
  const Buffer out = poisoned(4);
  const Queue own = device.create_queue();
  const Signal gate = Signal::create();
  own.wait(gate, 1);
  const uint64_t passing = own.launch(store, 1, 2, {out, 2u});
  own.launch(store, 2, 2, {out, 3u});
  own.fill(out, 0u);
  gate.raise(1);
  EXPECT_REFUSED(
      own.finish(), ASSERT_FAILED,
      "services.cl:17: assert(index < limit) failed in store_below, in work-item (3, 0, 0)");
  EXPECT_EQ(keel_signal_wait(own.timeline().get(), passing, 0), KEEL_OK);
  EXPECT_TRUE(holds(out, {0, 1, 2, kPoison}));
  EXPECT_REFUSED(queue.launch(store, 1, 1, {out}), INVALID_ARGUMENT, "Keel gives the last");
  expect_usable();
}

TEST_P(Conformance, GraphRunsServicesAndIndirectGridsAndStopsAtAFailure) {
  const Buffer grid = poisoned(4);
  const Buffer out = poisoned(6);
  Words last = {77};
  Host host;
  {
    const Queue own = device.create_queue();
    const auto store = [&](uint32_t limit, auto use) {
      const keel_launch_indirect_t indirect{
          {sizeof(indirect), KEEL_LAUNCH_EXTENSION_INDIRECT}, grid.get(), 4};
      const std::vector<Argument> arguments = {out, limit};
      const Kernel kernel = service_kernel(device, "store_below");
      keel_launch_t desc = launch(kernel, {}, 2, arguments);
      desc.extensions = &indirect.header;
      use(desc);
    };
    const Graph graph = own.capture([&] {
      own.launch(service_kernel(device, "write_grid"), 1, 1, {grid, 2u, 1u, 1u});
      store(4, [&](const keel_launch_t& desc) { own.enqueue(desc); });
      host.launch(own, launch(service_kernel(device, "print_ids"), 1, 1, {}));
      own.copy(last.data(), out.view(20, 4), 4);
    });
    last[0] = 0;  // The graph has its own copy.
    for (int round = 0; round < 3; ++round) own.replay(graph);
    own.finish();
    EXPECT_EQ(host.printed, "item 0\nitem 0\nitem 0\n");
    EXPECT_EQ(host.cleanups, 0);
    EXPECT_TRUE(holds(out, {0, 1, 2, 3, kPoison, 77}));

    own.fill(out, kPoison);
    store(3, [&](const keel_launch_t& desc) { graph.update(1, desc); });
    own.replay(graph);
    EXPECT_REFUSED(own.finish(), ASSERT_FAILED, "in work-item (3, 0, 0)");
    EXPECT_EQ(std::ranges::count(host.printed, '\n'), 3);
    EXPECT_TRUE(holds(out, {0, 1, 2, kPoison, kPoison, kPoison}));
  }
  EXPECT_TRUE(eventually([&] { return host.cleanups == 1; }));
}

// With no clean-up, so that the launch can join a batch.
void print_into(std::string& text, const Queue& queue, keel_launch_t desc) {
  const keel_launch_services_t services{
      .header = {sizeof(services), KEEL_LAUNCH_EXTENSION_SERVICES},
      .print = [](void* to, const char* bytes,
                  uint64_t size) { static_cast<std::string*>(to)->append(bytes, size); },
      .user_data = &text};
  desc.extensions = &services.header;
  queue.enqueue(desc);
}

// Each has the whole of its room, although they are sent together.
TEST_P(Conformance, LaunchesOfOneBatchEachPrintUpToTheLimit) {
  std::array<std::string, 3> printed;
  const Kernel print = service_kernel(device, "print_ids");
  const Signal gate = Signal::create();
  queue.wait(gate, 1);
  constexpr uint32_t kGroups = 400;  // Over two thirds of the limit.
  for (std::string& text : printed) print_into(text, queue, launch(print, kGroups, 64, {}));
  gate.raise(1);
  queue.finish();
  for (const std::string& text : printed) EXPECT_EQ(std::ranges::count(text, '\n'), kGroups * 64);
}

// What the first prints lies where the later ones have their own services.
TEST_P(Conformance, ManyLaunchesBehindOneThatPrintsEachRunOnce) {
  constexpr uint32_t kLaunches = 300;
  const Kernel count = service_kernel(device, "count_below");
  const Buffer counter = device.allocate(sizeof(uint32_t));
  queue.write(counter, Words{0});
  const Signal gate = Signal::create();
  queue.wait(gate, 1);
  std::string printed;
  print_into(printed, queue, launch(service_kernel(device, "print_ids"), 64, 64, {}));
  for (uint32_t index = 0; index < kLaunches; ++index)
    queue.launch(count, 1, 1, {counter, kLaunches});
  gate.raise(1);
  EXPECT_EQ(queue.read<uint32_t>(counter), Words{kLaunches});
  EXPECT_EQ(std::ranges::count(printed, '\n'), 64 * 64);
}

TEST_P(Conformance, KernelsCallTheHost) {
  const Kernel ask = service_kernel(device, "ask_host");
  constexpr uint32_t kItems = 2560;  // With two calls each, the slots are used again.
  const Buffer out = poisoned(2 * kItems);
  Host host;
  if (!device.has("host_calls")) {
    EXPECT_REFUSED(host.launch(queue, launch(ask, 1, 1, {out, 1u}), true), UNSUPPORTED,
                   "host_calls");
    EXPECT_EQ(host.cleanups, 0);
    return;
  }
  std::vector<uint64_t> expected(kItems);
  const uint64_t added = (uint64_t{1} << 40) + 7;
  for (uint64_t item = 0; item < kItems; ++item)
    expected[item] = (item * 3 + added) * 3 + 1 + added;
  for (int round = 1; round <= 2; ++round) {
    queue.fill(out, kPoison);
    host.launch(queue, launch(ask, groups(kItems), 64, {out, 2u}), true);
    EXPECT_TRUE(same(queue.read<uint64_t>(out), expected));
    EXPECT_EQ(host.calls, round * 2 * kItems);
  }

  const std::array queues = {device.create_queue(), device.create_queue()};
  host.status = KEEL_ERROR_IO;
  host.launch(queues[0], launch(ask, 1, 64, {out, 3u}), true);
  EXPECT_REFUSED(queues[0].finish(), IO, "host call 7 of ask_host");
  host.launch(queues[1], launch(ask, 1, 64, {out, 3u}));
  EXPECT_REFUSED(queues[1].finish(), ABORTED, "no function to call");
}

TEST_P(Conformance, ServiceThatThrowsFailsItsQueueOnceTheKernelHasEnded) {
  Host host{.throws = true};
  const std::array queues = {device.create_queue(), device.create_queue()};
  host.launch(queues[0],
              launch(service_kernel(device, "print_values"), 1, 1, {1, 1.f, uint64_t{1}}));
  EXPECT_REFUSED(queues[0].finish(kPatience), ABORTED,
                 "print function threw an exception: no paper");
  EXPECT_EQ(host.cleanups, 1);
  if (!device.has("host_calls")) return;
  host.launch(queues[1], launch(service_kernel(device, "ask_host"), 1, 64, {poisoned(128), 3u}),
              true);
  EXPECT_REFUSED(queues[1].finish(kPatience / 2), ABORTED,
                 "host call threw an exception: no answer");
  EXPECT_EQ(host.calls, 1);
  EXPECT_EQ(host.cleanups, 2);
}

TEST_P(Conformance, IndirectLaunchReadsTheGridThatAKernelWrote) {
  const Kernel write_grid = service_kernel(device, "write_grid");
  const Kernel fill = kernel("index_fill");
  const Buffer grid = poisoned(4);
  const Buffer out = poisoned(4 * 3 * 2);
  const auto run = [&](const Queue& on, uint32_t x, uint32_t y, uint32_t z, uint64_t offset = 4) {
    const keel_launch_indirect_t indirect{
        {sizeof(indirect), KEEL_LAUNCH_EXTENSION_INDIRECT}, grid.get(), offset};
    const uint32_t width = 4;
    const uint32_t height = 3;
    const std::vector<Argument> arguments = {out, width, height};
    // As a program gives it that was built against later headers.
    struct {
      keel_launch_t known;
      std::array<uint8_t, 512> later;
    } desc{launch(fill, {}, 2, arguments), {}};
    desc.known.struct_size = sizeof(desc);
    desc.known.extensions = &indirect.header;
    on.launch(write_grid, 1, 1, {grid, x, y, z});
    check(keel_queue_launch(on.get(), &desc.known, nullptr));
    on.finish();
  };
  Words expected(24, kPoison);
  run(queue, 2, 0, 2);
  EXPECT_TRUE(holds(out, expected));
  run(queue, 1, 3, 2);
  for (uint32_t at = 0; at < 24; ++at) {
    if (at % 4 < 2) expected[at] = at % 4 | at / 4 % 3 << 10 | at / 12 << 20;
  }
  EXPECT_TRUE(holds(out, expected));
  EXPECT_REFUSED(run(device.create_queue(), UINT32_MAX, 1, 1), INVALID_ARGUMENT,
                 "grid[0] is 4294967295");
  EXPECT_REFUSED(run(queue, 1, 1, 1, 8), INVALID_ARGUMENT, "past the end");
}

#define REQUIRE_CUDA_KERNELS \
  REQUIRE_DRIVER("cuda");    \
  if (code().find("cuda_only.ptx").empty()) GTEST_SKIP() << "the suite was built without nvcc"

TEST_P(Conformance, KernelsLaunchKernelsAmongBatchedOnes) {
  REQUIRE_CUDA_KERNELS;
  const Kernel parent = device.load(code().find("cuda_only.ptx")).kernel("parent");
  const Kernel stirrer = kernel("stir");
  Words words = random_words(4);
  const Buffer buffer = upload(words);
  const Signal gate = Signal::create();
  queue.wait(gate, 1);
  for (uint32_t value = 0; value < 200; ++value) {
    if (value % 9 != 0) {
      stir(queue, stirrer, buffer, value);
      words = stirred(words, {value});
      continue;
    }
    queue.launch(parent, 1, 1, {buffer, value});
    for (uint32_t& word : words) word += value;
  }
  gate.raise(1);
  EXPECT_TRUE(holds(buffer, words));
}

TEST_P(Conformance, CudaCppKernelsGetServicesThroughTheExtension) {
  REQUIRE_CUDA_KERNELS;
  Host host;
  host.launch(queue, launch(device.load(code().find("cuda_only.ptx")).kernel("print_double"), 1, 1,
                            {0.123456789012}));
  queue.finish();
  EXPECT_EQ(host.printed, "0.123456789012 1\n");
}

TEST_P(Conformance, CooperativeLaunchSynchronisesTheGridOrIsRefused) {
  const auto cooperate = [&](keel_launch_t desc) {
    desc.flags = KEEL_LAUNCH_COOPERATIVE;
    queue.enqueue(desc);
  };
  if (!device.has("cooperative_launch")) {
    EXPECT_REFUSED(cooperate(launch(kernel("stir"), 1, 64, {poisoned(1), 1u, 1u})), UNSUPPORTED,
                   "cooperative_launch");
    return;
  }
  REQUIRE_CUDA_KERNELS;
  const Kernel rotate = device.load(code().find("cuda_only.ptx")).kernel("rotate_across_grid");
  const uint32_t most = rotate.occupancy(32) * device.number("compute_units");
  Words words = random_words(most);
  const Buffer buffer = upload(words);
  cooperate(launch(rotate, most, 32, {buffer}));
  std::ranges::rotate(words, words.begin() + 1);
  EXPECT_TRUE(holds(buffer, words));
  EXPECT_REFUSED(cooperate(launch(rotate, most + 1, 32, {buffer})), INVALID_ARGUMENT,
                 "cooperative launch of");
}

}  // namespace
}  // namespace keel::conformance
