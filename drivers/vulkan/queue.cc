// A batch is one submission, or several if it is expected to take long: see duration.h. Each
// submission has a command buffer, and raises a timeline semaphore to its number.
//
// lavapipe still uses an awaited semaphore after the submission has signalled, when the semaphore
// may already be destroyed. So on a CPU device, a wait goes ahead of its submission as a step of
// its own, and the timeline rises by two for each submission.
#include <chrono>
#include <optional>

#include "drivers/support/ring.h"
#include "drivers/vulkan/memory.h"
#include "drivers/vulkan/sequences.h"

namespace keel::vulkan {
namespace {

constexpr Seconds kLossCheckInterval = 0.01;
constexpr std::string_view kFinish = "finish the queue's work";

Seconds now() {
  return std::chrono::duration<Seconds>(std::chrono::steady_clock::now().time_since_epoch())
      .count();
}

class Queue final : public driver::Queue {
 public:
  Queue(const Device& device, Engines& engines, bool urgent)
      : device_(device), vk_(device.vk), engines_(engines), urgent_(urgent) {
    timeline_ = create_timeline(vk_);
  }

  ~Queue() override { leave_engine(); }

  void submit(driver::Commands commands, uint64_t value) override {
    const driver::Command& first = *commands[0];
    std::shared_ptr<RecordedGraph> graph;
    if (first.type == KEEL_DRIVER_REPLAY) {
      graph = driver::as<Graph>(first.replay.graph).recorded(first.replay);
      if (!graph->fits_one_submission(first.replay))
        return record_and_send(commands_of(first.replay), value, graph);
    } else {
      if (first_submission(commands).size() == commands.size()) graph = sequences_.find(commands);
      if (!graph) return record_and_send(commands, value, nullptr);
    }
    Submission& submission = spare();
    submission.kernels = graph->kernels;
    submission.graph = graph;
    send(submission, graph->recording, first, value);
  }

  void poll(uint64_t& reached) override {
    reached = reached_;
    collect();
    reached = reached_;
  }

  void drain() override {
    check(driver::persist(VK_ERROR_OUT_OF_HOST_MEMORY,
                          [&] { return wait_for(submitted_, UINT64_MAX); }),
          kFinish);
  }

  uint64_t begin_native() override {
    Submission& submission = spare();
    begin(submission);
    submission.own->fence_all();
    lent_ = std::move(submission.own);
    return reinterpret_cast<uint64_t>(lent_->handle());
  }

 private:
  struct Submission {
    std::unique_ptr<Recording> own;
    bool uses_own = false;
    std::shared_ptr<RecordedGraph> graph;  // If it ends a replay, or a batch that was kept ready.
    KernelTally kernels;
    Counted native_wait;
    uint64_t value = 0;  // Of the batch that it ends, or 0.
    Seconds earliest_start = 0;
  };

  Submission& spare() {
    const std::lock_guard lock(submissions_mutex_);
    Submission& submission = submissions_.spare();
    submission.uses_own = false;
    submission.graph = nullptr;
    submission.kernels.clear();
    return submission;
  }

  void begin(Submission& submission) {
    if (!submission.own) submission.own = std::make_unique<Recording>(device_);
    submission.own->begin(VK_COMMAND_BUFFER_USAGE_ONE_TIME_SUBMIT_BIT);
  }

  void record_and_send(driver::Commands commands, uint64_t value,
                       const std::shared_ptr<RecordedGraph>& graph) {
    for (;; collect()) {  // A kernel that has been measured meanwhile need not go alone.
      const driver::Commands part = first_submission(commands);
      commands = commands.subspan(part.size());
      Submission& submission = spare();
      if (lent_) submission.own = std::move(lent_);
      part[0]->type == KEEL_DRIVER_END_NATIVE ? submission.own->fence_all() : begin(submission);
      submission.own->record(part);
      submission.own->end();
      submission.uses_own = true;
      submission.kernels.count(part);
      if (commands.empty()) submission.graph = graph;
      send(submission, *submission.own, *part[0], commands.empty() ? value : 0);
      if (commands.empty()) return;
    }
  }

  void send(Submission& submission, const Recording& recording, const driver::Command& first,
            uint64_t value) {
    submission.value = value;
    submission.earliest_start = now();
    VkCommandBuffer commands = recording.handle();
    auto* foreign = reinterpret_cast<VkSemaphore>(first.native.handle);
    const bool waits_for_queue = first.type == KEEL_DRIVER_WAIT;
    const uint32_t waits = waits_for_queue || first.type == KEEL_DRIVER_WAIT_NATIVE;
    const uint32_t signals = first.type == KEEL_DRIVER_SIGNAL_NATIVE ? 2 : 1;
    VkSemaphore awaited = waits_for_queue ? driver::as<Queue>(first.wait.queue).timeline_ : foreign;
    const uint64_t awaited_value =
        waits_for_queue ? driver::as<Queue>(first.wait.queue).number_for(first.wait.value) * steps_
                        : first.native.value;
    const std::array<VkSemaphore, 2> signalled = {timeline_, foreign};
    const std::array<uint64_t, 2> values = {(submitted_ + 1) * steps_, first.native.value};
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
    Counted native_wait(first.type == KEEL_DRIVER_WAIT_NATIVE ? &device_.native_waits : nullptr);
    if (native_wait) ++*native_wait;
    if (!std::exchange(busy_, true)) engine_ = &claim_engine(engines_, urgent_, engine_);
    {
      const std::lock_guard lock(engine_->mutex);
      check(waits && steps_ == 2 ? submit_wait_apart(info, timeline)
                                 : vk_.QueueSubmit(engine_->queue, 1, &info, VK_NULL_HANDLE),
            "submit commands");
    }
    submission.native_wait = std::move(native_wait);
    const std::lock_guard lock(submissions_mutex_);
    ++submitted_;
    submissions_.push();
  }

