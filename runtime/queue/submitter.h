// A queue's connection to the driver. It sends commands in batches, keeps the number in flight
// within the driver's window, and polls for how far the device has come.
//
// Everything here needs the queue's lock, unless it says otherwise.
#pragma once

#include <span>
#include <vector>

#include "runtime/queue/operation.h"
#include "runtime/queue/pacing.h"
#include "runtime/queue/wait_graph.h"

namespace keel::runtime {

class Submitter {
 public:
  using Commands = std::span<const keel_driver_command_t* const>;

  // The operations from `first` to `last`, and their commands.
  struct Batch {
    Operation& first;
    Operation& last;
    Commands commands;
  };

  Submitter(PhysicalDevice& physical, Owned<keel_driver_queue_t> native, uint32_t batch_size,
            Progress& progress);

  bool is_busy() const { return in_flight_ > 0; }
  uint64_t in_flight() const { return in_flight_; }
  bool has_room() const {
    return in_flight_ == 0 || in_flight_ + batch_size_ <= physical_.info.window;
  }
  bool makes_batches() const { return batch_size_ > 1; }

  // The last batch that a poll has found finished.
  uint64_t reached() const { return reached_; }
  bool runs_heavy_work() const { return last_heavy_batch_ > reached_; }
  // Some drivers only start to track the end of a batch when they are next polled. This is true if
  // such a driver has had a batch since its last poll.
  bool has_untracked_batch() const { return unpolled_ && physical_.has(KEEL_DRIVER_QUICK_DRAIN); }

  // `first`, and as many of the operations after it as may share its batch. The commands are valid
  // until the next call.
  Batch make_batch(Operation& first) noexcept;
  // `sent` is the batch's commands, perhaps with timestamps around them.
  keel_status_t submit(const Batch& batch, Commands sent) noexcept;
  keel_status_t poll() noexcept;
  // As a poll, but changes nothing.
  bool device_is_idle() const noexcept;
  // Blocks until nothing that was submitted can still run. Called without the lock.
  void drain() const noexcept { physical_.table.queue_drain(native_.get()); }

  // These commands have finished, and their operations are gone.
  void note_retired(uint64_t commands) noexcept;
  void forget_commands() noexcept { in_flight_ = 0; }

  Pacing pacing;
  uint64_t commands_sent = 0;
  uint64_t batches_sent = 0;

 private:
  PhysicalDevice& physical_;
  const Owned<keel_driver_queue_t> native_;
  Progress& progress_;
  const uint32_t batch_size_;
  std::vector<const keel_driver_command_t*> commands_;
  uint64_t in_flight_ = 0;  // In commands.
  uint64_t reached_ = 0;
  uint64_t last_heavy_batch_ = 0;
  bool unpolled_ = false;
};

}  // namespace keel::runtime
