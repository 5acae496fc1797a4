// Other libraries' contexts, memory, streams and events, and memory that is shared.
#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cstdlib>

#include "tests/conformance/foreigner.h"
#include "tests/conformance/suite.h"
#include "tests/support/scoped_variable.h"

namespace keel::conformance {
namespace {

// One that also has streams, and puts work on them.
class Producer : public Foreigner {
 public:
  using Foreigner::Foreigner;

  keel_native_t stream() const {
    keel_native_t native{sizeof(native)};
    if (driver_ == "cuda") {
      CUDA(cuStreamCreate)(reinterpret_cast<CUstream*>(native.handles), CU_STREAM_NON_BLOCKING);
    } else if (driver_ == "hsa") {
      HSA(hsa_queue_create)({own_.handles[0]}, 64, HSA_QUEUE_TYPE_MULTI, nullptr, nullptr,
                            UINT32_MAX, UINT32_MAX,
                            reinterpret_cast<hsa_queue_t**>(native.handles));
    } else {
      native.handles[0] = bits(OPENCL(clCreateCommandQueue)(
          as<cl_context>(own_.handles[0]), as<cl_device_id>(own_.handles[1]), 0, nullptr));
    }
    return native;
  }

  void fill(const keel_native_t& stream, const Buffer& buffer, uint32_t word) const {
    const auto memory = result_of<keel_native_t>(keel_buffer_native, buffer.get());
    if (driver_ == "cuda") {
      CUDA(cuMemsetD32Async)(memory.handles[0] + memory.offset, word, buffer.size() / 4,
                             as<CUstream>(stream.handles[0]));
    } else if (driver_ == "hsa") {
      // HSA has no queued fill, so another producer on the same ring does it. A DMA engine may
      // serve it, which only the two brackets put in the ring's order.
      const auto other = result_of<Queue>(keel_queue_import, device_.get(), &stream);
      bracket(other);
      other.fill(buffer, word);
      bracket(other);
    } else {
      OPENCL(clEnqueueFillBuffer)(as<cl_command_queue>(stream.handles[0]),
                                  as<cl_mem>(memory.handles[0]), &word, 4, memory.offset,
                                  buffer.size(), 0, nullptr, nullptr);
    }
  }

