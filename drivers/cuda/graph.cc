#include "drivers/cuda/graph.h"

#include <cstring>
#include <numeric>
#include <utility>

#include "drivers/cuda/transfers.h"

namespace keel::cuda {
namespace {

// Newer than the oldest headers that Keel builds with.
constexpr EdgeData kProgrammaticEdge{.from_port = 1, .type = 1};
constexpr auto kDeviceUpdatable = static_cast<CUlaunchAttributeID>(13);
struct DeviceUpdatable {
  int on;
  void* handle;
};

// Nodes that each depend on the one before.
class Series {
 public:
  explicit Series(driver::Commands commands) : indices_(commands.size()) {
    std::iota(indices_.begin(), indices_.end(), 0);
    for (size_t index = 0; index < commands.size(); ++index)
      nodes.push_back({commands[index], 0, &indices_[index > 0 ? index - 1 : 0], index > 0});
  }

  std::vector<keel_driver_node_t> nodes;

 private:
  std::vector<uint32_t> indices_;
};

}  // namespace

class BuiltGraph::Writer final : public TransferSink {
 public:
  Writer(BuiltGraph& built, bool early)
      : built_(built), graph_(built.graph_.get()), early_(early) {}

  // Adds one command, as a series of CUDA's nodes.
  Node write(const driver::Command& command, std::span<const uint32_t> dependencies) {
    after_.clear();
    for (const uint32_t earlier : dependencies) after_.push_back(built_.nodes_[earlier].last);
    Node node{.kind = node_kind(built_.device_, command)};
    if (node.kind == NodeKind::kEarly && !may_start_early(dependencies))
      node.kind = NodeKind::kKernel;
    if (node.kind == NodeKind::kEarly) {
      add_early(command);
    } else if (node.kind == NodeKind::kIndirect) {
      add_indirect(command, node);
    } else if (node.kind == NodeKind::kKernel || command.type == KEEL_DRIVER_LAUNCH) {
      add_kernel(command);
    } else if (command.type == KEEL_DRIVER_COPY) {
      translate(command.copy, *this);
    } else if (command.type == KEEL_DRIVER_FILL) {
      translate(command.fill, *this);
    } else {
      add(cu.GraphAddEmptyNode);
    }
    node.last = after_.front();
    return node;
  }

 private:
  bool may_start_early(std::span<const uint32_t> dependencies) const {
    if (!early_ || dependencies.size() != 1) return false;
    const NodeKind before = built_.nodes_[dependencies[0]].kind;
    return before == NodeKind::kKernel || before == NodeKind::kEarly;
  }

  void add(auto function, auto... details) {
    CUgraphNode node = nullptr;
    check(function(&node, graph_, after_.empty() ? nullptr : after_.data(), after_.size(),
                   details...),
          "add a node to a graph");
    after_.assign(1, node);
  }

  void join(CUgraphNode from, CUgraphNode to, const EdgeData& edge) {
    check(cu.GraphAddDependencies(graph_, &from, &to, &edge, 1), "join two nodes of a graph");
  }

  void copy(const CUDA_MEMCPY3D& copy) override {
    add(cu.GraphAddMemcpyNode, &copy, built_.device_.context());
  }
  void set(const CUDA_MEMSET_NODE_PARAMS& set) override {
    add(cu.GraphAddMemsetNode, &set, built_.device_.context());
  }

  void add_kernel(const driver::Command& command) {
    const CUDA_KERNEL_NODE_PARAMS_v2 parameters = built_.calls_.translate(command);
    add(cu.GraphAddKernelNode, &parameters);
    for (const CUlaunchAttribute& attribute : built_.calls_.attributes(command)) {
      check(cu.GraphKernelNodeSetAttribute(after_.front(), attribute.id, &attribute.value),
            "set an attribute of a node");
    }
  }

  void add_early(const driver::Command& command) {
    CUgraphNode before = std::exchange(after_, {}).front();
    add_kernel(command);
    join(before, after_.front(), kProgrammaticEdge);
  }

  // The launch is added first, since its grid setter takes the handle of its node.
  void add_indirect(const driver::Command& command, Node& node) {
    std::vector<CUgraphNode> before = std::exchange(after_, {});
    add_kernel(command);
    CUgraphNode launch = after_.front();
    CUlaunchAttributeValue value{};
    DeviceUpdatable updatable{.on = 1};
    std::memcpy(&value, &updatable, sizeof(updatable));
    constexpr std::string_view kAction = "let the device set the grid of a node";
    check(cu.GraphKernelNodeSetAttribute(launch, kDeviceUpdatable, &value), kAction);
    check(cu.GraphKernelNodeGetAttribute(launch, kDeviceUpdatable, &value), kAction);
    std::memcpy(&updatable, &value, sizeof(updatable));
    node.device_handle = updatable.handle;

    after_ = std::move(before);
    const CUDA_KERNEL_NODE_PARAMS_v2 setter = built_.calls_.set_grid(command, node.device_handle);
    add(cu.GraphAddKernelNode, &setter);
    node.grid_setter = std::exchange(after_.front(), launch);
    join(node.grid_setter, launch, {});
    built_.needs_upload_ = true;
  }

