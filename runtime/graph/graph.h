// A graph is a set of commands with their dependencies, which is recorded once and replayed often.
//
// A replay enqueues a snapshot of the graph, so later changes do not affect it, and one snapshot is
// reused until the graph changes. If the driver has graphs of its own, the replay is one command.
// Otherwise it is one batch with the nodes in a valid order. Launches with services or an indirect
// grid need the queue to check on them, so a graph that has any is enqueued node by node.
#pragma once

#include <optional>
#include <vector>

#include "keel/graph.h"
#include "runtime/command/command.h"
#include "runtime/queue/queue.h"

namespace keel::runtime {

class Graph final : public RefCounted, public Handle<Graph, keel_graph_t> {
 public:
  static constexpr const char* kNoun = "graph";

  explicit Graph(Device& device);

  // Gives the node's index.
  uint32_t add(const keel_graph_node_t& desc);
  void update(uint32_t index, const keel_graph_node_t& desc);
  // Adds the nodes that `other` has now. They all run after the node `after`, if there is one, and
  // the last of them after all the others. Gives that last node, or `after` if `other` is empty.
  std::optional<uint32_t> append(Graph& other, std::optional<uint32_t> after);
  // Holds the memory for as long as the graph or a replay of it lives, whatever its nodes use.
  void keep(std::span<const Ref<Allocation>> allocations);
  // Gives the point.
  uint64_t replay_on(Queue& queue);

 private:
  struct Recorded;
  struct Node;
  class Shape;
  class Snapshot;

  ~Graph() override;

  void record(const Launch& launch, Recorded& work) const;
  void record(const Copy& copy, Recorded& work) const;
  void record(const Fill& fill, Recorded& work) const;
  [[noreturn]] void refuse_memory() const;
  Ref<Recorded> record(const keel_graph_node_t& desc) const;
  Ref<Snapshot> snapshot();
  void check_device(const PhysicalDevice& of_queue) const;

  PhysicalDevice& physical_;
  const Ref<Device> device_;
  Mutex<kGraphLock> mutex_;  // Guards the rest.
  std::vector<Node> nodes_;
  std::vector<Ref<Allocation>> kept_;
  uint64_t revision_ = 0;
  Ref<Shape> shape_;
  Ref<Snapshot> snapshot_;
};

}  // namespace keel::runtime
