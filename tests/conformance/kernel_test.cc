// Kernels give the host's results, and modules say what they hold.
#include <array>
#include <bit>
#include <fstream>
#include <numeric>

#include "tests/conformance/suite.h"

namespace keel::conformance {
namespace {

// Small multiples of a quarter, so that sums and products are exact in any order.
std::vector<float> exact_floats(const Words& words) {
  std::vector<float> values;
  for (const uint32_t word : words) values.push_back(static_cast<float>(word % 128) / 4 - 16);
  return values;
}

Words reversed_in_groups(Words words, size_t size) {
  for (auto group = words.begin(); group != words.end(); group += size)
    std::reverse(group, group + size);
  return words;
}

TEST_P(Reference, SaxpyStopsAtItsCount) {
  constexpr uint32_t kCount = 20'011;
  const auto x = exact_floats(random_words(kCount + 50));
  auto y = exact_floats(random_words(kCount + 50));
  const Buffer result = upload(y);
  queue.launch(kernel("saxpy"), groups(kCount, 128), 128, {upload(x), result, 2.5f, kCount});
  for (uint32_t index = 0; index < kCount; ++index) y[index] += 2.5f * x[index];
  EXPECT_TRUE(same(queue.read<float>(result), y));
}

TEST_P(Reference, ThreeDimensionalLaunchReachesEveryIndex) {
  Words expected;
  for (uint32_t index = 0; index < 12 * 10 * 21; ++index) {
    expected.push_back(index % 12 | index / 12 % 10 << 10 | index / 120 << 20);
  }
  for (const auto& [grid, size] :
       {std::pair(Dimensions(3, 5, 7), Dimensions(4, 2, 3)), {{12, 1, 21}, {1, 10, 1}}}) {
    const Buffer out = poisoned(expected.size());
    queue.launch(kernel("index_fill"), grid, size, {out, 12u, 10u});
    EXPECT_TRUE(holds(out, expected));
  }
}

TEST_P(Reference, ReductionInLocalMemoryUsesTheKernelsOwnWorkgroupSize) {
  constexpr uint32_t kCount = 5003;
  const Words words = random_words(kCount);
  Words sums(groups(kCount));
  for (uint32_t index = 0; index < kCount; ++index) sums[index / 64] += words[index];
  const Buffer out = poisoned(sums.size());
  queue.launch(kernel("reduce"), groups(kCount), {}, {upload(words), out, kCount});
  EXPECT_TRUE(holds(out, sums));
}

TEST_P(Reference, TiledMatrixProduct) {
  constexpr uint32_t kSize = 45;
  const auto a = exact_floats(random_words(kSize * kSize));
  const auto b = exact_floats(random_words(kSize * kSize));
  std::vector<float> c(a.size());
  for (uint32_t at = 0; at < c.size(); ++at) {
    for (uint32_t k = 0; k < kSize; ++k)
      c[at] += a[at / kSize * kSize + k] * b[k * kSize + at % kSize];
  }
  const Buffer out = poisoned(c.size());
  queue.launch(kernel("matmul"), {groups(kSize, 8), groups(kSize, 8)}, {8, 8},
               {upload(a), upload(b), out, kSize});
  EXPECT_TRUE(same(queue.read<float>(out), c));
}

TEST_P(Reference, AtomicHistogram) {
  constexpr uint32_t kCount = 30'001;
  const Words words = random_words(kCount);
  Words bins(64);
  for (const uint32_t word : words) ++bins[word % 64];
  const Buffer out = poisoned(64);
  queue.fill(out, 0u);
  queue.launch(kernel("histogram"), groups(kCount), 64, {upload(words), out, kCount});
  EXPECT_TRUE(holds(out, bins));
}

TEST_P(Reference, StructsPassByValue) {
  const Words w = random_words(9);
  const struct {
    uint32_t first;
    uint64_t wide;
    float real;
    uint32_t list[3];
  } mixed{w[1], w[2] | uint64_t{w[3]} << 32, 1.25f, {w[5], w[6], w[7]}};
  const Buffer out = poisoned(9);
  queue.launch(kernel("by_value"), 1, 1, {out, w[0], mixed, w[8]});
  EXPECT_TRUE(
      holds(out, {w[0], w[1], w[2], w[3], std::bit_cast<uint32_t>(1.25f), w[5], w[6], w[7], w[8]}));
}

TEST_P(Conformance, ArgumentsAreCopiedBeforeTheCallReturns) {
  const Words words = random_words(64);
  const Buffer buffer = upload(words);
  const Signal gate = Signal::create();
  queue.wait(gate, 1);
  uint32_t value = 0;
  for (value = 1; value <= 3; ++value) queue.launch(kernel("stir"), 1, 64, {buffer, value, 64u});
  gate.raise(1);
  EXPECT_TRUE(holds(buffer, stirred(words, {1, 2, 3})));
}

TEST_P(Reference, BufferArgumentsTakeOffsetsAndViews) {
  const uint64_t step = std::max<uint64_t>(device.number("argument_alignment"), 4);
  Words words = random_words(3 * step / 4 + 20);
  const Buffer buffer = upload(words);
  queue.launch(kernel("stir"), 1, 64,
               {Argument(buffer.view(step, buffer.size() - step), 2 * step, 40), 7u, 10u});
  for (size_t index = 0; index < 10; ++index)
    words[3 * step / 4 + index] = words[3 * step / 4 + index] * 3 + 7;
  EXPECT_TRUE(holds(buffer, words));
}

TEST_P(Conformance, EmptyBuffersAreArguments) {
  const Buffer empty = device.allocate(0);
  queue.launch(kernel("stir"), 1, 64, {empty, 1u, 0u});
  EXPECT_EQ(keel_queue_finish(queue.get(), kPatience), KEEL_OK) << keel_error_message();
}

TEST_P(Reference, PackedBlockStandsForTheArguments) {
  const Words words = random_words(64);
  const Buffer buffer = upload(words);
  const Kernel stirrer = kernel("stir");
  const std::vector<Argument> bindings(stirrer.parameter(0).binding == KEEL_UNKNOWN ? 0 : 1,
                                       Argument(buffer));
  std::vector<uint64_t> block = {buffer.info().device_address, 5 | uint64_t{64} << 32};
  block.erase(block.begin(), block.begin() + bindings.size());
  keel_launch_t desc = launch(stirrer, 1, 64, bindings);
  desc.packed = block.data();
  desc.packed_size = block.size() * sizeof(uint64_t);
  if (stirrer.info().packed_size == KEEL_UNKNOWN) {
    EXPECT_REFUSED(queue.enqueue(desc), UNSUPPORTED, "one by one");
    return;
  }
  queue.enqueue(desc);
  EXPECT_TRUE(holds(buffer, stirred(words, {5})));
  desc.packed_size -= 4;
  EXPECT_REFUSED(queue.enqueue(desc), INVALID_ARGUMENT, "packed block of");
}

TEST_P(Reference, IndirectBuffersAreHeldAndReachable) {
  REQUIRE("device_addresses");
  const Words words = random_words(200);
  Buffer source = upload(words);
  const Buffer table = upload(std::vector{source.info().device_address});
  const Buffer out = poisoned(200);
  const Signal gate = Signal::create();
  queue.wait(gate, 1);
  const Kernel follow = kernel("follow");
  const uint32_t count = 200;
  const std::vector<Argument> arguments = {out, table, count};
  keel_buffer_t* indirect = source.get();
  keel_launch_t desc = launch(follow, groups(count), 64, arguments);
  desc.indirect_count = 1;
  desc.indirect_buffers = &indirect;
  queue.enqueue(desc);
  source = {};
  device.create_queue().write(device.allocate(800), Words(200, kPoison));
  gate.raise(1);
  EXPECT_TRUE(holds(out, words));
}

TEST_P(Reference, LocalArgumentsGetTheirOwnMemory) {
  if (route() == "own" && (device.text("driver") == "cuda" || device.text("driver") == "vulkan"))
    GTEST_SKIP() << device.id() << " gives local arguments only to kernels that Keel compiled";
  const Words words = random_words(256);
  const Buffer buffer = upload(words);
  const Kernel reverse = kernel("reverse_in_argument");
  EXPECT_EQ(reverse.parameter(1).kind, KEEL_PARAMETER_LOCAL);
  queue.launch(reverse, 2, 128, {buffer, Argument::local(4), Argument::local(512)});
  EXPECT_TRUE(holds(buffer, reversed_in_groups(words, 128)));
  EXPECT_REFUSED(queue.launch(reverse, 2, 128,
                              {buffer, Argument::local(4),
                               Argument::local(device.number("max_local_memory"))}),
                 INVALID_ARGUMENT, "local memory");
}

TEST_P(Conformance, DynamicLocalMemoryGoesUpToTheDevicesLimit) {
  REQUIRE("dynamic_local_memory");
  const Words words = random_words(256);
  const Buffer buffer = upload(words);
  const Kernel reverse = kernel("reverse_in_dynamic");
  const uint32_t start = device.number("max_local_memory") / 4 - 128;
  const std::vector<Argument> arguments = {buffer, start};
  keel_launch_t desc = launch(reverse, 2, 128, arguments);
  desc.local_bytes = device.number("max_local_memory");
  queue.enqueue(desc);
  EXPECT_TRUE(holds(buffer, reversed_in_groups(words, 128)));
  ++desc.local_bytes;
  EXPECT_REFUSED(queue.enqueue(desc), INVALID_ARGUMENT, "local memory");
}

TEST_P(Conformance, GlobalVariablesAreBuffersThatKeepTheirModule) {
  REQUIRE("global_variables");
  Module module = device.load(code_for(device, "add_table"));
  const Buffer table = module.variable("table");
  EXPECT_REFUSED(module.variable("absent"), NOT_FOUND, "absent");
  EXPECT_TRUE(holds(table, {3, 1, 4, 1}));
  queue.write(table, Words{50}, 4);
  const Buffer words = upload(Words{100, 200, 300, 400});
  queue.launch(module.kernel("add_table"), 1, 4, {words});
  module = {};
  EXPECT_TRUE(holds(words, {103, 250, 304, 401}));
  EXPECT_TRUE(holds(table, {4, 51, 5, 2}));
}

TEST_P(Conformance, ClustersGroupWorkgroups) {
  REQUIRE("clusters");
  const Kernel ranks = device.load(code().find("clusters.ptx")).kernel("cluster_ranks");
  const Buffer out = poisoned(8);
  const std::vector<Argument> arguments = {out};
  keel_launch_cluster_t cluster{{sizeof(cluster), KEEL_LAUNCH_EXTENSION_CLUSTER}, {4}};
  keel_launch_t desc = launch(ranks, 8, 1, arguments);
  desc.extensions = &cluster.header;
  queue.enqueue(desc);
  EXPECT_TRUE(holds(out, {0, 1, 2, 3, 0, 1, 2, 3}));
  cluster.size[0] = 2;
  const Graph graph = device.create_graph();
  graph.add(desc);
  queue.replay(graph);
  EXPECT_TRUE(holds(out, {0, 1, 0, 1, 0, 1, 0, 1}));
  cluster.size[0] = 3;
  EXPECT_REFUSED(queue.enqueue(desc), INVALID_ARGUMENT, "does not divide");
}

TEST_P(Reference, KernelsDescribeThemselves) {
  const Kernel reduce = kernel("reduce");
  const keel_kernel_info_t info = reduce.info();
  EXPECT_STREQ(info.name, "reduce");
  ASSERT_EQ(info.parameter_count, 3);
  EXPECT_EQ(std::to_array(info.workgroup_size), (std::array<uint32_t, 3>{64, 1, 1}));
  EXPECT_GE(info.max_workgroup_size, 64);
  EXPECT_GE(info.local_bytes, 256);
  EXPECT_LT(info.local_bytes, 2048);
  const keel_parameter_info_t count = reduce.parameter(2);
  EXPECT_TRUE(count.kind == KEEL_PARAMETER_VALUE || count.kind == KEEL_PARAMETER_UNKNOWN);
  EXPECT_TRUE(count.size == 4 || count.size == KEEL_UNKNOWN);
  EXPECT_NE(reduce.parameter(0).kind, KEEL_PARAMETER_VALUE);
  EXPECT_REFUSED(reduce.parameter(3), INVALID_ARGUMENT, "parameter 3");
}

TEST_P(Conformance, OccupancyFallsAsLocalMemoryRises) {
  REQUIRE("occupancy");
  const Kernel stirrer = kernel("stir");
  EXPECT_EQ(stirrer.occupancy(64, device.number("max_local_memory")), 1);
  EXPECT_GT(stirrer.occupancy(64), 1);
}

TEST_P(Conformance, ModulesLoadFromFilesAndFromBytesThatAreThenFreed) {
  const std::string path = testing::TempDir() + "keel_module_" + std::to_string(getpid());
  std::string bytes(code_for(device, "stir"));
  std::ofstream(path, std::ios::binary) << bytes;
  const Module from_file = device.load_file(path.c_str());
  const Module from_bytes = device.load(bytes);
  std::remove(path.c_str());
  std::ranges::fill(bytes, '?');

  std::vector<std::string> names;
  names.reserve(keel_module_kernel_count(from_file.get()));
  for (uint32_t index = 0; index < keel_module_kernel_count(from_file.get()); ++index) {
    names.emplace_back(keel_module_kernel_name(from_file.get(), index));
  }
  EXPECT_EQ(std::ranges::count(names, "stir"), 1);
  const Words words = random_words(70);
  const Buffer buffer = upload(words);
  stir(queue, from_file.kernel("stir"), buffer, 1);
  stir(queue, from_bytes.kernel("stir"), buffer, 2);
  EXPECT_TRUE(holds(buffer, stirred(words, {1, 2})));
  EXPECT_REFUSED(device.load_file(path.c_str()), NOT_FOUND, path);
}

TEST_P(Conformance, ModuleBinariesLoadAgain) {
  REQUIRE("module_binaries");
  const std::string binary(device.load(code_for(device, "stir")).binary());
  const Words words = random_words(70);
  const Buffer buffer = upload(words);
  stir(queue, device.load(binary).kernel("stir"), buffer, 4);
  EXPECT_TRUE(holds(buffer, stirred(words, {4})));
  EXPECT_THROW(device.load(binary.substr(0, binary.size() / 2)).kernel("combine"), Error);
}

TEST_P(Conformance, CubinsAndFatbinsLoad) {
  REQUIRE_DRIVER("cuda");
  if (code().find("kernels.fatbin").empty()) GTEST_SKIP() << "the suite was built without nvcc";
  const Words words = random_words(70);
  for (const char* file : {"kernels.fatbin", "sm_90.cubin"}) {
    if (file[0] == 's' && device.text("target") != "sm_90") {
      EXPECT_REFUSED(device.load(code().find(file)), WRONG_TARGET, "sm_90");
      continue;
    }
    const Buffer buffer = upload(words);
    stir(queue, device.load(code().find(file)).kernel("stir"), buffer, 4);
    EXPECT_TRUE(holds(buffer, stirred(words, {4}))) << file;
  }
}

TEST_P(Conformance, PtxErrorsCarryTheCompilersLog) {
  REQUIRE_DRIVER("cuda");
  const std::string body = "\n.target sm_75\n.address_size 64\n.entry k() {\n";
  EXPECT_REFUSED(device.load(".version 7.0" + body + "frobnicate;\n}\n"), COMPILE_FAILED,
                 "frobnicate");
  for (const char* part : {"is PTX 99.1, but the driver takes up to ", "current version is"})
    EXPECT_REFUSED(device.load(".version 99.1" + body + "ret;\n}\n"), WRONG_TARGET, part);
}

TEST_P(Conformance, ShadersTakeBindingsInOrderOrByName) {
  REQUIRE_DRIVER("vulkan");
  const Kernel shader = kernel("bindings");
  const Buffer words = upload(Words{10, 0, 0});
  const Buffer settings = upload(Words{0, 0, 0, 4});
  const Buffer out = poisoned(2);
  EXPECT_EQ(shader.parameter(2).set, 2);
  queue.launch(shader, 1, {}, {words, settings, out});
  EXPECT_TRUE(holds(out, {24, 3}));
  queue.launch(
      shader.specialize(7, 100), 1, {},
      {Argument::bound(out, 2, 1), Argument::bound(out, 1, 9), Argument(words, 0, 8), settings});
  EXPECT_TRUE(holds(out, {1004, 2}));

  EXPECT_REFUSED(shader.specialize(8, 1), NOT_FOUND, "id 8");
  EXPECT_REFUSED(shader.specialize(7, uint64_t{1} << 32), INVALID_ARGUMENT, "does not fit");
  EXPECT_REFUSED(queue.launch(shader, 1, {}, {Argument(words, 1), settings, out}), INVALID_ARGUMENT,
                 "aligned");
  EXPECT_REFUSED(queue.launch(shader, 1, {}, {words, Argument(settings, 0, 8), out}),
                 INVALID_ARGUMENT, "range of 16 to");
  if (const uint64_t most = device.number("max_argument_range");
      most < device.number("max_allocation")) {
    EXPECT_REFUSED(queue.launch(shader, 1, {}, {device.allocate(most + 4), settings, out}),
                   INVALID_ARGUMENT, "takes a range");
  }
}

TEST_P(Reference, OneKernelTakesManyWorkgroupSizes) {
  const Kernel stirrer = kernel("stir");
  const Words words = random_words(300);
  const Buffer buffer = upload(words);
  EXPECT_EQ(keel_kernel_prepare(stirrer.get(), std::array<uint32_t, 3>{33}.data()), KEEL_OK);
  for (const uint32_t size : {33, 1, 256, 33})
    queue.launch(stirrer, groups(300, size), size, {buffer, size, 300u});
  EXPECT_TRUE(holds(buffer, stirred(words, {33, 1, 256, 33})));
}

}  // namespace
}  // namespace keel::conformance
