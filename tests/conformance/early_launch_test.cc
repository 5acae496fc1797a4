// Long repeated chains of kernels, in which every result depends on order and on fresh caches.
//
// With early launch, a driver lets the device set a kernel up while the one before it still runs.
// That must never change a result. Each test is a short pattern that would go wrong in one
// particular way. It runs many times over, in batches and in a graph, against a model on the host.
#include <array>
#include <map>
#include <numeric>
#include <set>

#include "tests/conformance/real_gpu.h"
#include "tests/conformance/suite.h"

namespace keel::conformance {
namespace {

// The buffers of a chain. The last two are the variables of chains.cu.
enum Cell { kA, kB, kC, kD, kDeviceVariable, kConstantVariable, kCells };

struct Link {
  std::string kernel;  // Of kernels/chains.h or chains.cu, or "copy".
  Cell to;
  Cell from;
  uint32_t value = 0;
  uint32_t groups = 0;
};
using Pattern = std::vector<Link>;

enum class Way { kAsItComes, kWaitAfterEachRepeat, kHeld, kGraph };

struct Scale {
  uint32_t words;
  uint32_t delay;  // The rounds that a slow kernel lingers. A thousand take about 15 us on a GPU.
  uint32_t links;  // In a repeat, at least.
  uint32_t repeats;
  // Lists of grids, which the links take in turn.
  std::vector<std::vector<uint32_t>> grids;
};

Scale scale_for(const Device& device) {
  if (!is_real_gpu(device)) return {64, 2, 1, 3, {{1, 3}}};
  // Grids that all fit on the device at once, and then one workgroup and many waves in turn.
  return {2048, 1000, 40, 12, {{32, 1, 128, 8, 300, 32, 2}, {1, 9000, 1, 32'768, 1}}};
}

class Chain {
 public:
  // A kernel comes from the first of `modules` that has it.
  Chain(const Device& device, std::vector<Module> modules,
        keel_memory_kind_t kind = KEEL_MEMORY_DEVICE)
      : device_(device), modules_(std::move(modules)) {
    for (const Cell cell : {kA, kB, kC, kD}) add_cell(cell, device.allocate(bytes(), kind));
  }

  void add_variable(Cell cell, const char* name) {
    add_cell(cell, modules_[0].variable(name).view(0, bytes()));
  }

  void expect_right_results(const Pattern& pattern) {
    for (const std::vector<uint32_t>& grids : scale_.grids) {
      for (const Way way : {Way::kAsItComes, Way::kWaitAfterEachRepeat, Way::kHeld, Way::kGraph}) {
        repeat(lengthened(pattern, grids), way, grids);
        for (const auto& [cell, buffer] : buffers_) {
          ASSERT_TRUE(same(queue_.read<uint32_t>(buffer), model_[cell]))
              << "in cell " << cell << ", in way " << static_cast<int>(way) << ", with the grids "
              << testing::PrintToString(grids);
        }
      }
    }
  }

 private:
  uint64_t bytes() const { return scale_.words * sizeof(uint32_t); }

  void add_cell(Cell cell, const Buffer& buffer) {
    model_[cell].resize(scale_.words);
    std::ranges::generate(model_[cell], std::ref(random_));
    queue_.write(buffers_[cell] = buffer, model_[cell]);
  }

  Pattern lengthened(const Pattern& pattern, const std::vector<uint32_t>& grids) {
    Pattern links;
    while (links.size() < scale_.links) links.insert(links.end(), pattern.begin(), pattern.end());
    for (size_t index = 0; index < links.size(); ++index) {
      links[index].value = random_();
      links[index].groups = grids[index % grids.size()];
    }
    return links;
  }

  // Between repeats, every third link gets a new value, and now and then one gets a new grid.
  void repeat(Pattern links, Way way, const std::vector<uint32_t>& grids) {
    const Signal gate = Signal::create();
    if (way == Way::kHeld) queue_.wait(gate, 1);
    const Graph graph = way == Way::kGraph ? graph_of(links) : Graph();
    for (uint32_t repeat = 0; repeat < scale_.repeats; ++repeat) {
      const size_t regridded = repeat % 5 == 2 ? random_() % links.size() : links.size();
      for (uint32_t index = 0; index < links.size(); ++index) {
        Link& link = links[index];
        const bool changes = repeat > 0 && (index % 3 == 0 || index == regridded);
        if (changes) link.value = random_();
        if (index == regridded) link.groups = grids[random_() % grids.size()];
        if (!graph) describe(link, [&](const auto& desc) { queue_.enqueue(desc); });
        if (graph && changes) describe(link, [&](const auto& desc) { graph.update(index, desc); });
        history_.push_back(link);
      }
      if (graph) queue_.replay(graph);
      if (way == Way::kWaitAfterEachRepeat) queue_.finish(kPatience);
    }
    gate.raise(1);
    // Only now, since the model is slower than the device, which would otherwise run dry.
    for (const Link& link : std::exchange(history_, {})) apply_to_model(link);
  }

  // Each node depends only on those that it shares a cell with, which gives forks and joins.
  Graph graph_of(const Pattern& links) {
    const Graph graph = device_.create_graph();
    std::array<std::set<uint32_t>, kCells> writer;
    std::array<std::set<uint32_t>, kCells> readers;
    for (uint32_t node = 0; node < links.size(); ++node) {
      const Link& link = links[node];
      std::set<uint32_t> earlier = std::exchange(readers[link.to], {});
      for (const Cell cell : {link.to, link.from})
        earlier.insert(writer[cell].begin(), writer[cell].end());
      const std::vector<uint32_t> dependencies(earlier.begin(), earlier.end());
      describe(link, [&](const auto& desc) { graph.add(desc, dependencies); });
      writer[link.to] = {node};
      readers[link.from].insert(node);
    }
    return graph;
  }

  void describe(const Link& link, const auto& use) {
    const Buffer& to = buffers_.at(link.to);
    const Buffer& from = buffers_.at(link.from);
    if (link.kernel == "copy") return use(copy(from, to, bytes()));
    // A kernel that names a variable is not also given it, so that nothing tells Keel of its use.
    const bool names_to = link.kernel.ends_with("to_variable");
    const bool names_from = link.kernel.starts_with("gather_from_");
    use(launch(
        kernel(link.kernel), link.groups, 64,
        {names_to ? from : to, names_from ? to : from, link.value, scale_.words, scale_.delay}));
  }

  const Kernel& kernel(const std::string& name) {
    Kernel& found = kernels_[name];
    for (size_t index = 0; !found; ++index) {
      keel_kernel_t* handle = nullptr;
      if (keel_module_kernel(modules_.at(index).get(), name.c_str(), &handle) == KEEL_OK)
        found = {kAdopt, handle};
    }
    return found;
  }

  void apply_to_model(const Link& link) {
    uint32_t* to = model_[link.to].data();
    const uint32_t* from = model_[link.from].data();
    const uint32_t count = scale_.words;
    if (link.kernel == "copy") {
      std::copy_n(from, count, to);
    } else if (link.kernel == "overwrite") {
      std::iota(to, to + count, link.value);
    } else if (link.kernel != "nothing") {
      for (uint32_t i = 0; i < count; ++i)
        to[i] = to[i] * 3 + from[(i * 389 + link.value) % count] + from[count - 1] + link.value;
    }
  }

  const Device device_;
  const std::vector<Module> modules_;
  const Scale scale_ = scale_for(device_);
  const Queue queue_ = device_.create_queue();
  std::mt19937 random_{1};
  std::map<std::string, Kernel> kernels_;
  std::map<Cell, Buffer> buffers_;
  std::array<Words, kCells> model_;
  Pattern history_;  // What is enqueued, and not yet in the model.
};

Module load_chains(const Device& device, const std::string& file) {
  static auto* const kModules = new std::map<std::string, Module>;
  Module& module = (*kModules)[device.id() + file];
  if (!module)
    module =
        device.load(file == "chains.bundle" ? bundle_for(device, "chains") : code().find(file));
  return module;
}

bool runs_cuda_cpp(const Device& device) {
  return device.text("driver") == "cuda" && !code().find("chains.ptx").empty();
}

#define REQUIRE_CUDA_CPP      \
  if (!runs_cuda_cpp(device)) \
  GTEST_SKIP() << "this needs CUDA, and a suite that was built with nvcc"

// With the kernels from OpenCL C, and on CUDA also with those from nvcc.
void expect_right_results(const Device& device, const Pattern& pattern,
                          keel_memory_kind_t kind = KEEL_MEMORY_DEVICE) {
  for (const std::string file : {"chains.bundle", "chains.ptx"}) {
    if (file == "chains.ptx" && !runs_cuda_cpp(device)) continue;
    SCOPED_TRACE(file);
    Chain(device, {load_chains(device, file)}, kind).expect_right_results(pattern);
  }
}

// Each of the two cells is read, then written late, and then read again at once by `reader`.
Pattern late_writes_read_by(const std::string& reader) {
  return {{"slow_gather", kB, kA}, {reader, kA, kB}, {"slow_gather", kA, kB}, {reader, kB, kA}};
}

TEST_P(Conformance, EarlyLaunchSeesWhatTheLastKernelWroteLate) {
  expect_right_results(device, late_writes_read_by("gather"));
}

TEST_P(Conformance, EarlyLaunchSeesLateWritesInALoopThatAlsoWrites) {
  expect_right_results(device, late_writes_read_by("gather_in_turns"));
}

TEST_P(Conformance, EarlyLaunchSeesLateWritesInsideAFunction) {
  expect_right_results(device, late_writes_read_by("gather_in_call"));
}

TEST_P(Conformance, EarlyLaunchSeesLateWritesThroughLocalMemory) {
  expect_right_results(device, late_writes_read_by("gather_through_local"));
}

TEST_P(Conformance, EarlyLaunchSeesLateWritesInPinnedMemory) {
  REQUIRE("pinned_in_kernels");
  expect_right_results(device, late_writes_read_by("gather"), KEEL_MEMORY_PINNED);
}

TEST_P(Conformance, EarlyLaunchSeesLateWritesThroughLdg) {
  REQUIRE_CUDA_CPP;
  for (const char* reader : {"gather_with_ldg", "gather_with_ldg_in_call"}) {
    SCOPED_TRACE(reader);
    Chain(device, {load_chains(device, "chains.ptx")})
        .expect_right_results(late_writes_read_by(reader));
  }
}

// The first kernel fills the caches with old words, while the third may already be set up.
TEST_P(Conformance, EarlyLaunchReadsNothingThatAnEarlierKernelLeftInACache) {
  expect_right_results(device, {{"slow_gather", kB, kA}, {"gather", kA, kC}, {"gather", kC, kA}});
}

TEST_P(Conformance, EarlyLaunchSeesWritesFromTwoAndThreeKernelsBack) {
  expect_right_results(device, {{"slow_gather", kB, kA},
                                {"gather", kD, kC},
                                {"gather", kA, kB},
                                {"slow_gather", kB, kD},
                                {"gather", kC, kA},
                                {"gather", kD, kA},
                                {"gather", kA, kB}});
}

TEST_P(Conformance, EarlyLaunchOverwritesNothingThatIsStillReadOrWritten) {
  expect_right_results(device, {{"slow_gather", kA, kB},
                                {"overwrite", kB, kC},
                                {"gather", kC, kB},
                                {"slow_gather", kD, kA},
                                {"overwrite", kD, kC},
                                {"gather", kA, kD}});
}

TEST_P(Conformance, EarlyLaunchKeepsOrderAcrossKernelsThatReturnEarly) {
  expect_right_results(device, {{"gather_in_last_items", kB, kA},
                                {"gather", kA, kB},
                                {"slow_gather", kB, kA},
                                {"nothing", kB, kA},
                                {"nothing", kB, kA},
                                {"gather_in_last_items", kA, kB},
                                {"nothing", kA, kB},
                                {"gather", kB, kA}});
}

// In the graph, each join has a slow and a quick branch, in either order, and one has a copy.
TEST_P(Conformance, EarlyLaunchWaitsForEveryBranchOfAJoin) {
  expect_right_results(device, {{"slow_gather", kB, kA},
                                {"gather", kC, kA},
                                {"gather", kC, kB},
                                {"gather", kA, kC},
                                {"gather", kB, kA},
                                {"slow_gather", kC, kA},
                                {"copy", kD, kA},
                                {"gather", kB, kC},
                                {"gather", kB, kD},
                                {"gather", kA, kB}});
}

TEST_P(Conformance, EarlyLaunchSharesDeviceVariablesBetweenSmallAndLargeGrids) {
  REQUIRE_CUDA_CPP;
  Chain chain(device, {load_chains(device, "chains.ptx")});
  chain.add_variable(kDeviceVariable, "device_words");
  chain.expect_right_results({{"slow_gather_to_variable", kDeviceVariable, kA},
                              {"gather_from_variable", kA, kDeviceVariable},
                              {"slow_gather", kDeviceVariable, kA},
                              {"gather_from_variable", kB, kDeviceVariable},
                              {"slow_gather_to_variable", kDeviceVariable, kB},
                              {"gather", kA, kDeviceVariable}});
}

// `writer` is "copy", or a kernel that is given the variable's buffer.
void expect_new_constants_after(const Device& device, const std::string& writer) {
  Chain chain(device, {load_chains(device, "chains.ptx")});
  chain.add_variable(kConstantVariable, "constant_words");
  chain.expect_right_results({{"gather_from_constant", kA, kConstantVariable},
                              {writer, kConstantVariable, kA},
                              {"gather_from_constant", kB, kConstantVariable},
                              {writer, kConstantVariable, kB},
                              {"gather", kC, kB},
                              {"gather_from_constant", kA, kConstantVariable}});
}

TEST_P(Conformance, EarlyLaunchSeesConstantsThatACopyRewrote) {
  REQUIRE_CUDA_CPP;
  expect_new_constants_after(device, "copy");
}

TEST_P(Conformance, EarlyLaunchSeesConstantsThatAKernelRewrote) {
  REQUIRE_CUDA_CPP;
  expect_new_constants_after(device, "slow_gather");
}

TEST_P(Conformance, EarlyLaunchKeepsOrderAroundKernelsThatUseGriddepcontrol) {
  REQUIRE_CUDA_CPP;
  REQUIRE("clusters");  // They too came with sm_90.
  const Pattern pattern = {
      {"slow_gather", kB, kA}, {"gather_wait", kA, kB},         {"release_slow_gather", kB, kA},
      {"gather", kA, kB},      {"slow_gather", kB, kA},         {"release_wait_gather", kA, kB},
      {"slow_gather", kB, kA}, {"release_slow_gather", kA, kB}, {"gather_wait", kB, kA}};
  // The ordinary kernels come from the same module, and then from another.
  const Module own = load_chains(device, "chains_sm_90.ptx");
  Chain(device, {own}).expect_right_results(pattern);
  Chain(device, {load_chains(device, "chains.ptx"), own}).expect_right_results(pattern);
}

}  // namespace
}  // namespace keel::conformance
