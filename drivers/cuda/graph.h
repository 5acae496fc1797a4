// Commands as CUDA graphs.
#pragma once

#include <list>
#include <mutex>
#include <optional>
#include <vector>

#include "drivers/cuda/kernel_call.h"

namespace keel::cuda {

// An instantiated graph. The context must be current.
class BuiltGraph {
 public:
  // With `early`, a kernel that has the prologue for it starts before its one dependency has ended.
  BuiltGraph(Device& device, std::span<const keel_driver_node_t> nodes, bool early = true);
  // Each command depends on the one before.
  BuiltGraph(Device& device, driver::Commands commands, bool early = true);

  // If so, it must be built again.
  bool is_stale() const { return early_launch_changes_ != device_.early_launch_changes; }
  // Changes what later launches do. False if the graph has to be built again. Needs a share of the
  // device's `unloads_mutex`.
  bool rewrite(size_t index, const driver::Command& command);
  void launch(CUstream stream);

 private:
  class Writer;

  struct Node {
    CUgraphNode last = nullptr;        // Of those that the command became.
    NodeKind kind = NodeKind::kFixed;  // kEarly only if it does start early.
    CUgraphNode grid_setter = nullptr;
    void* device_handle = nullptr;  // For the grid setter.
  };

  const Device& device_;
  const uint64_t unloads_;
  const uint64_t early_launch_changes_;
  GraphHandle graph_;
  Executable executable_;
  std::vector<Node> nodes_;
  bool needs_upload_ = false;  // CUDA asks for that whenever the host has changed an indirect node.
  KernelCalls calls_{device_, true};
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
