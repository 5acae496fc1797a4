// One command buffer for each batch, and a timeline semaphore that takes the batches' values.
#include "drivers/support/ring.h"
#include "drivers/vulkan/recording.h"

namespace keel::vulkan {
namespace {

// A command buffer that is submitted again and again, and recorded anew when a node changes.
class Graph final : public driver::Graph {
 public:
  Graph(const Device& device, const keel_driver_replay_t& nodes) : device_(device) {
    recording_for(nodes);
  }

  std::shared_ptr<Recording> recording_for(const keel_driver_replay_t& nodes) {
    const std::lock_guard lock(mutex_);
    if (recording_ && revision_ == nodes.revision) return recording_;
    std::vector<const driver::Command*> commands;
    for (const keel_driver_node_t& node : std::span(nodes.nodes, nodes.node_count)) {
      if (node.command->type != KEEL_DRIVER_NOTHING) commands.push_back(node.command);
    }
    auto recording = std::make_shared<Recording>(device_);
    recording->begin(VK_COMMAND_BUFFER_USAGE_SIMULTANEOUS_USE_BIT);
    recording->record(commands);
    recording->end();
    revision_ = nodes.revision;
    return recording_ = recording;
  }

 private:
  const Device& device_;
  std::mutex mutex_;  // Guards the rest.
  std::shared_ptr<Recording> recording_;
  uint64_t revision_ = 0;
};

class Queue final : public driver::Queue {
 public:
  Queue(const Device& device, Engine& engine) : device_(device), vk_(device.vk), engine_(engine) {
    const VkSemaphoreTypeCreateInfo type{VK_STRUCTURE_TYPE_SEMAPHORE_TYPE_CREATE_INFO, nullptr,
                                         VK_SEMAPHORE_TYPE_TIMELINE};
    timeline_ = {vk_, vk_.CreateSemaphore,
                 VkSemaphoreCreateInfo{VK_STRUCTURE_TYPE_SEMAPHORE_CREATE_INFO, &type},
                 "create a semaphore"};
    ++engine_.users;
  }

  ~Queue() override { --engine_.users; }

  void submit(driver::Commands commands, uint64_t value) override {
    const driver::Command& first = *commands[0];
    Batch& batch = spare();
    if (first.type == KEEL_DRIVER_REPLAY) {
      batch.replayed = driver::as<Graph>(first.replay.graph).recording_for(first.replay);
    } else {
      if (lent_) batch.own = std::move(lent_);
      first.type == KEEL_DRIVER_END_NATIVE ? batch.own->fence_all() : begin(batch);
      batch.own->record(commands);
      batch.own->end();
    }
    send(batch.replayed ? *batch.replayed : *batch.own, first, value);
    const std::lock_guard lock(batches_mutex_);
    batch.value = submitted_ = value;
    batches_.push();
  }

  void poll(uint64_t& reached) override {
    reached = reached_;
    uint64_t counter = 0;
    check(vk_.GetSemaphoreCounterValue(vk_.device, timeline_, &counter), "finish the queue's work");
    // A lost device may raise its semaphores to the top, so that no wait hangs.
    if (counter > submitted_) fail_with(VK_ERROR_DEVICE_LOST, "finish the queue's work");
    while (!batches_.empty() && batches_.front().value <= counter) {
      Batch& batch = batches_.front();
      if (!std::exchange(batch.replayed, nullptr)) batch.own->deliver_timestamps();
      const std::lock_guard lock(batches_mutex_);
      reached = reached_ = batch.value;
      batches_.pop();
    }
  }

  void drain() override {
    VkSemaphore timeline = timeline_;
    const uint64_t value = submitted_;
    const VkSemaphoreWaitInfo wait{
        VK_STRUCTURE_TYPE_SEMAPHORE_WAIT_INFO, nullptr, 0, 1, &timeline, &value};
    check(driver::persist(VK_ERROR_OUT_OF_HOST_MEMORY,
                          [&] { return vk_.WaitSemaphores(vk_.device, &wait, UINT64_MAX); }),
          "finish the queue's work");
  }

