// A command buffer that is submitted again and again, and recorded anew when a node changes.
#pragma once

#include <mutex>
#include <vector>

#include "drivers/vulkan/duration.h"
#include "drivers/vulkan/recording.h"

namespace keel::vulkan {

// The nodes that do something, in order.
std::vector<const driver::Command*> commands_of(const keel_driver_replay_t& nodes);

// One revision of a graph, or a batch that repeats.
struct RecordedGraph {
  RecordedGraph(const Device& device, driver::Commands commands, uint64_t revision = 0);

  // False if it is expected to take too long, and so must be recorded in parts.
  bool fits_one_submission(const keel_driver_replay_t& nodes) const;

  const uint64_t revision;
  Recording recording;
  KernelTally kernels;
  std::atomic<Seconds> duration{kNeverMeasured};  // Of its last replay.
};

class Graph final : public driver::Graph {
 public:
  Graph(const Device& device, const keel_driver_replay_t& nodes);

  std::shared_ptr<RecordedGraph> recorded(const keel_driver_replay_t& nodes);

 private:
  const Device& device_;
  std::mutex mutex_;  // Guards `recorded_`.
  std::shared_ptr<RecordedGraph> recorded_;
};

}  // namespace keel::vulkan
