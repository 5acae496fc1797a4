#include "drivers/vulkan/graph.h"

namespace keel::vulkan {

std::vector<const driver::Command*> commands_of(const keel_driver_replay_t& nodes) {
  std::vector<const driver::Command*> commands;
  for (const keel_driver_node_t& node : std::span(nodes.nodes, nodes.node_count)) {
    if (node.command->type != KEEL_DRIVER_NOTHING) commands.push_back(node.command);
  }
  return commands;
}

RecordedGraph::RecordedGraph(const Device& device, driver::Commands commands, uint64_t revision)
    : revision(revision), recording(device) {
  recording.begin(VK_COMMAND_BUFFER_USAGE_SIMULTANEOUS_USE_BIT);
  recording.record(commands);
  recording.end();
  kernels.count(commands);
}

bool RecordedGraph::fits_one_submission(const keel_driver_replay_t& nodes) const {
  if (const Seconds last = duration; last != kNeverMeasured) return last <= kLongestSubmission;
  const std::vector<const driver::Command*> commands = commands_of(nodes);
  return first_submission(commands).size() == commands.size();
}

Graph::Graph(const Device& device, const keel_driver_replay_t& nodes)
    : device_(device),
      recorded_(std::make_shared<RecordedGraph>(device, commands_of(nodes), nodes.revision)) {}

std::shared_ptr<RecordedGraph> Graph::recorded(const keel_driver_replay_t& nodes) {
  const std::lock_guard lock(mutex_);
  if (recorded_->revision != nodes.revision)
    recorded_ = std::make_shared<RecordedGraph>(device_, commands_of(nodes), nodes.revision);
  return recorded_;
}

std::unique_ptr<driver::Graph> Device::create_graph(const keel_driver_replay_t& nodes) {
  return std::make_unique<Graph>(*this, nodes);
}

}  // namespace keel::vulkan
