// A graph is a set of commands with their dependencies, which is recorded once and replayed often.
//
// A replay enqueues a snapshot of the graph, so later changes do not affect it, and one snapshot is
// reused until the graph changes. If the driver has graphs of its own, the replay is one command.
// Otherwise it is one batch with the nodes in a valid order.
#pragma once

#include <vector>

#include "keel/graph.h"
#include "runtime/queue/queue.h"

namespace keel::runtime {

class Graph final : public RefCounted, public Handle<Graph, keel_graph_t> {
 public:
  static constexpr const char* kNoun = "graph";

  explicit Graph(Device& device);

  // Gives the node's index.
  uint32_t add(const keel_graph_node_t& desc);
  void update(uint32_t index, const keel_graph_node_t& desc);
  // Gives the point.
  uint64_t replay_on(Queue& queue);

 private:
  struct Recorded;
  struct Node;
  class Shape;
  class Snapshot;

  ~Graph() override;

  Ref<Recorded> record(const keel_graph_node_t& desc) const;
  Ref<Snapshot> snapshot();

  PhysicalDevice& physical_;
  const Ref<Device> device_;
  Mutex<kGraphLock> mutex_;  // Guards the rest.
  std::vector<Node> nodes_;
  uint64_t revision_ = 0;
  Ref<Shape> shape_;
  Ref<Snapshot> snapshot_;
};

}  // namespace keel::runtime
