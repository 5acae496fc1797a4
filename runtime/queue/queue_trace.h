// What a queue adds to the trace. Used under the queue's lock.
#pragma once

#include <array>
#include <span>

#include "runtime/device/physical_device.h"
#include "runtime/queue/operation.h"

namespace keel::runtime {

// A queue has two tracks: the device's own times for launches, copies and fills, and the host's for
// the rest.
class QueueTrace {
 public:
  QueueTrace(const PhysicalDevice& physical, QueueId queue);

  void name(const std::string& label) const;
  // Gives the commands to send for an operation that is alone in its batch.
  std::span<const keel_driver_command_t* const> add_timestamps(
      Operation& operation, std::span<const keel_driver_command_t* const> commands);
  // The operation was sent, or the host has done its part.
  void note_start(Operation& operation);
  void note_end(const Operation& operation);

 private:
  const PhysicalDevice& physical_;
  const uint64_t track_;
  std::array<const keel_driver_command_t*, 3> batch_{};
  int64_t clock_offset_ = INT64_MIN;
  Time last_start_ = 0;
  Time device_end_ = 0;
  Time host_end_ = 0;
};

}  // namespace keel::runtime
