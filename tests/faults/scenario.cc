#include "tests/faults/scenario.h"

#include <gmock/gmock.h>
#include <unistd.h>

#include <array>
#include <memory>

#include "base/embedded_files.h"
#include "tests/conformance/foreigner.h"

namespace keel::conformance {
base::EmbeddedFiles code();
}

namespace keel::faults {
namespace {

using testing::Each;
using Words = std::vector<uint32_t>;

constexpr uint32_t kWords = 64;
constexpr uint64_t kBytes = kWords * sizeof(uint32_t);
constexpr uint64_t kLargeBytes = 256 << 10;
constexpr uint64_t kApart = 1024;  // Suits every device's alignment of arguments.

// A stage that has thrown may leave work behind that still uses these.
alignas(4096) std::array<uint32_t, 2048> lent;
Words plain(300'000);  // Too much for a bounce ring.
const std::array<uint32_t, 3> kGrid = {1, 1, 1};
std::array<uint64_t, 2> times;

Module load(const Device& device) {
  const std::string_view target = device.text("target");
  if (target == "opencl") {
    return device.load(
        "kernel void stir(global uint* words, uint value, uint count) {"
        "  const uint i = get_global_id(0);"
        "  if (i < count) words[i] = words[i] * 3 + value;"
        "}");
  }
  return device.load(conformance::code().find(
      target == "vulkan"          ? "stir.spv"
      : target.starts_with("sm_") ? "kernels.ptx"
                                  : std::string(target.substr(0, target.find(':'))) + ".hsaco"));
}

// Each word becomes three times itself, plus `value`.
uint64_t stir(const Queue& queue, const Kernel& kernel, const Buffer& words, uint32_t value) {
  return queue.launch(kernel, 1, kWords, {words, value, kWords});
}

void give_back(void* program) { --static_cast<const Program*>(program)->loans; }

Buffer lend(const Program& program, uint32_t* memory, uint64_t size) {
  Buffer buffer =
      program.device.register_memory(memory, size, give_back, const_cast<Program*>(&program));
  ++program.loans;
  return buffer;
}

void load_code(const Program& program) {
  const Device& device = program.device;
  const Module module = load(device);
  const Kernel kernel = module.kernel("stir");
  const keel_kernel_info_t expected = program.stir.info();
  ASSERT_EQ(kernel.info().parameter_count, 3u);
  EXPECT_EQ(kernel.info().max_workgroup_size, expected.max_workgroup_size);
  for (uint32_t index = 0; index < 3; ++index) {
    EXPECT_STREQ(kernel.parameter(index).name, program.stir.parameter(index).name);
    EXPECT_EQ(kernel.parameter(index).kind, program.stir.parameter(index).kind);
    EXPECT_EQ(kernel.parameter(index).size, program.stir.parameter(index).size);
  }
  if (device.has("occupancy")) {
    EXPECT_GT(kernel.occupancy(kWords), 0u);
  }
  if (device.has("module_binaries")) {
    EXPECT_EQ(device.load(module.binary()).kernel("stir").info().parameter_count, 3u);
  }
  if (device.has("global_variables")) {
    EXPECT_EQ(module.variable("table").size(), 16u);
  }
}

// The message needs the vendor's log.
void load_bad_source(const Program& program) {
  try {
    program.device.load("kernel void broken() { undeclared; }");
    ADD_FAILURE() << "it loaded";
  } catch (const Error& error) {
    if (error.status() != KEEL_ERROR_COMPILE_FAILED) throw;
  }
}

void allocate(const Program& program) {
  const Device& device = program.device;
  const Queue queue = device.create_queue();
  std::vector<Buffer> buffers = {
      queue.allocate(kBytes), device.allocate(kBytes, KEEL_MEMORY_DEVICE, KEEL_BUFFER_UNPOOLED),
      lend(program, &lent[1024], kBytes), lend(program, &lent[1000], kBytes)};
  for (const keel_memory_kind_t kind : program.pooled_kinds)
    buffers.push_back(device.allocate(kBytes, kind));
  for (uint32_t index = 0; index < buffers.size(); ++index) {
    queue.fill(buffers[index], 0x100 + index);
    EXPECT_THAT(queue.read<uint32_t>(buffers[index]), Each(0x100 + index));
  }
  keel_property_t left{sizeof(left)};
  const keel_status_t status = keel_device_property(device.get(), "free_memory", &left);
  if (status != KEEL_ERROR_NOT_FOUND) check(status);
  EXPECT_LE(left.number, device.number("total_memory"));
}

// The launches are held back, so that they travel in batches.
void launch_kernels(const Program& program) {
  const Queue queue = program.device.create_queue();
  const Buffer words = program.device.allocate(2 * kApart).view(kApart, kBytes);
  const Signal gate = Signal::create();
  uint32_t expected = 0;
  queue.fill(words, expected);
  for (uint32_t round = 1; round <= 6; ++round) {
    queue.wait(gate, round);
    for (uint32_t value = 0; value < 3; ++value) {
      stir(queue, program.stir, words, value);
      expected = expected * 3 + value;
    }
    gate.raise(round);
    queue.finish(kPatience);
  }
  EXPECT_THAT(queue.read<uint32_t>(words), Each(expected));
}

// With each option that the device has, on its own and in a graph that also has an empty node.
void launch_with_options(const Program& program) {
  const Device& device = program.device;
  const Queue queue = device.create_queue();
  const Buffer words = device.allocate(kBytes);
  const uint32_t one = 1;
  const std::vector<Argument> arguments = {words, one, kWords};
  keel_launch_t desc = launch(program.stir, 1, kWords, arguments);
  keel_buffer_t* const indirect = program.words.get();
  desc.indirect_buffers = &indirect;
  desc.indirect_count = device.has("device_addresses");
  desc.flags = device.has("cooperative_launch") ? KEEL_LAUNCH_COOPERATIVE : 0;
  queue.fill(words, 0u);
  queue.enqueue(desc);
  const Graph graph = device.create_graph();
  graph.add(fill(words.view(0, 0), 1u));
  graph.add(desc, {0});
  queue.replay(graph);
  EXPECT_THAT(queue.read<uint32_t>(words), Each(4));
}

// Held back, so that the upload and the fill join the launches' batch.
void launch_indirectly(const Program& program) {
  const Queue queue = program.device.create_queue();
  const Buffer words = program.device.allocate(kBytes);
  const Buffer grid = program.device.allocate(sizeof(kGrid));
  const keel_launch_indirect_t indirect{
      {sizeof(indirect), KEEL_LAUNCH_EXTENSION_INDIRECT}, grid.get(), 0};
  const uint32_t one = 1;
  const std::vector<Argument> arguments = {words, one, kWords};
  keel_launch_t desc = launch(program.stir, 1, kWords, arguments);
  desc.extensions = &indirect.header;
  const Signal gate = Signal::create();
  queue.wait(gate, 1);
  queue.fill(words, 0u);
  queue.copy(kGrid.data(), grid, sizeof(kGrid));
  queue.enqueue(desc);
  stir(queue, program.stir, words, 2);
  gate.raise(1);
  EXPECT_THAT(queue.read<uint32_t>(words), Each(5));
}

void copy_and_fill(const Program& program) {
  const Device& device = program.device;
  const Queue queue = device.create_queue();
  const Buffer large = device.allocate(plain.size() * sizeof(uint32_t));
  const Buffer small = device.allocate(kBytes);
  const Buffer pinned = device.allocate(kBytes, KEEL_MEMORY_PINNED);
  std::ranges::fill(plain, 7);
  queue.write(large, plain);
  queue.fill(large.view(0, 16), std::array<uint32_t, 4>{1, 2, 3, 4});
  queue.fill(small, uint64_t{1});
  queue.fill(small, uint8_t{0});
  queue.fill(small.view(0, 6), uint16_t{5});
  const auto copy_rows = [&](const Buffer& source, const Buffer& target) {
    keel_copy_t rows = copy(source, target, 8);
    rows.dimensions = 2;
    rows.extent[1] = 2;
    rows.target_pitch[0] = rows.source_pitch[0] = 12;
    queue.enqueue(rows);
  };
  copy_rows(large, small);
  queue.copy(small, pinned, kBytes);
  copy_rows(pinned, small);
  copy_rows(small, pinned);
  queue.copy(pinned, large, 24);
  queue.copy(large, plain.data(), large.size());
  queue.finish(kPatience);
  EXPECT_THAT(std::span(plain).first(7), testing::ElementsAre(1, 2, 0, 4, 7, 0, 7));
  EXPECT_EQ(plain.back(), 7u);
}

void order_queues(const Program& program) {
  const Queue first = program.device.create_queue();
  const Queue second = program.device.create_queue();
  const Buffer words = program.device.allocate(kBytes);
  const Signal done = Signal::create();
  const auto called = std::make_shared<std::atomic<int>>();
  times = {};
  first.fill(words, 1u);
  first.timestamp(&times[0]);
  stir(first, program.stir, words, 2);
  second.wait(first.timeline(), first.timestamp(&times[1]));
  stir(second, program.stir, words, 3);
  second.call([called] { ++*called; });
  second.signal(done, 1);
  done.wait(1, kPatience);
  EXPECT_THAT(second.read<uint32_t>(words), Each(18));
  EXPECT_EQ(*called, 1);
  EXPECT_GT(times[0], 0u);
  EXPECT_GE(times[1], times[0]);
}

void replay_graph(const Program& program) {
  const Queue queue = program.device.create_queue();
  const Buffer words = program.device.allocate(kBytes);
  const Buffer result = program.device.allocate(kBytes);
  // Too large for a transfer to become a kernel.
  const Buffer large = program.device.allocate(kLargeBytes, KEEL_MEMORY_PINNED);
  const Graph graph = program.device.create_graph();
  graph.add(fill(words, 1u));
  graph.add(launch(program.stir, 1, kWords, {words, 1u, kWords}), {0});
  graph.add(copy(words, result, kBytes), {1});
  graph.add(fill(large, 9u));
  graph.add(copy(large, large.view(kLargeBytes / 2, kLargeBytes / 2), kLargeBytes / 2), {3});
  queue.replay(graph);
  EXPECT_THAT(queue.read<uint32_t>(result), Each(4));
  EXPECT_EQ(large.host<uint32_t>().back(), 9u);
  graph.update(1, launch(program.stir, 1, kWords, {words, 2u, kWords}));
  queue.replay(graph);
  EXPECT_THAT(queue.read<uint32_t>(result), Each(5));
}

void capture_graph(const Program& program) {
  const Queue queue = program.device.create_queue();
  const Buffer result = program.device.allocate(kBytes);
  const Graph inner = queue.capture([&] { stir(queue, program.stir, result, 2); });
  const Graph graph = queue.capture([&] {
    for (const uint32_t value : {7, 1}) {
      const Buffer temporary = queue.allocate(kBytes);
      queue.fill(temporary, value);
      queue.copy(temporary, result, kBytes);
    }
    queue.replay(inner);
  });
  queue.replay(graph);
  EXPECT_THAT(queue.read<uint32_t>(result), Each(5));
}

void use_native_handles(const Program& program) {
  const Device& device = program.device;
  const Queue queue = device.create_queue();
  const auto memory = result_of<keel_native_t>(keel_buffer_native, program.words.get());
  const auto words = result_of<Buffer>(keel_buffer_import, device.get(), &memory, kBytes, give_back,
                                       const_cast<Program*>(&program));
  ++program.loans;
  if (device.text("driver") == "hsa" &&
      device.has("managed_memory")) {  // ROCr has no record of it.
    const Buffer managed = device.allocate(kBytes, KEEL_MEMORY_MANAGED);
    const auto pages = result_of<keel_native_t>(keel_buffer_native, managed.get());
    result_of<Buffer>(keel_buffer_import, device.get(), &pages, kBytes, nullptr, nullptr);
  }
  queue.fill(words, 2u);
  result_of<keel_native_t>(keel_queue_begin_native, queue.get(), kPatience);
  stir(queue, program.stir, words, 1);
  check(keel_queue_end_native(queue.get(), nullptr));
  EXPECT_THAT(queue.read<uint32_t>(words), Each(7));
  // Released with its stream lent, a queue must drain it.
  stir(queue, program.stir, words, 1);
  result_of<keel_native_t>(keel_queue_begin_native, queue.get(), kPatience);
}

void use_native_events(const Program& program) {
  const Queue first = program.device.create_queue();
  const Queue second = program.device.create_queue();
  const Buffer words = program.device.allocate(kBytes);
  const uint64_t event = conformance::Foreigner(program.device).event();
  first.fill(words, 3u);
  check(keel_queue_signal_native(first.get(), event, 1, nullptr));
  first.finish(kPatience);
  check(keel_queue_wait_native(second.get(), event, 1, nullptr));
  EXPECT_THAT(second.read<uint32_t>(words), Each(3));
}

void import_queue(const Program& program) {
  const Queue queue = result_of<Queue>(keel_queue_import, program.device.get(), &program.stream);
  const Buffer words = program.device.allocate(kBytes);
  queue.fill(words, 2u);
  stir(queue, program.stir, words, 2);
  EXPECT_THAT(queue.read<uint32_t>(words), Each(8));
}

void share_memory(const Program& program) {
  const Device& device = program.device;
  const Queue queue = device.create_queue();
  const Buffer words = device.allocate(kBytes, KEEL_MEMORY_DEVICE, KEEL_BUFFER_EXPORTABLE);
  auto shared = result_of<keel_shared_memory_t>(keel_buffer_export, words.get());
  const std::shared_ptr<void> closer(nullptr, [&](void*) { close(shared.descriptor); });
  const auto opened = result_of<Buffer>(keel_buffer_open_shared, device.get(), &shared);
  queue.fill(words, 6u);
  EXPECT_THAT(queue.read<uint32_t>(opened), Each(6));
  if (device.text("driver") != "cuda") return;
  shared.block_size = kBytes;  // Not a size of CUDA's own, so it is opened as Vulkan's memory.
  EXPECT_THAT(
      queue.read<uint32_t>(result_of<Buffer>(keel_buffer_open_shared, device.get(), &shared)),
      Each(6));
}

void grow_memory(const Program& program) {
  const Queue queue = program.device.create_queue();
  const uint64_t page = program.device.number("growable_page_size");
  const Buffer buffer = program.device.allocate(4 * page, KEEL_MEMORY_DEVICE, KEEL_BUFFER_GROWABLE);
  buffer.commit(page, 1);
  buffer.commit(0, buffer.size());
  const Buffer words = buffer.view(page - kBytes / 2, kBytes);
  queue.fill(words, 6u);
  buffer.decommit(2 * page, page);
  EXPECT_THAT(queue.read<uint32_t>(words), Each(6));
}

std::vector<keel_memory_kind_t> pooled_kinds_of(const Device& device) {
  std::vector<keel_memory_kind_t> kinds = {KEEL_MEMORY_DEVICE, KEEL_MEMORY_PINNED};
  if (device.has("fine_grained_memory")) kinds.push_back(KEEL_MEMORY_FINE_GRAINED);
  if (device.has("managed_memory")) kinds.push_back(KEEL_MEMORY_MANAGED);
  return kinds;
}

keel_native_t stream_of(const Queue& queue) {
  const auto stream = result_of<keel_native_t>(keel_queue_begin_native, queue.get(), kPatience);
  check(keel_queue_end_native(queue.get(), nullptr));
  queue.finish(kPatience);
  return stream;
}

}  // namespace

Program::Program(const Device& device)
    : device(device),
      pooled_kinds(pooled_kinds_of(device)),
      stir(load(device).kernel("stir")),
      queue(device.create_queue()),
      stream(stream_of(queue)),
      words(device.allocate(kBytes, KEEL_MEMORY_DEVICE, KEEL_BUFFER_UNPOOLED)),
      pinned(device.allocate(kBytes, KEEL_MEMORY_PINNED, KEEL_BUFFER_UNPOOLED)) {}

// One operation at a time, so that the queue always holds the same objects afterwards.
void Program::expect_usable() const {
  static uint32_t round = 0;
  queue.timeline().wait(queue.fill(words, ++round), kPatience);
  queue.timeline().wait(faults::stir(queue, stir, words, 1), kPatience);
  queue.timeline().wait(queue.copy(words, pinned, kBytes), kPatience);
  EXPECT_THAT(pinned.host<uint32_t>(), Each(round * 3 + 1));
}

std::span<const Stage> stages() {
  static constexpr auto kStages = std::to_array<Stage>({
      {"Load", load_code},
      {"LoadBadSource", load_bad_source, nullptr, "opencl"},
      {"Allocate", allocate},
      {"Launch", launch_kernels},
      {"LaunchWithOptions", launch_with_options},
      {"LaunchIndirectly", launch_indirectly},
      {"CopyAndFill", copy_and_fill},
      {"OrderQueues", order_queues},
      {"ReplayGraph", replay_graph},
      {"CaptureGraph", capture_graph},
      {"UseNativeHandles", use_native_handles, "native_streams"},
      {"UseNativeEvents", use_native_events, "native_signals"},
      {"ImportQueue", import_queue, "imported_queues"},
      {"ShareMemory", share_memory, "exportable_memory"},
      {"GrowMemory", grow_memory, "growable_memory"},
  });
  return kStages;
}

}  // namespace keel::faults
