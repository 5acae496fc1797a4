// Lets a queue send more work behind a launch that may yet fail it, or have something to print.
//
// Such a launch sets a word of device memory, the guard, if it has anything to report. Until the
// host has seen that it did not, the guard is open: only commands that the device skips when the
// word is set may follow. Each batch with such a launch ends by copying the word to the host. If
// the word names a launch, the executor takes back everything after that one, and a job does the
// reporting. Unless the job fails the queue, what was skipped is then sent again.
//
// Everything here needs the queue's lock.
#pragma once

#include "runtime/queue/operation.h"
#include "runtime/queue/services_memory.h"

namespace keel::runtime {

class Guard {
 public:
  explicit Guard(PhysicalDevice& physical) : physical_(physical) {}

  // Whether a launch with `checked` can run in a batch. If not, it must be a job.
  static bool can_check(const Work& work, const PhysicalDevice& physical);
  // Must come before the first such launch.
  void set_memory(const ServicesMemory& memory) { memory_ = &memory; }
  const ServicesMemory& memory() const { return *memory_; }

  bool is_open() const { return unchecked_ > 0; }
  // Whether an operation with a command can be sent now.
  bool admits(const Operation& operation) const;
  // It is being sent. Gives it its guard and its header, if it needs them.
  void add(Operation& operation) noexcept;
  // The command that has to end the batch, or null.
  const keel_driver_command_t* end_batch();

  // These two are for operations with a guard whose batch has finished, in order.
  bool was_set_by(const Operation& operation) const {
    return operation.checked &&
           memory_->downloaded_guard(operation.batch_place) == operation.command.guard.own;
  }
  void note_passed(const Operation& operation);
  // Nothing with a guard is in flight any more.
  void close();

 private:
  PhysicalDevice& physical_;
  const ServicesMemory* memory_ = nullptr;
  uint32_t unchecked_ = 0;  // Launches in flight that could set the guard.
  uint32_t guarded_ = 0;    // Commands in flight that have it.
  // What is skipped has been sent in vain. So after the guard was set, this starts again from one.
  uint32_t most_guarded_ = ServicesMemory::kPlaces;
  uint32_t next_place_ = 0;
  std::optional<uint32_t> batch_place_;  // Of the first such launch in the batch being made.
};

}  // namespace keel::runtime
