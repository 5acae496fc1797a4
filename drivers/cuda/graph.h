// Commands as CUDA graphs.
#pragma once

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

class Graph final : public driver::Graph {
 public:
  Graph(Device& device, const keel_driver_replay_t& nodes);
  ~Graph() override;

  void replay(const keel_driver_replay_t& nodes, CUstream stream);

 private:
  void build(const keel_driver_replay_t& nodes);

  Device& device_;
  std::mutex mutex_;  // Guards the rest.
  std::optional<BuiltGraph> built_;
  std::vector<uint64_t> revisions_;
  uint64_t revision_ = 0;
};

}  // namespace keel::cuda
