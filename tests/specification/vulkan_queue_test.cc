// Vulkan queues on a device that is slow, or is lost without its semaphores saying so.
#include <vulkan/vulkan_core.h>

#include <atomic>
#include <chrono>
#include <deque>
#include <mutex>

#include "tests/specification/vendor.h"

namespace keel::specification {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

constexpr uint64_t kPatience = 60'000'000'000;

// The device runs as it is, but its one semaphore shows progress only once each workgroup has had
// `workgroup_time`.
struct SlowDevice {
  static inline std::mutex mutex;  // Guards the rest.
  static inline Clock::duration workgroup_time;
  static inline std::map<VkCommandBuffer, int> workgroups;
  static inline std::deque<Clock::time_point> ends;  // Of each of its values.
  static inline int most_workgroups = 0;             // In one submission.

  static void install(Clock::duration time) {
    workgroup_time = time;
    SUBSTITUTE(vkBeginCommandBuffer, [](auto commands, auto* info) {
      const std::lock_guard lock(mutex);
      workgroups[commands] = 0;
      return ORIGINAL(vkBeginCommandBuffer)(commands, info);
    });
    SUBSTITUTE(vkCmdDispatch, [](auto commands, auto x, auto y, auto z) {
      const std::lock_guard lock(mutex);
      workgroups[commands] += x * y * z;
      ORIGINAL(vkCmdDispatch)(commands, x, y, z);
    });
    SUBSTITUTE(vkQueueSubmit, [](auto queue, auto count, auto* info, auto fence) {
      const std::lock_guard lock(mutex);
      const int submitted = workgroups[info->pCommandBuffers[0]];
      most_workgroups = std::max(most_workgroups, submitted);
      const auto start = std::max(Clock::now(), ends.empty() ? Clock::now() : ends.back());
      const auto* timeline = static_cast<const VkTimelineSemaphoreSubmitInfo*>(info->pNext);
      ends.resize(timeline->pSignalSemaphoreValues[0], start + submitted * workgroup_time);
      return ORIGINAL(vkQueueSubmit)(queue, count, info, fence);
    });
    SUBSTITUTE(vkGetSemaphoreCounterValue, [](auto device, auto semaphore, uint64_t* value) {
      const VkResult result = ORIGINAL(vkGetSemaphoreCounterValue)(device, semaphore, value);
      const std::lock_guard lock(mutex);
      while (*value > 0 && ends.at(*value - 1) > Clock::now()) --*value;
      return result;
    });
  }

  static int take_most_workgroups() {
    const std::lock_guard lock(mutex);
    return std::exchange(most_workgroups, 0);
  }
};

// Launches `stir` on one word, and keeps track of what that must give.
struct Stirrer {
  Stirrer() { queue.fill(word, 0u); }

  // They are held back, so that they reach the driver as one batch.
  void launch_together(uint32_t count, uint32_t workgroups = 1) {
    const Signal gate = Signal::create();
    queue.wait(gate, 1);
    for (uint32_t value = 0; value < count; ++value) {
      queue.launch(stir, workgroups, 64, {word, value, 1u});
      expected = expected * 3 + value;
    }
    gate.raise(1);
    expect_right();
  }

  void replay(uint32_t nodes, int times) {
    const Graph graph = device.create_graph();
    graph.add(launch(stir, 1, 64, {word, 5u, 1u}));
    for (uint32_t node = 1; node < nodes; ++node)
      graph.add(launch(stir, 1, 64, {word, 5u, 1u}), {node - 1});
    for (int time = 0; time < times; ++time) {
      queue.replay(graph);
      for (uint32_t node = 0; node < nodes; ++node) expected = expected * 3 + 5;
      expect_right();
    }
  }

  void expect_right() const { EXPECT_EQ(queue.read<uint32_t>(word)[0], expected); }

