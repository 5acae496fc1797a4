#include "drivers/vulkan/duration.h"

#include <algorithm>

#include "drivers/vulkan/module.h"

namespace keel::vulkan {
namespace {

constexpr double kBytesPerSecond = 2e9;  // Of a copy or a fill, across a slow bus.
// A kernel that is not among the last so many gets a second entry, whose bounds are only looser.
constexpr size_t kEntriesSearched = 16;
constexpr auto kRelaxed = std::memory_order_relaxed;

double product(const auto (&numbers)[3]) {
  return static_cast<double>(numbers[0]) * numbers[1] * numbers[2];
}

Seconds expected_duration(const driver::Command& command) {
  if (command.type == KEEL_DRIVER_COPY) return product(command.copy.extent) / kBytesPerSecond;
  if (command.type == KEEL_DRIVER_FILL) return command.fill.size / kBytesPerSecond;
  if (command.type != KEEL_DRIVER_LAUNCH) return 0;
  const LaunchDuration& duration = driver::as<Kernel>(command.launch.kernel).duration;
  return std::max(duration.per_launch.load(kRelaxed),
                  duration.per_workgroup.load(kRelaxed) * product(command.launch.grid));
}

}  // namespace

driver::Commands first_submission(driver::Commands commands) {
  Seconds total = 0;
  for (size_t index = 0; index < commands.size(); ++index) {
    const Seconds next = expected_duration(*commands[index]);
    if (total > 0 && total + next > kLongestSubmission) return commands.first(index);
    total += next;
  }
  return commands;
}

void KernelTally::count(driver::Commands commands) {
  for (const driver::Command* command : commands) {
    if (command->type != KEEL_DRIVER_LAUNCH) continue;
    LaunchDuration* const duration = &driver::as<Kernel>(command->launch.kernel).duration;
    const auto recent = std::span(entries_).last(std::min(entries_.size(), kEntriesSearched));
    const auto found = std::ranges::find(recent, duration, &Entry::duration);
    Entry& entry = found != recent.end() ? *found : entries_.emplace_back(Entry{duration});
    entry.launches += 1;
    entry.workgroups += product(command->launch.grid);
  }
}

void KernelTally::note_duration(Seconds elapsed) const {
  for (const Entry& entry : entries_) {
    entry.duration->per_workgroup.store(elapsed / entry.workgroups, kRelaxed);
    entry.duration->per_launch.store(elapsed / entry.launches, kRelaxed);
  }
}

}  // namespace keel::vulkan
