#include "drivers/cuda/graph.h"

#include <utility>

#include "drivers/cuda/transfers.h"

namespace keel::cuda {
namespace {

// Adds one command, as a series of nodes that follows `after`.
class NodeWriter final : public TransferSink {
 public:
  NodeWriter(CUgraph graph, CUcontext context) : graph_(graph), context_(context) {}

  // Gives the last node.
  CUgraphNode write(const driver::Command& command) {
    if (command.type == KEEL_DRIVER_LAUNCH) {
      launch(command.launch);
    } else if (command.type == KEEL_DRIVER_COPY) {
      translate(command.copy, *this);
    } else if (command.type == KEEL_DRIVER_FILL) {
      translate(command.fill, *this);
    } else {
      add(cu.GraphAddEmptyNode);
    }
    return after.front();
  }

  std::vector<CUgraphNode> after;

 private:
  void add(auto function, auto... details) {
    CUgraphNode node = nullptr;
    check(function(&node, graph_, after.empty() ? nullptr : after.data(), after.size(), details...),
          "add a node to a graph");
    after.assign(1, node);
  }

  void copy(const CUDA_MEMCPY3D& copy) override { add(cu.GraphAddMemcpyNode, &copy, context_); }
  void set(const CUDA_MEMSET_NODE_PARAMS& set) override {
    add(cu.GraphAddMemsetNode, &set, context_);
  }

  void launch(const keel_driver_launch_t& launch) {
    const CUDA_KERNEL_NODE_PARAMS_v2 parameters = translate_(launch);
    add(cu.GraphAddKernelNode, &parameters);
    for (const CUlaunchAttribute& attribute : translate_.attributes(launch)) {
      check(cu.GraphKernelNodeSetAttribute(after.front(), attribute.id, &attribute.value),
            "set an attribute of a node");
    }
  }

  CUgraph graph_;
  CUcontext context_;
  LaunchTranslator translate_;
};

}  // namespace

BuiltGraph::BuiltGraph(Device& device, std::span<const keel_driver_node_t> nodes)
    : device_(device),
      unloads_(device.unloads),
      graph_(
          make<GraphHandle>("create a graph", [](auto* out) { return cu.GraphCreate(out, 0); })) {
  NodeWriter writer(graph_.get(), device.context());
  std::vector<CUgraphNode> ends;
  for (const keel_driver_node_t& node : nodes) {
    writer.after.clear();
    for (const uint32_t earlier : std::span(node.dependencies, node.dependency_count))
      writer.after.push_back(ends[earlier]);
    ends.push_back(writer.write(*node.command));
    rewritable_.push_back(is_plain_launch(*node.command) ? ends.back() : nullptr);
  }
  executable_ = make<Executable>("instantiate a graph", [&](auto* out) {
    return cu.GraphInstantiateWithFlags(out, graph_.get(), 0);
  });
}

bool BuiltGraph::rewrite(size_t node, const driver::Command& command) {
  if (!rewritable_[node] || !is_plain_launch(command) ||
      unloads_ != device_.unloads.load(std::memory_order_relaxed)) {
    return false;
  }
  const CUDA_KERNEL_NODE_PARAMS_v2 parameters = translate_(command.launch);
  return cu.GraphExecKernelNodeSetParams(executable_.get(), rewritable_[node], &parameters) ==
         CUDA_SUCCESS;
}

void BuiltGraph::launch(CUstream stream) const {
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
