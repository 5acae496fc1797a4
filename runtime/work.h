// One checked launch, copy or fill, with all that it points to and keeps alive.
#pragma once

#include <vector>

#include "keel/driver.h"
#include "runtime/allocation.h"

namespace keel::runtime {

// Reused, so that its vectors stop allocating.
struct Work {
  void hold(base::RefCounted& object) { held.emplace_back(&object); }

  void use(Allocation& allocation) {
    allocation.note_use_by(queue);
    hold(allocation);
  }

  void clear() {
    command.type = KEEL_DRIVER_NOTHING;
    heavy = false;
    held.clear();
  }

  keel_driver_command_t command{};
  // It may run long, or talk to the host. It gets a batch of its own, which costs it little, so
  // that it neither waits to be sent nor delays the news of earlier points.
  bool heavy = false;
  QueueId queue = kNoQueue;
  std::vector<base::Ref<base::RefCounted>> held;
  std::vector<uint8_t> packed;
  std::vector<keel_driver_argument_t> arguments;
  std::vector<keel_driver_memory_t*> indirect;
};

}  // namespace keel::runtime
