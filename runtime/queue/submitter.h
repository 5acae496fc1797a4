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
    uint32_t counted;  // How many of the commands are the caller's.
  };

  Submitter(PhysicalDevice& physical, Owned<keel_driver_queue_t> native, uint32_t batch_size,
            Progress& progress);

  bool is_busy() const { return in_flight_ > 0; }
  uint64_t in_flight() const { return in_flight_; }
  bool has_room() const {
    return in_flight_ == 0 || in_flight_ + batch_size_ <= physical_.info.window;
  }
  uint32_t batch_size() const { return batch_size_; }

  // The last batch that a poll has found finished.
  uint64_t reached() const { return reached_value_ - shift(); }
  bool runs_heavy_work() const { return last_heavy_batch_ > reached(); }
  // Some drivers only start to track the end of a batch when they are next polled. This is true if
  // such a driver has had a batch since its last poll.
  bool has_untracked_batch() const { return unpolled_ && physical_.has(KEEL_DRIVER_QUICK_DRAIN); }

  // `first`, and as many of the operations after it as may share its batch and `prepare` accepts.
  // The commands are valid until the next call.
  Batch make_batch(Operation& first, auto prepare) noexcept {
    if (!first.nodes.empty())
      return {first, first, first.nodes, static_cast<uint32_t>(first.nodes.size())};
    const size_t most = first.heavy || first.type == Operation::Type::kDownload ? 1 : batch_size_;
    Operation* last = &first;
    uint32_t count = 0;
    commands_[count++] = &first.command;
    while (count < most && !last->ends_batch && last->next && last->next->can_join_batch() &&
           prepare(*last->next)) {
      last = last->next;
      commands_[count++] = &last->command;
    }
    return {first, *last, std::span(commands_).first(count), count};
  }
  // Ends the batch with one command of the queue's own.
  void append(Batch& batch, const keel_driver_command_t& command) noexcept {
    commands_[batch.counted] = &command;
    batch.commands = std::span(commands_).first(batch.counted + 1);
  }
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
  // All batches have finished, but the points after this one count as not sent.
  void rewind_to(uint64_t point) noexcept;

  Pacing pacing;
  uint64_t commands_sent = 0;
  uint64_t batches_sent = 0;

 private:
  uint64_t shift() const { return progress_.value_shift.load(std::memory_order_relaxed); }

  PhysicalDevice& physical_;
  const Owned<keel_driver_queue_t> native_;
  Progress& progress_;
  const uint32_t batch_size_;
  std::vector<const keel_driver_command_t*> commands_;
  uint64_t in_flight_ = 0;  // In commands.
  uint64_t reached_value_ = 0;
  uint64_t last_heavy_batch_ = 0;
  bool unpolled_ = false;
};

}  // namespace keel::runtime