  BuiltGraph& built_;
  CUgraph graph_;
  const bool early_;
  std::vector<CUgraphNode> after_;  // What the next of CUDA's nodes depends on.
};

BuiltGraph::BuiltGraph(Device& device, std::span<const keel_driver_node_t> nodes, bool early)
    : device_(device),
      unloads_(device.unloads),
      early_launch_changes_(device.early_launch_changes),
      graph_(
          make<GraphHandle>("create a graph", [](auto* out) { return cu.GraphCreate(out, 0); })) {
  Writer writer(*this, early);
  for (const keel_driver_node_t& node : nodes)
    nodes_.push_back(writer.write(*node.command, {node.dependencies, node.dependency_count}));
  executable_ = make<Executable>("instantiate a graph", [&](auto* out) {
    return cu.GraphInstantiateWithFlags(out, graph_.get(), 0);
  });
}

BuiltGraph::BuiltGraph(Device& device, driver::Commands commands, bool early)
    : BuiltGraph(device, Series(commands).nodes, early) {}

bool BuiltGraph::rewrite(size_t index, const driver::Command& command) {
  const Node& node = nodes_[index];
  const NodeKind kind = node_kind(device_, command);
  const bool fits =
      kind == node.kind || (kind == NodeKind::kEarly && node.kind == NodeKind::kKernel);
  if (!fits || kind == NodeKind::kFixed ||
      unloads_ != device_.unloads.load(std::memory_order_relaxed))
    return false;
  const auto set = [&](CUgraphNode which, const CUDA_KERNEL_NODE_PARAMS_v2& parameters) {
    return cu.GraphExecKernelNodeSetParams(executable_.get(), which, &parameters) == CUDA_SUCCESS;
  };
  if (!set(node.last, calls_.translate(command))) return false;
  if (kind != NodeKind::kIndirect) return true;
  needs_upload_ = true;
  return set(node.grid_setter, calls_.set_grid(command, node.device_handle));
}

void BuiltGraph::launch(CUstream stream) {
  if (needs_upload_) check(cu.GraphUpload(executable_.get(), stream), "upload a graph");
  needs_upload_ = false;
  check(cu.GraphLaunch(executable_.get(), stream), "launch a graph");
}

std::unique_ptr<driver::Graph> Device::create_graph(const keel_driver_replay_t& nodes) {
  const Current current(context_);
  return std::make_unique<Graph>(*this, nodes);
}

Graph::Graph(Device& device, const keel_driver_replay_t& nodes) : device_(device) {
  update(instances_.emplace_back(), nodes);
}

Graph::~Graph() {
  const Current current(device_.context());
  instances_.clear();
}

// The one that this queue used last, or else one that is idle, or else a new one.
Graph::Instance& Graph::instance_for(const Batch& batch) {
  Instance* idle = nullptr;
  for (Instance& instance : instances_) {
    const auto& [reached, value] = instance.last_use;
    if (reached == batch.reached) return instance;
    if (!reached || *reached >= value) idle = &instance;
  }
  return idle ? *idle : instances_.emplace_back();
}

// Rewrites the nodes that have changed, or builds the graph anew if one cannot be rewritten.
void Graph::update(Instance& instance, const keel_driver_replay_t& nodes) {
  if (instance.built && instance.built->is_stale()) instance.built.reset();
  if (instance.built && instance.revision == nodes.revision) return;
  const std::shared_lock rewriting(device_.unloads_mutex);
  instance.revisions.resize(nodes.node_count);
  for (uint32_t index = 0; index < nodes.node_count; ++index) {
    const keel_driver_node_t& node = nodes.nodes[index];
    if (std::exchange(instance.revisions[index], node.revision) != node.revision &&
        instance.built && !instance.built->rewrite(index, *node.command)) {
      instance.built.reset();
    }
  }
  instance.revision = nodes.revision;
  if (!instance.built) instance.built.emplace(device_, std::span(nodes.nodes, nodes.node_count));
}

void Graph::replay(const keel_driver_replay_t& nodes, CUstream stream, const Batch& batch) {
  const std::lock_guard lock(mutex_);
  Instance& instance = instance_for(batch);
  update(instance, nodes);
  instance.last_use = batch;
  instance.built->launch(stream);
}

}  // namespace keel::cuda