  const Device device = Instance::create().device();
  const Queue queue = device.create_queue();
  const Kernel stir = device.load(code().find("stir.spv")).kernel();
  const Buffer word = device.allocate(4);
  uint32_t expected = 0;
};

TEST(VulkanQueue, NoSubmissionIsExpectedToTakeOverATenthOfASecond) {
  in_own_process([] {
    SlowDevice::install(10ms);
    Stirrer stirrer;
    stirrer.launch_together(30);  // The kernel has never run.
    stirrer.launch_together(30);
    stirrer.launch_together(10, 5);
    stirrer.replay(25, 2);
    EXPECT_LE(SlowDevice::take_most_workgroups(), 10);
  });
}

TEST(VulkanQueue, QuickKernelsStillTravelTogether) {
  in_own_process([] {
    SlowDevice::install(0ms);
    Stirrer stirrer;
    // A loaded machine can make them look slow for a round.
    int most = 0;
    for (int round = 0; round < 50 && most < 100; ++round) {
      stirrer.launch_together(100);
      most = SlowDevice::take_most_workgroups();
    }
    EXPECT_EQ(most, 100);
    for (int round = 0; round < 50 && most < 300; ++round) {
      stirrer.replay(300, 2);
      most = SlowDevice::take_most_workgroups();
    }
    EXPECT_EQ(most, 300);
  });
}

// lavapipe lets go of an awaited semaphore only after the step that waits for it has signalled.
TEST(VulkanQueue, WaitOnACpuDeviceEndsBeforeTheWorkBehindIt) {
  in_own_process([] {
    static std::atomic<int> waits;
    SUBSTITUTE(vkQueueSubmit, [](auto queue, auto count, auto* steps, auto fence) {
      waits += steps[0].waitSemaphoreCount;
      EXPECT_EQ(steps[count - 1].waitSemaphoreCount, 0u);
      return ORIGINAL(vkQueueSubmit)(queue, count, steps, fence);
    });
    const Device device = Instance::create().device();
    if (device.text("type") != std::string_view("cpu")) return;
    const Queue first = device.create_queue(), second = device.create_queue();
    const Buffer large = device.allocate(16 << 20), last = large.view(large.size() - 4, 4);
    for (uint32_t round = 1; round <= 100 && waits == 0; ++round) {
      second.wait(first.timeline(), first.fill(large, round));
      EXPECT_EQ(second.read<uint32_t>(last)[0], round);
    }
    EXPECT_GT(waits, 0);
  });
}

// Whether the semaphore of the killed work rises.
class LostDevice : public testing::TestWithParam<bool> {};

TEST_P(LostDevice, IsReportedThoughOnlyAWaitTellsOfIt) {
  in_own_process([] {
    static std::atomic<bool> lost;
    SUBSTITUTE(vkWaitSemaphores, [](auto device, auto* wait, auto timeout) {
      const VkResult result = ORIGINAL(vkWaitSemaphores)(device, wait, timeout);
      return lost ? VK_ERROR_DEVICE_LOST : result;
    });
    SUBSTITUTE(vkGetSemaphoreCounterValue, [](auto device, auto semaphore, uint64_t* value) {
      static uint64_t last = 0;
      if (!lost || GetParam()) ORIGINAL(vkGetSemaphoreCounterValue)(device, semaphore, &last);
      *value = last;
      return VK_SUCCESS;
    });
    Stirrer stirrer;
    stirrer.launch_together(1);
    const uint64_t sound = stirrer.queue.statistics().last_point;
    lost = true;
    const uint64_t killed = stirrer.queue.launch(stirrer.stir, 1, 64, {stirrer.word, 1u, 1u});
    const Signal timeline = stirrer.queue.timeline();
    EXPECT_THAT([&] { timeline.wait(killed, kPatience); }, FailsWith(KEEL_ERROR_DEVICE_LOST, ""));
    EXPECT_NO_THROW(timeline.wait(sound, 0));
  });
}

INSTANTIATE_TEST_SUITE_P(, LostDevice, testing::Bool());

TEST(VulkanQueue, FailedWorkKeepsItsMemoryForAsLongAsTheDeviceCannotBeWaitedFor) {
  in_own_process([] {
    const Stirrer stirrer;
    stirrer.queue.finish();
    interposer::fail_call("vkWaitSemaphores", 1, /*lasting=*/true);
    const uint64_t point = stirrer.queue.fill(stirrer.word, 1u);
    const Signal timeline = stirrer.queue.timeline();
    EXPECT_THAT([&] { timeline.wait(point, 2'000'000'000); }, FailsWith(KEEL_ERROR_TIMEOUT, ""));
    interposer::stop_failing_calls();
    EXPECT_THAT([&] { stirrer.queue.finish(kPatience); }, FailsWith(KEEL_ERROR_OUT_OF_MEMORY, ""));
  });
}

}  // namespace
}  // namespace keel::specification
