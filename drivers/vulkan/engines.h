// A device has only a few VkQueues, here called engines, which Keel's queues share. Work on one
// engine runs in order, so a queue that becomes busy takes the engine with the fewest busy queues.
// It stays there until it is idle again.
#pragma once

#include <algorithm>
#include <atomic>
#include <deque>
#include <mutex>

#include "drivers/vulkan/api.h"

namespace keel::vulkan {

struct Engine {
  VkQueue queue = VK_NULL_HANDLE;
  std::mutex mutex;  // Guards `queue`.
  std::atomic<uint32_t> busy_queues{0};
};

// With priorities, the last is the high one.
using Engines = std::deque<Engine>;

// Counts one more busy queue on the engine that it gives. That is `last`, which may be null, if no
// other queue is busy there.
inline Engine& claim_engine(Engines& engines, bool urgent, Engine* last) {
  if (uint32_t nobody = 0; last && last->busy_queues.compare_exchange_strong(nobody, 1))
    return *last;
  Engine& engine =
      urgent || engines.size() == 1
          ? engines.back()
          : *std::ranges::min_element(engines.begin(), engines.end() - 1, {},
                                      [](const Engine& each) { return each.busy_queues.load(); });
  ++engine.busy_queues;
  return engine;
}

}  // namespace keel::vulkan
