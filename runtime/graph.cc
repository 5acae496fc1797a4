// Recorded graphs. A replay takes a snapshot, which is reused until the graph changes.
#include "keel/graph.h"

#include <algorithm>
#include <numeric>

#include "runtime/copy.h"
#include "runtime/instance.h"
#include "runtime/launch.h"
#include "runtime/queue.h"

namespace keel::runtime {
namespace {

struct Recorded final : base::RefCounted, Work {
  uint64_t revision = 0;
};

struct Node {
  Ref<Recorded> work;
  std::vector<uint32_t> dependencies;
  uint32_t level =
      0;  // The longest path that leads to it. Nodes of one level can run side by side.
};

// What only adding a node changes: the nodes in order of level, and the vendor's graph.
class Shape final : public Reaped<> {
 public:
  Shape(Hardware& hardware, const std::vector<Node>& nodes)
      : Reaped(hardware),
        order(nodes.size()),
        dependencies(nodes.size()),
        native(nullptr, hardware.table.graph_destroy) {
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, {}, [&](uint32_t index) { return nodes[index].level; });
    std::vector<uint32_t> positions(nodes.size());
    for (uint32_t position = 0; position < order.size(); ++position) {
      positions[order[position]] = position;
      for (const uint32_t earlier : nodes[order[position]].dependencies) {
        dependencies[position].push_back(positions[earlier]);
      }
    }
  }

  std::vector<uint32_t> order;
  std::vector<std::vector<uint32_t>> dependencies;  // By position in `order`, and as positions.
  Owned<keel_driver_graph_t> native;
};

class Snapshot final : public base::RefCounted {
 public:
  Snapshot(Ref<Shape> graph_shape, const std::vector<Node>& graph, uint64_t revision)
      : shape(std::move(graph_shape)), revision_(revision) {
    work_.reserve(graph.size());
    copies_.reserve(graph.size());
    nodes_.reserve(graph.size());
    uint32_t last_level = UINT32_MAX;
    for (size_t position = 0; position < graph.size(); ++position) {
      const Node& node = graph[shape->order[position]];
      const std::vector<uint32_t>& dependencies = shape->dependencies[position];
      keel_driver_command_t& command = copies_.emplace_back(work_.emplace_back(node.work)->command);
      command.independent = node.level == last_level;
      nodes_.push_back({&command, node.work->revision, dependencies.data(),
                        static_cast<uint32_t>(dependencies.size()), command.independent});
      if (command.type == KEEL_DRIVER_NOTHING) continue;
      last_level = node.level;
      commands.push_back(&command);
    }
  }

  keel_driver_replay_t replay() const {
    return {shape->native.get(), nodes_.data(), static_cast<uint32_t>(nodes_.size()), revision_};
  }

  const Ref<Shape> shape;
  std::vector<const keel_driver_command_t*> commands;  // Without the empty ones.

 private:
  const uint64_t revision_;
  std::vector<Ref<Recorded>> work_;
  std::vector<keel_driver_command_t> copies_;
  std::vector<keel_driver_node_t> nodes_;
};

class Graph final : public base::RefCounted, public Handle<Graph, keel_graph_t> {
 public:
  static constexpr const char* kNoun = "graph";

  explicit Graph(Device& device) : hardware(device.open()), device_(&device) {}

  uint32_t add(const keel_graph_node_t& desc) {
    Node node{record(desc)};
    if (desc.dependency_count > 0) required(desc.dependencies, "the array of dependencies");
    const std::lock_guard lock(mutex_);
    for (const uint32_t earlier : std::span(desc.dependencies, desc.dependency_count)) {
      check_index(earlier, nodes_.size(), "earlier node");
      node.level = std::max(node.level, nodes_[earlier].level + 1);
      node.dependencies.push_back(earlier);
    }
    std::ranges::sort(node.dependencies);
    node.dependencies.erase(std::ranges::unique(node.dependencies).begin(),
                            node.dependencies.end());
    node.work->revision = ++revision_;
    nodes_.push_back(std::move(node));
    snapshot_ = {};
    shape_ = {};
    return nodes_.size() - 1;
  }

  void update(uint32_t index, const keel_graph_node_t& desc) {
    if (desc.dependency_count > 0) {
      fail(KEEL_ERROR_INVALID_ARGUMENT, "an update cannot change a node's dependencies: give none");
    }
    Ref<Recorded> work = record(desc);
    const std::lock_guard lock(mutex_);
    check_index(index, nodes_.size(), "node");
    work->revision = ++revision_;
    nodes_[index].work = std::move(work);
    snapshot_ = {};
  }