  // Submits the wait as a step of its own. Its signal keeps Mesa from joining the steps again.
  VkResult submit_wait_apart(const VkSubmitInfo& whole, VkTimelineSemaphoreSubmitInfo values) {
    const uint64_t halfway = values.pSignalSemaphoreValues[0] - 1;
    values.signalSemaphoreValueCount = 1;
    values.pSignalSemaphoreValues = &halfway;
    std::array<VkSubmitInfo, 2> steps = {whole, whole};
    auto& [wait, work] = steps;
    wait.pNext = &values;
    wait.signalSemaphoreCount = 1;
    wait.commandBufferCount = 0;
    work.waitSemaphoreCount = 0;
    return vk_.QueueSubmit(engine_->queue, steps.size(), steps.data(), VK_NULL_HANDLE);
  }

  void leave_engine() {
    if (std::exchange(busy_, false)) --engine_->busy_queues;
  }

  // The number of the submission that ends the batch of `value`.
  uint64_t number_for(uint64_t value) {
    const std::lock_guard lock(submissions_mutex_);
    // The batch is usually among the newest. A submission that ends none has the value 0.
    uint64_t number = finished_;
    for (size_t count = submissions_.size(); value > reached_ && count > 0; --count) {
      const uint64_t ended = submissions_[count - 1].value;
      if (ended != 0 && ended < value) break;
      if (ended != 0) number = finished_ + count;
    }
    return number;
  }

  VkResult wait_for(uint64_t number, uint64_t timeout) const {
    return wait_for_timeline(vk_, timeline_, number * steps_, timeout);
  }

  // How many submissions have finished. On a lost device, the semaphore may count killed work as
  // finished, stand still or jump to the top, and reading it need not report the loss. A wait must
  // report it, so a wait that does not block confirms each step forward, and each long pause.
  uint64_t count_finished(Seconds time) {
    uint64_t counter = 0;
    check(vk_.GetSemaphoreCounterValue(vk_.device, timeline_, &counter), kFinish);
    counter /= steps_;
    if (counter > submitted_) fail_with(VK_ERROR_DEVICE_LOST, kFinish);
    if (counter > finished_ ||
        time - std::max(checked_at_, submissions_.front().earliest_start) > kLossCheckInterval) {
      check(wait_for(std::max(counter, finished_ + 1), 0), kFinish);
      checked_at_ = time;
    }
    return counter;
  }

  // Retires the submissions that have finished, and notes how long they took at most.
  void collect() {
    if (submissions_.empty()) return;
    const Seconds time = now();
    const uint64_t counter = count_finished(time);
    // At the last look, only the oldest submission can have been running.
    const Seconds last_look = std::exchange(looked_at_, time);
    while (finished_ < counter) {
      retire(submissions_.front(), time);
      if (submissions_.empty()) return leave_engine();
      Seconds& start = submissions_.front().earliest_start;
      start = std::max(start, last_look);
    }
  }

  void retire(Submission& submission, Seconds time) {
    if (submission.uses_own) submission.own->retire();
    submission.native_wait.reset();
    submission.kernels.note_duration(time - submission.earliest_start);
    if (!batch_start_) batch_start_ = submission.earliest_start;
    if (const auto graph = std::move(submission.graph)) graph->duration = time - *batch_start_;
    if (submission.value != 0) batch_start_.reset();
    const std::lock_guard lock(submissions_mutex_);
    reached_ = std::max(reached_, submission.value);
    ++finished_;
    submissions_.pop();
  }

  const Device& device_;
  const DeviceApi& vk_;
  Engines& engines_;
  const bool urgent_;
  const uint64_t steps_ = device_.info.type == KEEL_DRIVER_CPU ? 2 : 1;  // For each submission.
  Engine* engine_ = nullptr;
  bool busy_ = false;  // Counted in the engine's busy queues.
  Semaphore timeline_;
  Sequences sequences_{device_};
  std::unique_ptr<Recording> lent_;  // While the caller records into it.
  std::atomic<uint64_t> submitted_{0};
  Seconds looked_at_ = 0;
  Seconds checked_at_ = 0;              // For the loss of the device.
  std::optional<Seconds> batch_start_;  // Of a batch that has partly finished.

  std::mutex submissions_mutex_;  // Guards changes to these three, which other queues read.
  driver::Ring<Submission> submissions_;
  uint64_t finished_ = 0;
  uint64_t reached_ = 0;
};

}  // namespace

std::unique_ptr<driver::Queue> Device::create_queue(int32_t priority) {
  return std::make_unique<Queue>(*this, engines_, priority > 0);
}

}  // namespace keel::vulkan
