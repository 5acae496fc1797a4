// Commands as CUDA graphs.
#pragma once

#include <list>
#include <mutex>
#include <optional>
#include <vector>

#include "drivers/cuda/module.h"

namespace keel::cuda {

// An instantiated graph. The context must be current.
class BuiltGraph {
 public:
  BuiltGraph(Device& device, std::span<const keel_driver_node_t> nodes);

  // Changes what later launches do. False if the graph has to be built again.
  bool rewrite(size_t node, const driver::Command& command);
  void launch(CUstream stream) const;

 private:
  const Device& device_;
  const uint64_t unloads_;
  GraphHandle graph_;
  Executable executable_;
  std::vector<CUgraphNode> rewritable_;  // Null for the other nodes.
  LaunchTranslator translate_;
};

// CUDA runs the launches of one executable in order, even on different streams. So that a queue
// never waits for another's replay, a graph has an executable for each queue that is replaying it.
class Graph final : public driver::Graph {
 public:
  // A batch of some queue. It has finished once `reached` is at `value`.
  struct Batch {
    std::shared_ptr<const std::atomic<uint64_t>> reached;
    uint64_t value = 0;
  };

  Graph(Device& device, const keel_driver_replay_t& nodes);
  ~Graph() override;

  void replay(const keel_driver_replay_t& nodes, CUstream stream, const Batch& batch);

 private:
  struct Instance {
    std::optional<BuiltGraph> built;
    std::vector<uint64_t> revisions;
    uint64_t revision = 0;
    Batch last_use;
  };

  Instance& instance_for(const Batch& batch);
  void update(Instance& instance, const keel_driver_replay_t& nodes);

  Device& device_;
  std::mutex mutex_;  // Guards `instances_`.
  std::list<Instance> instances_;
};

}  // namespace keel::cuda
