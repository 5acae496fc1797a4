#include "runtime/queue/guard.h"

#include "runtime/command/arguments.h"

namespace keel::runtime {

bool Guard::can_check(const Work& work, const PhysicalDevice& physical) {
  const Checked& checked = *work.checked;
  const bool services_fit =
      !checked.has_services || (checked.sets_guard && !checked.services_are_bound && !checked.call);
  return services_fit && !checked.grid_on_host && physical.has(KEEL_DRIVER_GUARDS) &&
         physical.table.device_can_guard(physical.native, &work.command);
}

bool Guard::admits(const Operation& operation) const {
  const uint32_t type = operation.command.type;
  if (!is_open() || type == KEEL_DRIVER_TIMESTAMP) return true;
  // A download would end by overwriting the caller's memory.
  const bool can_be_skipped =
      operation.type != Operation::Type::kDownload &&
      (type == KEEL_DRIVER_LAUNCH || type == KEEL_DRIVER_COPY || type == KEEL_DRIVER_FILL);
  return guarded_ < most_guarded_ && can_be_skipped &&
         (operation.checked ||
          physical_.table.device_can_guard(physical_.native, &operation.command));
}

void Guard::add(Operation& operation) noexcept {
  keel_driver_command_t& command = operation.command;
  if ((!is_open() && !operation.checked) || command.type == KEEL_DRIVER_TIMESTAMP) return;
  command.guard = memory_->guard();
  ++guarded_;
  if (!operation.checked) return;
  // Starting over gives a sequence that repeats the same arguments each time.
  if (unchecked_++ == 0) next_place_ = 0;
  const uint32_t place = next_place_++ % ServicesMemory::kPlaces;
  const uint32_t header = ServicesMemory::header_at(place, command.launch.dimensions);
  command.guard.own = memory_->own_value(header);
  if (operation.checked->has_services) {
    give_services(operation, memory_->allocation(), sizeof(uint32_t) * header,
                  sizeof(uint32_t) * ServicesMemory::kLaunchWords);
  }
  batch_place_ = operation.batch_place = batch_place_.value_or(place);
}

const keel_driver_command_t* Guard::end_batch() {
  const std::optional<uint32_t> place = std::exchange(batch_place_, {});
  return place ? &memory_->guard_download(*place) : nullptr;
}

void Guard::note_passed(const Operation& operation) {
  unchecked_ -= operation.checked.has_value();
  --guarded_;
  most_guarded_ = std::min(most_guarded_ + 1, ServicesMemory::kPlaces);
}

void Guard::close() {
  unchecked_ = guarded_ = 0;
  most_guarded_ = 1;
}

}  // namespace keel::runtime
