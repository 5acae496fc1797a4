#include "runtime/queue/queue_trace.h"

#include <algorithm>

namespace keel::runtime {
namespace {

std::string_view name_of(const Operation& operation) {
  if (operation.type == Operation::Type::kWait) return "wait";
  if (operation.type == Operation::Type::kSignal) return "signal";
  if (operation.type == Operation::Type::kJob || operation.command.type == KEEL_DRIVER_LAUNCH)
    return operation.name;
  return std::array{
      "nothing", "",      "copy",         "fill",        "timestamp",
      "wait",    "graph", "foreign work", "native wait", "native signal"}[operation.command.type];
}

}  // namespace

QueueTrace::QueueTrace(const PhysicalDevice& physical, QueueId queue)
    : physical_(physical), track_((uint64_t{1} << 32) + 2 * queue) {
  name(base::concat("queue ", queue));
}

void QueueTrace::name(const std::string& label) const {
  trace::name_track(track_, base::concat(physical_.id, ' ', label));
  trace::name_track(track_ + 1, base::concat(physical_.id, ' ', label, " (host times)"));
}

std::span<const keel_driver_command_t* const> QueueTrace::add_timestamps(
    Operation& operation, std::span<const keel_driver_command_t* const> commands) {
  note_start(operation);
  const uint32_t type = operation.command.type;
  if (!physical_.has(KEEL_DRIVER_TIMESTAMPS) ||
      (type != KEEL_DRIVER_LAUNCH && type != KEEL_DRIVER_COPY && type != KEEL_DRIVER_FILL)) {
    return commands;
  }
  Timing& timing = *operation.timing;
  for (size_t side = 0; side < 2; ++side)
    timing.commands[side] = {.type = KEEL_DRIVER_TIMESTAMP, .timestamp = &timing.device[side]};
  return batch_ = {&timing.commands[0], &operation.command, &timing.commands[1]};
}

void QueueTrace::note_start(Operation& operation) {
  operation.timing->ready = std::max(operation.timing->ready, last_start_);
  operation.timing->started = last_start_ = now();
}

void QueueTrace::note_end(const Operation& operation) {
  const Timing& timing = *operation.timing;
  if (timing.device[1] != 0) {
    // Nothing starts before it is sent, so the closest case so far tells how the two clocks differ.
    clock_offset_ =
        std::max(clock_offset_, timing.started - static_cast<int64_t>(timing.device[0]));
    const Time start = std::max<Time>(timing.device[0] + clock_offset_, device_end_);
    device_end_ = start + (timing.device[1] - timing.device[0]);
    return trace::record(track_, name_of(operation), start, device_end_, operation.point);
  }
  // The host's own operations are over once they count as started.
  const bool sent = operation.commands_sent > 0;
  const Time start = std::max(sent ? timing.started : timing.ready, host_end_);
  host_end_ = std::max(sent ? now() : timing.started, start);
  trace::record(track_ + 1, name_of(operation), start, host_end_, operation.point);
}

}  // namespace keel::runtime