  // Holds the stream until the function that this gives is called.
  std::function<void()> hold(const keel_native_t& stream) const {
    if (driver_ == "cuda") {
      static std::atomic<bool> open;
      open = false;
      CUDA(cuLaunchHostFunc)(
          as<CUstream>(stream.handles[0]), [](void*) { eventually([] { return open.load(); }); },
          nullptr);
      return [] { open = true; };
    }
    if (driver_ == "hsa") {
      const uint64_t gate = event();
      const auto other = result_of<Queue>(keel_queue_import, device_.get(), &stream);
      check(keel_queue_wait_native(other.get(), gate, 0, nullptr));
      bracket(other);
      return [gate] { HSA(hsa_signal_store_screlease)({gate}, 0); };
    }
    cl_event event = OPENCL(clCreateUserEvent)(as<cl_context>(own_.handles[0]), nullptr);
    OPENCL(clEnqueueBarrierWithWaitList)(as<cl_command_queue>(stream.handles[0]), 1, &event,
                                         nullptr);
    return [event] { OPENCL(clSetUserEventStatus)(event, CL_COMPLETE); };
  }
};

TEST_P(Conformance, ImportedMemoryIsUsedInPlaceAndGivenBackOnce) {
  REQUIRE("imported_memory");
  Words words = random_words(1000);
  const Buffer owner = device.allocate(4000, KEEL_MEMORY_DEVICE, KEEL_BUFFER_UNPOOLED);
  queue.write(owner, words);
  auto native = result_of<keel_native_t>(keel_buffer_native, owner.get());
  // OpenCL wants a window to be aligned in the buffer, which the owner need not start.
  const size_t skipped = (1024 - native.offset) / 4;
  native.offset = 1024;
  std::atomic<int> released = 0;
  const keel_cleanup_t count = [](void* counter) { ++*static_cast<std::atomic<int>*>(counter); };
  const Signal gate = Signal::create();
  queue.wait(gate, 1);
  {
    const auto imported =
        result_of<Buffer>(keel_buffer_import, device.get(), &native, 400, count, &released);
    stir(queue, kernel("stir"), imported, 1);
    queue.fill(imported.view(0, 8), 5u);
  }
  EXPECT_EQ(released, 0);
  gate.raise(1);
  for (size_t index = 0; index < 100; ++index)
    words[skipped + index] = index < 2 ? 5 : words[skipped + index] * 3 + 1;
  EXPECT_TRUE(holds(owner, words));
  EXPECT_TRUE(eventually([&] { return released > 0; }));
  EXPECT_REFUSED(result_of<Buffer>(keel_buffer_import, device.get(), &native, uint64_t{1} << 46,
                                   count, &released),
                 INVALID_ARGUMENT, "");
  EXPECT_TRUE(holds(owner, words));
  EXPECT_EQ(released, 1);
}

TEST_P(Conformance, ImportedOpenclMemoryGoesWithViewsAndIsRefusedWhereMisaligned) {
  REQUIRE_DRIVER("opencl");
  REQUIRE("device_addresses");
  const Buffer owner = device.allocate(4096, KEEL_MEMORY_DEVICE, KEEL_BUFFER_UNPOOLED);
  auto native = result_of<keel_native_t>(keel_buffer_native, owner.get());
  native.offset = 1024;
  const auto imported =
      result_of<Buffer>(keel_buffer_import, device.get(), &native, 8, nullptr, nullptr);
  const Kernel add =
      device.load("kernel void add(global uint* to, global uint* from) { *to += *from; }").kernel();
  const Buffer words = upload(Words{1, 20, 300});
  queue.fill(imported, 4000u);
  queue.launch(add, 1, 1, {imported, words.view(4, 4)});
  queue.launch(add, 1, 1, {words.view(8, 4), imported});
  queue.launch(add, 1, 1, {words, imported});
  EXPECT_REFUSED(queue.launch(add, 1, 1, {words, imported.view(4, 4)}), INVALID_ARGUMENT,
                 "must be aligned");
  EXPECT_TRUE(holds(words, {4021, 20, 4320}));
}

TEST_P(Conformance, ForeignStreamIsOrderedBothWays) {
  REQUIRE("imported_queues");
  const Producer foreigner(device);
  const keel_native_t stream = foreigner.stream();
  const auto imported = result_of<Queue>(keel_queue_import, device.get(), &stream);
  const Kernel stirrer = kernel("stir");
  const Buffer buffer = poisoned(100'000);
  for (uint32_t value = 0; value < 50; ++value) stir(queue, stirrer, buffer, value);
  const uint64_t commands = imported.statistics().commands;
  imported.wait(queue.timeline(), queue.fill(buffer, 1u));
  bracket(imported);
  foreigner.fill(stream, buffer.view(0, 200'000), 2);
  queue.wait(imported.timeline(), bracket(imported));
  stir(queue, stirrer, buffer, 7);
  Words expected(100'000, 10);
  std::fill_n(expected.begin(), 50'000, 13);
  EXPECT_TRUE(holds(buffer, expected));
  EXPECT_GE(imported.statistics().commands, commands + 2);
}

TEST_P(Conformance, OrderingForeignStreamsNeedsNoWaitOnTheHost) {
  REQUIRE("imported_queues");
  const Producer foreigner(device);
  const std::array streams = {foreigner.stream(), foreigner.stream()};
  const auto before = result_of<Queue>(keel_queue_import, device.get(), &streams[0]);
  const auto after = result_of<Queue>(keel_queue_import, device.get(), &streams[1]);
  const Kernel stirrer = kernel("stir");
  const Buffer buffer = poisoned(64);
  const auto enqueue_all = [&](uint32_t word) {
    foreigner.fill(streams[0], buffer, word);
    queue.wait(before.timeline(), bracket(before));
    after.wait(queue.timeline(), stir(queue, stirrer, buffer, 1));
    bracket(after);
    foreigner.fill(streams[1], buffer.view(0, 128), 9);
    return bracket(after);
  };
  // A vendor may wait for the whole device when it first meets a kernel.
  after.timeline().wait(enqueue_all(1), kPatience);

  const auto release = foreigner.hold(streams[0]);
  const uint64_t last = enqueue_all(2);
  // The vendor has the whole chain, and has run none of it.
  EXPECT_LT(queue.timeline().value(), queue.statistics().last_point);
  release();
  after.timeline().wait(last, kPatience);
  Words expected(64, 7);
  std::fill_n(expected.begin(), 32, 9);
  EXPECT_TRUE(holds(buffer, expected));
}

TEST_P(Conformance, ReplayDoesNotWaitForAnotherStreamsReplayOfTheSameGraph) {
  REQUIRE_DRIVER("cuda");
  const Producer foreigner(device);
  const keel_native_t stream = foreigner.stream();
  const auto held = result_of<Queue>(keel_queue_import, device.get(), &stream);
  const Buffer words = upload(Words(64, 1));
  const Graph graph = device.create_graph();
  graph.add(launch(kernel("stir"), 1, 64, {words, 2u, 64u}));
  held.timeline().wait(held.replay(graph), kPatience);
  const auto release = foreigner.hold(stream);
  held.replay(graph);
  EXPECT_NO_THROW(queue.timeline().wait(queue.replay(graph), kPatience / 4));
  release();
  held.finish(kPatience);
  EXPECT_TRUE(holds(words, stirred(Words(64, 1), {2, 2, 2})));
}

TEST_P(Conformance, FreeingDeviceMemoryDoesNotWaitForAnotherLibrarysStream) {
  REQUIRE_DRIVER("cuda");
  const Producer foreigner(device);
  const keel_native_t stream = foreigner.stream();
  const auto held = result_of<Queue>(keel_queue_import, device.get(), &stream);
  device.trim();
  device.allocate(64 << 20);
  const uint64_t before = device.pool_statistics().held_bytes;
  const auto release = foreigner.hold(stream);
  const uint64_t point = bracket(held);
  device.trim();
  EXPECT_LE(device.pool_statistics().held_bytes, before - (64 << 20));
  EXPECT_REFUSED(held.timeline().wait(point, kMillisecond), TIMEOUT, "");
  release();
}

TEST_P(Conformance, ImportedInstanceIgnoresTheDefaultDeviceOfTheEnvironment) {
  const auto native = result_of<keel_native_t>(keel_device_native, device.get());
  const auto imported =
      result_of<Instance>(keel_instance_import, device.property("driver").text, &native);
  const ScopedVariable default_device("KEEL_DEVICE", "elsewhere:0");
  EXPECT_REFUSED(instance().device(), NOT_FOUND, "KEEL_DEVICE");
  EXPECT_NO_THROW(EXPECT_STREQ(imported.device().id(), device.id()));
}

TEST_P(Conformance, NativeEventsOrderTwoQueues) {
  REQUIRE("native_signals");
  const Foreigner foreigner(device);
  const uint64_t event = foreigner.event();
  const Kernel stirrer = kernel("stir");
  const Queue producer = device.create_queue();
  Words words = random_words(10'000);
  const Buffer buffer = upload(words);
  for (uint32_t value = 0; value < 20; ++value) {
    stir(producer, stirrer, buffer, value);
    words = stirred(words, {value});
  }
  check(keel_queue_signal_native(producer.get(), event, 1, nullptr));
  bracket(producer);
  check(keel_queue_wait_native(queue.get(), event, 1, nullptr));
  stir(queue, stirrer, buffer, 99);
  EXPECT_TRUE(holds(buffer, stirred(words, {99})));
  EXPECT_TRUE(foreigner.is_signalled(event));
  producer.finish();
  EXPECT_REFUSED(keel_queue_wait_native(queue.get(), 0, 0, nullptr), INVALID_ARGUMENT, "null");
}

TEST_P(Conformance, QueueWaitsForAnOpenclEvent) {
  REQUIRE_DRIVER("opencl");
  auto* context =
      as<cl_context>(result_of<keel_native_t>(keel_device_native, device.get()).handles[0]);
  cl_event event = OPENCL(clCreateUserEvent)(context, nullptr);
  const auto point = result_of<uint64_t>(keel_queue_wait_native, queue.get(), bits(event), 0);
  EXPECT_REFUSED(queue.timeline().wait(point, 20 * kMillisecond), TIMEOUT, "timed out");
  OPENCL(clSetUserEventStatus)(event, CL_COMPLETE);
  queue.finish(kPatience);
  OPENCL(clReleaseEvent)(event);
}

TEST_P(Conformance, FillDoesNotWaitForAnotherOpenclQueuesFillOfTheSameBlock) {
  REQUIRE_DRIVER("opencl");
  REQUIRE("device_addresses");
  const Buffer block = poisoned(128);
  const Queue held = device.create_queue();
  held.timeline().wait(held.fill(block, 0u), kPatience);
  auto* context =
      as<cl_context>(result_of<keel_native_t>(keel_device_native, device.get()).handles[0]);
  cl_event event = OPENCL(clCreateUserEvent)(context, nullptr);
  result_of<uint64_t>(keel_queue_wait_native, held.get(), bits(event), 0);
  held.fill(block.view(0, 256), 1u);
  bracket(held);
  EXPECT_NO_THROW(queue.timeline().wait(queue.fill(block.view(256, 256), 2u), kPatience / 4));
  OPENCL(clSetUserEventStatus)(event, CL_COMPLETE);
  held.finish(kPatience);
  OPENCL(clReleaseEvent)(event);
  Words expected(128, 2);
  std::fill_n(expected.begin(), 64, 1);
  EXPECT_TRUE(holds(block, expected));
}

TEST_P(Conformance, KernelsRunInTheCallersContext) {
  const keel_native_t context = Foreigner(device).context();
  const std::string driver(device.text("driver"));
  const Device imported =
      result_of<Instance>(keel_instance_import, driver.c_str(), &context).devices().at(0);
  EXPECT_EQ(result_of<keel_native_t>(keel_device_native, imported.get()).handles[0],
            context.handles[0]);
  EXPECT_EQ(imported.text("physical_id"), device.text("physical_id"));
  const Words words = random_words(100);
  const Buffer buffer = imported.allocate(400);
  const Queue there = imported.create_queue();
  there.copy(upload(words), buffer, 400);
  stir(there, load_kernel(imported, "stir"), buffer, 1);
  there.finish();
  EXPECT_TRUE(holds(buffer, stirred(words, {1})));
}

TEST_P(Conformance, ExportedMemoryIsOneAllocationUnderEveryDriverOfTheGpu) {
  REQUIRE("exportable_memory");
  Words words = random_words(1000);
  const Buffer buffer =
      device.allocate(5024, KEEL_MEMORY_DEVICE, KEEL_BUFFER_EXPORTABLE).view(1024, 4000);
  queue.write(buffer, words);
  auto shared = result_of<keel_shared_memory_t>(keel_buffer_export, buffer.get());
  for (const Device& other : instance().devices()) {
    if (!other.has("exportable_memory") || other.text("physical_id") != device.text("physical_id"))
      continue;
    const Queue there = other.create_queue();
    queue.wait(there.timeline(),
               stir(there, load_kernel(other, "stir"),
                    result_of<Buffer>(keel_buffer_open_shared, other.get(), &shared), 1));
    words = stirred(words, {1});
    EXPECT_TRUE(holds(buffer, words)) << other.id();
  }
  close(shared.descriptor);
  shared.physical_id[0] = '?';
  EXPECT_REFUSED(result_of<Buffer>(keel_buffer_open_shared, device.get(), &shared),
                 INVALID_ARGUMENT, "the memory is on");
  EXPECT_REFUSED(result_of<keel_shared_memory_t>(keel_buffer_export, device.allocate(4).get()),
                 INVALID_ARGUMENT, "EXPORTABLE");
}

const Scenario kOpenShared("open_shared", [](const char* id) {
  keel_shared_memory_t shared{};
  ASSERT_EQ(read(std::stoi(std::getenv("SHARED_MEMORY_PIPE")), &shared, sizeof(shared)),
            sizeof(shared));
  const Device device = instance().device(id);
  const Queue queue = device.create_queue();
  stir(queue, load_kernel(device, "stir"),
       result_of<Buffer>(keel_buffer_open_shared, device.get(), &shared), 8);
  queue.finish();
});

TEST_P(Conformance, AnotherProcessWritesExportedMemory) {
  REQUIRE("exportable_memory");
  const Words words = random_words(1000);
  const Buffer buffer = device.allocate(4000, KEEL_MEMORY_DEVICE, KEEL_BUFFER_EXPORTABLE);
  queue.write(buffer, words);
  const auto shared = result_of<keel_shared_memory_t>(keel_buffer_export, buffer.get());
  std::array<int, 2> ends{};
  ASSERT_EQ(pipe(ends.data()), 0);
  ASSERT_EQ(write(ends[1], &shared, sizeof(shared)), sizeof(shared));
  fcntl(shared.descriptor, F_SETFD, 0);  // The child inherits it, under the same number.
  setenv("SHARED_MEMORY_PIPE", std::to_string(ends[0]).c_str(), 1);
  EXPECT_TRUE(scenario_passes("open_shared", device));
  for (const int descriptor : {ends[0], ends[1], shared.descriptor}) close(descriptor);
  EXPECT_TRUE(holds(buffer, stirred(words, {8})));
}

}  // namespace
}  // namespace keel::conformance