  Ref<Snapshot> snapshot() {
    const std::lock_guard lock(mutex_);
    if (snapshot_) return snapshot_;
    if (!shape_) shape_ = base::make_ref<Shape>(hardware, nodes_);
    auto snapshot = base::make_ref<Snapshot>(shape_, nodes_, revision_);
    if (hardware.has(KEEL_DRIVER_GRAPHS) && !shape_->native && !snapshot->commands.empty()) {
      const keel_driver_replay_t nodes = snapshot->replay();
      keel_driver_graph_t* created = nullptr;
      hardware.check_usable();
      hardware.check(hardware.table.graph_create(hardware.device, &nodes, &created));
      shape_->native.reset(created);
    }
    return snapshot_ = snapshot;
  }

  Hardware& hardware;

 private:
  Ref<Recorded> record(const keel_graph_node_t& desc) const {
    const int given = !!desc.launch + !!desc.copy + !!desc.fill;
    if (given != 1) {
      fail(KEEL_ERROR_INVALID_ARGUMENT, "a node is one launch, copy or fill, but ", given,
           " are given");
    }
    auto work = base::make_ref<Recorded>();
    if (desc.launch) {
      const Launch launch(desc.launch, hardware);
      if (launch.needs_the_host())
        fail(KEEL_ERROR_UNSUPPORTED,
             "a graph cannot hold a launch with an indirect grid or with services");
      launch.record(*work);
    } else if (desc.copy) {
      const Copy copy(desc.copy);
      require_reached(copy.bytes() == 0 ||
                      (copy.source.is_reached_by(hardware) && copy.target.is_reached_by(hardware)));
      copy.record(*work);
    } else {
      const Fill fill(desc.fill, hardware);
      require_reached(fill.is_for_device());
      fill.record(*work);
    }
    work->secure();
    return work;
  }

  void require_reached(bool reached) const {
    if (!reached) {
      fail(KEEL_ERROR_UNSUPPORTED, "a graph can only use memory that ", hardware.id,
           " reaches directly. Use one of its pinned buffers, or enqueue this outside the graph.");
    }
  }

  const Ref<Device> device_;
  std::mutex mutex_;  // Guards the rest.
  std::vector<Node> nodes_;
  uint64_t revision_ = 0;
  Ref<Shape> shape_;
  Ref<Snapshot> snapshot_;
};

}  // namespace
}  // namespace keel::runtime

using namespace keel::runtime;

keel_status_t keel_graph_create(keel_device_t* device, keel_graph_t** out) {
  return guard([&] {
    auto& result = cleared(out);
    result = hand_over(keel::base::make_ref<Graph>(Device::from(device)));
  });
}

void keel_graph_retain(keel_graph_t* graph) { Graph::retain_handle(graph); }
void keel_graph_release(keel_graph_t* graph) { Graph::release_handle(graph); }

keel_status_t keel_graph_add(keel_graph_t* graph, const keel_graph_node_t* node, uint32_t* index) {
  return guard([&] {
    const uint32_t added = Graph::from(graph).add(read_struct(node, "the node"));
    if (index) *index = added;
  });
}

keel_status_t keel_graph_update(keel_graph_t* graph, uint32_t index,
                                const keel_graph_node_t* node) {
  return guard([&] { Graph::from(graph).update(index, read_struct(node, "the node")); });
}

keel_status_t keel_queue_replay(keel_queue_t* handle, keel_graph_t* graph_handle, uint64_t* point) {
  return guard([&] {
    if (point) *point = 0;
    Queue& queue = Queue::from(handle);
    Graph& graph = Graph::from(graph_handle);
    if (&graph.hardware != &queue.hardware()) {
      fail(KEEL_ERROR_INVALID_ARGUMENT, "the graph is for ", graph.hardware.id,
           ", and the queue is on ", queue.hardware().id);
    }
    const Ref<Snapshot> snapshot = graph.snapshot();
    const uint64_t enqueued = queue.enqueue([&](Operation& operation) {
      if (snapshot->commands.empty()) return;
      operation.hold(*snapshot);
      operation.command = {.type = KEEL_DRIVER_REPLAY, .replay = snapshot->replay()};
      operation.heavy = true;
      if (!operation.command.replay.graph) operation.nodes = snapshot->commands;
    });
    if (point) *point = enqueued;
  });
}
