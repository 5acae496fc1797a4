// CUDA graphs: the caller's, and the chains that batches of launches travel in.
#pragma once

#include <array>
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

// A kernel in a graph costs the host a tenth, and the device a quarter, of one launched alone, even
// when its node is rewritten each time. So a queue keeps serial graphs of a few lengths.
class Chains {
 public:
  explicit Chains(Device& device) : device_(device) {}

  struct Offer {
    size_t count;  // Of the leading commands,
    bool sent;     // which the caller must send one by one if this is false.
  };

  Offer send(driver::Commands commands, CUstream stream);
  void clear();

 private:
  static constexpr std::array<size_t, 7> kLengths = {64, 32, 16, 8, 4, 3, 2};

  struct Chain {
    std::optional<BuiltGraph> graph;
    uint32_t misses = 0;
  };

  bool prepare(Chain& chain, driver::Commands launches);

  Device& device_;
  std::array<Chain, kLengths.size()> chains_;
};

}  // namespace keel::cuda