  uint64_t begin_native() override {
    Batch& batch = spare();
    begin(batch);
    batch.own->fence_all();
    lent_ = std::move(batch.own);
    return reinterpret_cast<uint64_t>(lent_->handle());
  }

 private:
  struct Batch {
    std::unique_ptr<Recording> own;
    std::shared_ptr<Recording> replayed;
    uint64_t value = 0;
  };

  Batch& spare() {
    const std::lock_guard lock(batches_mutex_);
    return batches_.spare();
  }

  // The value of the batch that reaches `value`. The validation layers lose track of a wait for a
  // value that is never signalled exactly.
  uint64_t batch_for(uint64_t value) {
    const std::lock_guard lock(batches_mutex_);
    for (size_t index = 0; value > reached_ && index < batches_.size(); ++index) {
      if (batches_[index].value >= value) return batches_[index].value;
    }
    return reached_;
  }

  void begin(Batch& batch) {
    if (!batch.own) batch.own = std::make_unique<Recording>(device_);
    batch.own->begin(VK_COMMAND_BUFFER_USAGE_ONE_TIME_SUBMIT_BIT);
  }

  void send(const Recording& recording, const driver::Command& first, uint64_t value) {
    VkCommandBuffer commands = recording.handle();
    auto* foreign = reinterpret_cast<VkSemaphore>(first.native.handle);
    const bool waits_for_queue = first.type == KEEL_DRIVER_WAIT;
    const uint32_t waits = waits_for_queue || first.type == KEEL_DRIVER_WAIT_NATIVE;
    const uint32_t signals = first.type == KEEL_DRIVER_SIGNAL_NATIVE ? 2 : 1;
    VkSemaphore awaited = waits_for_queue ? driver::as<Queue>(first.wait.queue).timeline_ : foreign;
    const uint64_t awaited_value =
        waits_for_queue ? driver::as<Queue>(first.wait.queue).batch_for(first.wait.value)
                        : first.native.value;
    const std::array<VkSemaphore, 2> signalled = {timeline_, foreign};
    const std::array<uint64_t, 2> values = {value, first.native.value};
    const VkPipelineStageFlags stage = VK_PIPELINE_STAGE_ALL_COMMANDS_BIT;
    const VkTimelineSemaphoreSubmitInfo timeline{VK_STRUCTURE_TYPE_TIMELINE_SEMAPHORE_SUBMIT_INFO,
                                                 nullptr,
                                                 waits,
                                                 &awaited_value,
                                                 signals,
                                                 values.data()};
    const VkSubmitInfo info{VK_STRUCTURE_TYPE_SUBMIT_INFO,
                            &timeline,
                            waits,
                            &awaited,
                            &stage,
                            1,
                            &commands,
                            signals,
                            signalled.data()};
    const std::lock_guard lock(engine_.mutex);
    check(vk_.QueueSubmit(engine_.queue, 1, &info, VK_NULL_HANDLE), "submit commands");
  }

  const Device& device_;
  const DeviceApi& vk_;
  Engine& engine_;
  Semaphore timeline_;
  std::unique_ptr<Recording> lent_;  // While the caller records into it.
  std::atomic<uint64_t> submitted_{0};

  std::mutex batches_mutex_;  // Guards changes to these two, which other queues read.
  driver::Ring<Batch> batches_;
  uint64_t reached_ = 0;
};

}  // namespace

std::unique_ptr<driver::Queue> Device::create_queue(int32_t priority) {
  return std::make_unique<Queue>(*this, least_used_engine(priority));
}

std::unique_ptr<driver::Graph> Device::create_graph(const keel_driver_replay_t& nodes) {
  return std::make_unique<Graph>(*this, nodes);
}

}  // namespace keel::vulkan
