// What a queue adds to the trace. Used under the queue's lock.
//
// A queue has two tracks. The first has a slice for each batch of launches, copies and fills, with
// the device's own times. These come from a timestamp on each side of the batch: any between its
// commands would change how they run. The second track has the host's times for everything else.
#pragma once

#include <span>
#include <vector>

#include "runtime/device/physical_device.h"
#include "runtime/queue/operation.h"

namespace keel::runtime {

class QueueTrace {
 public:
  using Commands = std::span<const keel_driver_command_t* const>;

  QueueTrace(const PhysicalDevice& physical, QueueId queue);

  void name(const std::string& label) const;
  // Gives the commands to send for the batch that starts with `first`. They are valid until the
  // next call.
  Commands add_timestamps(Operation& first, Commands commands) noexcept;
  // The operation's batch was sent, or the host has done its part.
  void note_start(Operation& operation) noexcept;
  // The operation has finished, and is still in the queue's list.
  void note_end(const Operation& operation) noexcept;

 private:
  bool can_be_timed(const Operation& first, Commands commands) const;
  // Both add a slice for the operations from `first` to the point `last`.
  void record_on_device(const Operation& first, uint64_t last);
  void record_on_host(const Operation& first, uint64_t last, Time start, Time end);

  const PhysicalDevice& physical_;
  const uint64_t track_;
  std::vector<const keel_driver_command_t*> batch_;
  uint64_t last_recorded_point_ = 0;
  int64_t clock_offset_ = INT64_MIN;
  Time last_start_ = 0;
  Time device_end_ = 0;
  Time host_end_ = 0;
};

}  // namespace keel::runtime
