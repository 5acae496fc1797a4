// Bad input gets a status and its cause, enqueues nothing, and leaves everything usable.
#include <array>

#include "tests/conformance/suite.h"

namespace keel::conformance {
namespace {

TEST_P(Conformance, BadLaunchesAreRefused) {
  const Buffer buffer = device.allocate(256);
  const Kernel stirrer = kernel("stir");
  const auto with = [&](List<Argument> arguments) { queue.launch(stirrer, 1, 64, arguments); };
  EXPECT_REFUSED(with({buffer, 1u}), INVALID_ARGUMENT, "takes 3 arguments, but 2");
  EXPECT_REFUSED(with({buffer, 1u, 1u, 1u}), INVALID_ARGUMENT, "takes 3 arguments, but 4");
  EXPECT_REFUSED(with({buffer, uint64_t{1}, 1u}), INVALID_ARGUMENT, "parameter 1");
  EXPECT_REFUSED(with({buffer, 1u, uint8_t{1}}), INVALID_ARGUMENT, "parameter 2");
  EXPECT_REFUSED(with({1u, 1u, 1u}), INVALID_ARGUMENT, "parameter 0");
  EXPECT_REFUSED(with({buffer, buffer, 1u}), INVALID_ARGUMENT, "parameter 1");
  EXPECT_REFUSED(with({Argument::local(4), 1u, 1u}), INVALID_ARGUMENT, "local memory is given");
  EXPECT_REFUSED(with({Buffer(), 1u, 1u}), INVALID_ARGUMENT, "buffer is null");
  EXPECT_REFUSED(with({Argument(buffer, 0, 257), 1u, 1u}), INVALID_ARGUMENT, "past the end");
  EXPECT_REFUSED(with({Argument(buffer, UINT64_MAX, 2), 1u, 1u}), INVALID_ARGUMENT, "past the end");
  EXPECT_REFUSED(
      with({buffer, keel_argument_t{KEEL_ARGUMENT_VALUE, 0, nullptr, nullptr, 0, 4}, 1u}),
      INVALID_ARGUMENT, "null value");
  EXPECT_REFUSED(with({buffer, keel_argument_t{9}, 1u}), INVALID_ARGUMENT, "unknown kind 9");

  const uint32_t one = 1;
  const std::vector<Argument> good = {buffer, one, one};
  const auto changed = [&](auto change) {
    keel_launch_t desc = launch(stirrer, 1, 64, good);
    change(desc);
    queue.enqueue(desc);
  };
  EXPECT_REFUSED(queue.launch(Kernel(), 1, 64, good), INVALID_ARGUMENT, "kernel is null");
  EXPECT_REFUSED(queue.launch(stirrer, 1, device.number("max_workgroup_size") + 1, good),
                 INVALID_ARGUMENT, "too large");
  EXPECT_REFUSED(queue.launch(kernel("index_fill"), 1, {UINT32_MAX, UINT32_MAX, UINT32_MAX}, good),
                 INVALID_ARGUMENT, "too large");
  EXPECT_REFUSED(queue.launch(kernel("reduce"), 1, 32, {buffer, buffer, one}), INVALID_ARGUMENT,
                 "compiled for a workgroup of 64");
  EXPECT_REFUSED(queue.launch(stirrer, UINT32_MAX, 64, good), INVALID_ARGUMENT, "grid[0]");
  EXPECT_REFUSED(changed([](auto& desc) { desc.grid[1] = 2; }), INVALID_ARGUMENT, "dimensions");
  EXPECT_REFUSED(changed([](auto& desc) { desc.dimensions = 4; }), INVALID_ARGUMENT, "dimensions");
  EXPECT_REFUSED(changed([](auto& desc) { desc.flags = 1 << 20; }), INVALID_ARGUMENT,
                 "unknown flags");
  EXPECT_REFUSED(changed([](auto& desc) { desc.struct_size = 0; }), INVALID_ARGUMENT, "the launch");
  EXPECT_REFUSED(changed([](auto& desc) { desc.argument_size = 0; }), INVALID_ARGUMENT,
                 "argument_size");
  EXPECT_REFUSED(changed([](auto& desc) { desc.arguments = nullptr; }), INVALID_ARGUMENT,
                 "arguments is null");
  const keel_launch_extension_t unknown{sizeof(unknown), 999};
  EXPECT_REFUSED(changed([&](auto& desc) { desc.extensions = &unknown; }), INVALID_ARGUMENT,
                 "type 999");
  if (!device.has("dynamic_local_memory")) {
    EXPECT_REFUSED(changed([](auto& desc) { desc.local_bytes = 4; }), UNSUPPORTED,
                   "dynamic_local_memory");
  }
  EXPECT_EQ(queue.statistics().last_point, 0);
  expect_usable();
}

TEST_P(Conformance, KernelWithTooMuchLocalMemoryOfItsOwnIsRefused) {
  REQUIRE_DRIVER("opencl");
  const std::string source =
      "kernel void k(global uint* out) { local uint words[" +
      std::to_string(device.number("max_local_memory")) +
      "]; words[out[0]] = 1; barrier(CLK_LOCAL_MEM_FENCE); out[1] = words[out[2]]; }";
  // Some vendors' compilers refuse it first.
  const auto run = [&] { queue.launch(device.load(source).kernel(), 1, 1, {upload(Words(3))}); };
  EXPECT_TRUE(
      refused([&] { return status_of(run); }, KEEL_ERROR_INVALID_ARGUMENT, "local memory") ||
      refused([&] { return status_of(run); }, KEEL_ERROR_COMPILE_FAILED, ""));
  expect_usable();
}

TEST_P(Conformance, BadTransfersAreRefused) {
  const Buffer buffer = device.allocate(256);
  const Buffer other = device.allocate(256);
  Bytes memory(512);
  const auto box = [&](uint64_t rows, uint64_t pitch) {
    keel_copy_t desc = copy(buffer, other, 16);
    desc.dimensions = 2;
    desc.extent[1] = rows;
    desc.source_pitch[0] = pitch;
    queue.enqueue(desc);
  };
  EXPECT_REFUSED(queue.copy(buffer, memory.data(), 257), INVALID_ARGUMENT,
                 "source is past the end");
  EXPECT_REFUSED(queue.write(buffer, memory), INVALID_ARGUMENT, "target is past the end");
  EXPECT_REFUSED(queue.copy(Buffer(), other, 4), INVALID_ARGUMENT, "source is null");
  EXPECT_REFUSED(queue.copy(buffer.view(0, 100), buffer.view(99, 100), 100), INVALID_ARGUMENT,
                 "overlap");
  EXPECT_REFUSED(queue.copy(memory.data(), memory.data() + 3, 4), INVALID_ARGUMENT, "overlap");
  EXPECT_REFUSED(box(2, 8), INVALID_ARGUMENT, "only 8 apart");
  EXPECT_REFUSED(box(3, uint64_t{1} << 63), INVALID_ARGUMENT, "past the end");
  EXPECT_REFUSED(queue.fill(buffer, std::array<uint8_t, 3>{}), INVALID_ARGUMENT, "not 3");
  EXPECT_REFUSED(queue.fill(buffer.view(2, 8), 1u), INVALID_ARGUMENT, "multiples");
  EXPECT_REFUSED(queue.fill(buffer.view(0, 6), 1u), INVALID_ARGUMENT, "multiples");
  EXPECT_REFUSED(queue.wait(queue.timeline(), 1), INVALID_ARGUMENT, "its own point");
  EXPECT_REFUSED(queue.signal(queue.timeline(), 1), INVALID_ARGUMENT, "timeline");
  EXPECT_REFUSED(queue.timeline().raise(5), INVALID_ARGUMENT, "timeline");
  EXPECT_EQ(queue.statistics().last_point, 0);
  expect_usable();
}

TEST_P(Conformance, BadBuffersAndGraphsAreRefused) {
  const Buffer buffer = device.allocate(256);
  EXPECT_REFUSED(buffer.view(200, 57), INVALID_ARGUMENT, "past the end");
  EXPECT_REFUSED(device.allocate(1, 99), INVALID_ARGUMENT, "kind 99");
  EXPECT_REFUSED(device.allocate(1, KEEL_MEMORY_REGISTERED), INVALID_ARGUMENT,
                 "keel_buffer_register");
  EXPECT_REFUSED(device.allocate(1, KEEL_MEMORY_DEVICE, 1 << 20), INVALID_ARGUMENT,
                 "unknown flags");
  EXPECT_REFUSED(device.register_memory(nullptr, 4), INVALID_ARGUMENT, "null");
  EXPECT_REFUSED(device.register_memory(reinterpret_cast<void*>(4096), 4), INVALID_ARGUMENT,
                 "not all mapped");
  EXPECT_REFUSED(keel_queue_finish(reinterpret_cast<keel_queue_t*>(buffer.get()), 0),
                 INVALID_ARGUMENT, "another type");

  const Graph graph = device.create_graph();
  uint32_t word = 0;
  EXPECT_REFUSED(graph.add(fill(buffer, word), {0}), INVALID_ARGUMENT, "earlier node 0");
  EXPECT_REFUSED(graph.add(copy(buffer, &word, 4)), UNSUPPORTED, "reaches directly");
  EXPECT_REFUSED(graph.update(0, fill(buffer, word)), INVALID_ARGUMENT, "node 0");
  expect_usable();
}

TEST_P(Conformance, HugeAndNullFieldsOfLaunchesAreRefused) {
  const Buffer buffer = device.allocate(256);
  const Kernel stirrer = kernel("stir");
  const uint32_t one = 1;
  // A count that is too high finds the argument of no kind.
  const std::vector<Argument> arguments = {buffer, one, one, keel_argument_t{}};
  keel_launch_t good = launch(stirrer, 1, 64, arguments);
  good.argument_count = 3;
  const auto refused_as = [&](const keel_launch_t& desc, const char* cause) {
    EXPECT_REFUSED(queue.enqueue(desc), INVALID_ARGUMENT, cause);
  };
  const auto with = [&](auto keel_launch_t::* field, auto value) {
    keel_launch_t desc = good;
    desc.*field = value;
    return desc;
  };
  refused_as(with(&keel_launch_t::kernel, reinterpret_cast<keel_kernel_t*>(buffer.get())),
             "another type");
  refused_as(with(&keel_launch_t::argument_count, UINT32_MAX), "argument");
  refused_as(with(&keel_launch_t::argument_size, UINT32_MAX), "argument_size");
  refused_as(with(&keel_launch_t::packed_size, UINT32_MAX), "packed block is null");
  if (device.has("dynamic_local_memory"))
    refused_as(with(&keel_launch_t::local_bytes, UINT32_MAX), "local memory");
  if (device.has("device_addresses"))
    refused_as(with(&keel_launch_t::indirect_count, UINT32_MAX), "indirect buffers is null");

  const auto extended = [&](const auto& extension, const char* cause) {
    refused_as(with(&keel_launch_t::extensions, &extension.header), cause);
  };
  keel_launch_cluster_t cluster{{sizeof(cluster), KEEL_LAUNCH_EXTENSION_CLUSTER}, {1, 1, 1}, 1};
  extended(cluster, "reserved");
  cluster.reserved = 0;
  cluster.header.next = &cluster.header;
  extended(cluster, "two extensions");
  cluster.header.struct_size = sizeof(cluster.header);
  extended(cluster, "sizeof");
  keel_launch_indirect_t indirect{{sizeof(indirect), KEEL_LAUNCH_EXTENSION_INDIRECT}};
  extended(indirect, "null");
  indirect.buffer = buffer.get();
  indirect.offset = UINT64_MAX - 3;
  extended(indirect, "past the end");
  for (const auto& [argument, cause] : std::vector<std::pair<keel_argument_t, const char*>>{
           {{KEEL_ARGUMENT_VALUE, 0, &one, nullptr, 0, UINT64_MAX}, "parameter 1"},
           {{KEEL_ARGUMENT_VALUE, 1u << 31, &one, nullptr, 0, 4}, "unknown flags"}}) {
    EXPECT_REFUSED(queue.launch(stirrer, 1, 64, {buffer, argument, one}), INVALID_ARGUMENT, cause);
  }
  EXPECT_THROW(queue.launch(stirrer, (size_t{1} << 32) + 1, 64, {buffer, one, one}), Error);
  EXPECT_THROW(queue.launch(stirrer, 1, {64, -1}, {buffer, one, one}), Error);
  EXPECT_EQ(queue.statistics().last_point, 0);
  expect_usable();
}

// `call` takes `desc`, which is a good descriptor but for one field.
#define FIELD_REFUSED(good, field, value, call, cause)       \
  {                                                          \
    auto desc = good;                                        \
    desc.field = value;                                      \
    EXPECT_REFUSED(call, INVALID_ARGUMENT, cause) << #field; \
  }

TEST_P(Conformance, HugeAndNullFieldsOfOtherDescriptorsAreRefused) {
  const Buffer buffer = device.allocate(256);
  uint32_t word = 0;
  const keel_copy_t copying = copy(buffer, &word, 4);
  const keel_fill_t filling = fill(buffer, word);
  FIELD_REFUSED(copying, source_offset, UINT64_MAX, queue.enqueue(desc), "past the end");
  FIELD_REFUSED(copying, target_offset, UINT64_MAX, queue.enqueue(desc), "larger than any memory");
  FIELD_REFUSED(copying, extent[0], UINT64_MAX, queue.enqueue(desc), "past the end");
  FIELD_REFUSED(copying, dimensions, UINT32_MAX, queue.enqueue(desc), "dimensions");
  FIELD_REFUSED(filling, offset, UINT64_MAX - 3, queue.enqueue(desc), "past the end");
  FIELD_REFUSED(filling, size, UINT64_MAX - 3, queue.enqueue(desc), "past the end");
  FIELD_REFUSED(filling, pattern_size, 1u << 31, queue.enqueue(desc), "a pattern has");
  FIELD_REFUSED(filling, pattern, nullptr, queue.enqueue(desc), "pattern is null");
  FIELD_REFUSED(filling, buffer, nullptr, queue.enqueue(desc), "buffer is null");
  EXPECT_REFUSED(device.create_queue(0, INT32_MIN), INVALID_ARGUMENT, "priority");

  const Graph graph = device.create_graph();
  const keel_graph_node_t node{.struct_size = sizeof(node), .fill = &filling};
  FIELD_REFUSED(node, dependency_count, UINT32_MAX, keel_graph_add(graph.get(), &desc, nullptr),
                "null");
  FIELD_REFUSED(node, fill, nullptr, keel_graph_add(graph.get(), &desc, nullptr), "0 are given");
  const uint32_t later_node = 5;
  keel_graph_node_t dependent = node;
  dependent.dependencies = &later_node;
  FIELD_REFUSED(dependent, dependency_count, UINT32_MAX,
                keel_graph_add(graph.get(), &desc, nullptr), "earlier node 5");

  const char* const text = "kernel void k() {}";
  const keel_module_desc_t module{sizeof(module), 0, nullptr, text, std::strlen(text)};
  const keel_compile_desc_t source{sizeof(source), 0, nullptr, text, std::strlen(text)};
  const keel_code_object_desc_t file{sizeof(file), 0, nullptr, text, std::strlen(text)};
  const auto load = [&](auto& desc) { result_of<Module>(keel_module_load, device.get(), &desc); };
  const auto build = [](auto& desc) { result_of<Bundle>(keel_compile, &desc); };
  const auto open = [](auto& desc) {
    result_of<keel_code_object_t*>(keel_code_object_open, &desc);
  };
  FIELD_REFUSED(module, size, UINT64_MAX, load(desc), "larger than any memory");
  FIELD_REFUSED(source, size, UINT64_MAX, build(desc), "larger than any memory");
  FIELD_REFUSED(file, size, UINT64_MAX, open(desc), "larger than any memory");
  FIELD_REFUSED(module, bytes, nullptr, load(desc), "either");
  FIELD_REFUSED(source, bytes, nullptr, build(desc), "either");
  FIELD_REFUSED(file, bytes, nullptr, open(desc), "either");
  FIELD_REFUSED(source, target_count, UINT32_MAX, build(desc), "targets is null");
  EXPECT_EQ(queue.statistics().last_point, 0);
  expect_usable();
}

TEST_P(Conformance, ObjectsOfAnotherDeviceAreRefused) {
  if (instance().devices().size() < 2) GTEST_SKIP() << "there is no second device";
  for (const Device& other : instance().devices()) {
    if (other.get() == device.get()) continue;
    const Buffer foreign = other.allocate(256);
    EXPECT_REFUSED(stir(queue, kernel("stir"), foreign, 1), INVALID_ARGUMENT, other.id());
    EXPECT_REFUSED(queue.fill(foreign, 1u), INVALID_ARGUMENT, other.id());
    EXPECT_REFUSED(stir(queue, load_kernel(other, "stir"), device.allocate(4), 1), INVALID_ARGUMENT,
                   other.id());
    EXPECT_REFUSED(queue.replay(other.create_graph()), INVALID_ARGUMENT, other.id());
  }
  expect_usable();
}

TEST_P(Conformance, BadCodeIsRefused) {
  const std::string_view own = code_for(device, "stir");
  EXPECT_REFUSED(device.load(own.substr(0, 0)), BAD_CODE_OBJECT, "empty");
  EXPECT_REFUSED(
      device.load(std::string("\x01\0\x02\0junk", 8) + std::string(100, '\7')), BAD_CODE_OBJECT,
      device.text("driver") == "opencl" ? "CL_INVALID_BINARY" : "not a known code object");
  for (const char* file : {"kernels.ptx", "stir.spv", "gfx90a.hsaco"}) {
    const std::string_view bytes = code().find(file);
    if (bytes.data() == own.data()) {
      EXPECT_REFUSED(
          device.load(bytes.substr(0, bytes.rfind(file[0] == 'k' ? "ret;" : "stir") - 2)),
          BAD_CODE_OBJECT, "");
    } else if (file[0] != 'g' ||
               device.text("vendor").find("Advanced Micro") == std::string_view::npos) {
      EXPECT_REFUSED(device.load(bytes), WRONG_TARGET, device.text("target"));
    }
  }
  EXPECT_REFUSED(device.load(own).kernel("stri"), NOT_FOUND, "stir");
  expect_usable();
}

}  // namespace
}  // namespace keel::conformance
