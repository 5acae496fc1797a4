#include "runtime/queue/submitter.h"

namespace keel::runtime {
namespace {

// What a batch's check of the guard takes up in the window. It also stands for what a driver adds
// to an indirect launch.
constexpr uint32_t kRoomForCheck = 3;

}  // namespace

Submitter::Submitter(PhysicalDevice& physical, Owned<keel_driver_queue_t> native,
                     uint32_t batch_size, Progress& progress)
    : physical_(physical),
      native_(std::move(native)),
      progress_(progress),
      batch_size_(batch_size),
      commands_(batch_size + 1) {
  progress.native = native_.get();
}

keel_status_t Submitter::submit(const Batch& batch, Commands sent) noexcept {
  const uint64_t point = batch.last.point;
  const keel_status_t status =
      physical_.table.queue_submit(native_.get(), sent.data(), sent.size(), point + shift());
  if (status != KEEL_OK) [[unlikely]]
    return status;
  for (Operation* each = &batch.first; each != batch.last.next; each = each->next)
    each->batch = point;
  batch.last.commands_sent =
      batch.counted + kRoomForCheck * (batch.commands.size() > batch.counted);
  if (batch.first.heavy) last_heavy_batch_ = point;
  pacing.note_batch(now(), in_flight_ == 0);
  in_flight_ += batch.last.commands_sent;
  commands_sent += batch.counted;
  ++batches_sent;
  unpolled_ = true;
  progress_.last_batch.store(point, std::memory_order_release);
  return KEEL_OK;
}

keel_status_t Submitter::poll() noexcept {
  const keel_status_t status = physical_.table.queue_poll(native_.get(), &reached_value_);
  pacing.note_poll(now());
  unpolled_ = false;
  return status;
}

bool Submitter::device_is_idle() const noexcept {
  uint64_t reached = 0;
  return in_flight_ == 0 || physical_.table.queue_poll(native_.get(), &reached) != KEEL_OK ||
         reached == progress_.last_batch + shift();
}

void Submitter::rewind_to(uint64_t point) noexcept {
  progress_.value_shift = reached_value_ - point;
  progress_.last_batch = point;
  last_heavy_batch_ = in_flight_ = 0;
}

void Submitter::note_retired(uint64_t commands) noexcept {
  if (commands == 0) return;
  in_flight_ -= commands;
  pacing.note_retirement(in_flight_ == 0);
}

}  // namespace keel::runtime
