// Decides where a queue's batches end, from its commands alone.
//
// Batches start small in each burst, so that the device never waits long for one, and then double.
// A driver keeps a batch ready once it has seen it a few times, so a loop should be cut at the same
// places each time round. For that, a full batch may end a little early, after a run of commands
// that has ended a batch before. When nothing repeats, that never happens.
//
// Timing has no part in this. A batch that is sent early, because the caller has paused, is just
// sent in two parts.
#pragma once

#include <algorithm>
#include <array>
#include <utility>

#include "base/arithmetic.h"
#include "keel/driver.h"

namespace keel::runtime {

class BatchPlanner {
 public:
  explicit BatchPlanner(uint32_t batch_size) : batch_size_(batch_size) { begin_burst(); }

  // The queue was empty.
  void begin_burst() {
    planned_ = std::min(kFirstBatch, batch_size_);
    begin_batch();
  }

  // The operations are held back, and will all be there by the time that they can be sent.
  void plan_full_batches() { planned_ = batch_size_; }

  // An operation has come that cannot join the batch before it.
  void begin_batch() { length_ = history_ = 0; }

  // True if this command ends its batch.
  bool add(const keel_driver_command_t& command) {
    const uint64_t before = std::exchange(history_, history_ * 4 + shape_of(command));
    ++length_;
    // One kernel over and over gives the same batches wherever they end.
    const bool may_end_early =
        planned_ == batch_size_ && 4 * length_ >= 3 * batch_size_ && history_ != before;
    if (length_ < planned_ && !(may_end_early && known_end() == tag())) return false;
    known_end() = tag();
    planned_ = std::min(2 * planned_, batch_size_);
    length_ = 0;
    return true;
  }

 private:
  static constexpr uint32_t kFirstBatch = 4;

  static uint64_t shape_of(const keel_driver_command_t& command) {
    if (command.type != KEEL_DRIVER_LAUNCH) return base::scramble(command.type);
    return base::scramble(reinterpret_cast<uintptr_t>(command.launch.kernel) +
                          command.launch.grid[0]);
  }

  uint32_t tag() const { return base::scramble(history_) >> 32; }
  uint32_t& known_end() { return known_ends_[tag() % known_ends_.size()]; }

  const uint32_t batch_size_;
  uint32_t planned_ = 0;
  uint32_t length_ = 0;
  uint64_t history_ = 0;  // A hash of the last 32 commands: each shifts the others up by two bits.
  std::array<uint32_t, 256> known_ends_{};  // The tags of histories that have ended a batch.
};

}  // namespace keel::runtime
