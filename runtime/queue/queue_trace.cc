#include "runtime/queue/queue_trace.h"

#include <algorithm>

namespace keel::runtime {
namespace {

constexpr size_t kMostNamesInTitle = 4;

std::string_view name_of(const Operation& operation) {
  if (operation.type == Operation::Type::kWait) return "wait";
  if (operation.type == Operation::Type::kSignal) return "signal";
  if (operation.type == Operation::Type::kJob || operation.command.type == KEEL_DRIVER_LAUNCH)
    return operation.name;
  constexpr std::array kNames{"nothing", "",      "copy",         "fill",        "timestamp",
                              "wait",    "graph", "foreign work", "native wait", "native signal"};
  return operation.command.type < kNames.size() ? kNames[operation.command.type] : "command";
}

// The operations of one batch that have the same name.
struct Group {
  struct Run {
    uint64_t first;
    uint64_t last;
  };

  void add(uint64_t point) {
    if (runs.empty() || runs.back().last + 1 != point) runs.push_back({point, point});
    runs.back().last = point;
    ++count;
  }

  // Such as "5-20, 23".
  std::string points() const {
    std::string text;
    for (const Run& run : runs) {
      text += base::concat(text.empty() ? "" : ", ", run.first);
      if (run.last != run.first) text += base::concat('-', run.last);
    }
    return text;
  }

  std::string_view name;
  uint64_t count = 0;
  std::vector<Run> runs;
};

// In the order in which the names first appear.
std::vector<Group> group_by_name(const Operation& first, uint64_t last) {
  std::vector<Group> groups;
  for (const Operation* each = &first; each && each->point <= last; each = each->next) {
    const std::string_view name = name_of(*each);
    const auto found = std::ranges::find(groups, name, &Group::name);
    (found == groups.end() ? groups.emplace_back(Group{name}) : *found).add(each->point);
  }
  return groups;
}

// Such as "stir x30, fill".
std::string title_of(std::span<const Group> groups) {
  std::string title;
  for (const Group& group : groups.first(std::min(groups.size(), kMostNamesInTitle))) {
    title += base::concat(title.empty() ? "" : ", ", group.name);
    if (group.count > 1) title += base::concat(" x", group.count);
  }
  return groups.size() > kMostNamesInTitle ? title + ", ..." : title;
}

void record_slice(uint64_t track, const Operation& first, uint64_t last, Time start, Time end) {
  if (first.point == last)
    return trace::record(track, name_of(first), start, end, base::concat("{\"point\":", last, '}'));
  const std::vector<Group> groups = group_by_name(first, last);
  std::string points;
  for (const Group& group : groups) {
    points += base::concat(points.empty() ? "" : ",", trace::quoted(group.name), ':',
                           trace::quoted(group.points()));
  }
  trace::record(track, title_of(groups), start, end,
                base::concat("{\"first_point\":", first.point, ",\"last_point\":", last,
                             ",\"points\":{", points, "}}"));
}

bool is_wait(const keel_driver_command_t* command) { return command->type == KEEL_DRIVER_WAIT; }

bool is_timestamp(const keel_driver_command_t* command) {
  return command->type == KEEL_DRIVER_TIMESTAMP;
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

bool QueueTrace::can_be_timed(const Operation& first, Commands commands) const {
  // The driver table lets nothing go before these in their batch.
  const uint32_t type = first.command.type;
  if (type == KEEL_DRIVER_REPLAY || type == KEEL_DRIVER_END_NATIVE ||
      type == KEEL_DRIVER_WAIT_NATIVE || type == KEEL_DRIVER_SIGNAL_NATIVE)
    return false;
  const size_t waits = std::ranges::count_if(commands, is_wait);
  const size_t timestamps = std::ranges::count_if(commands, is_timestamp);
  const bool has_work = waits + timestamps < commands.size();
  // A driver may have room for only `batch_size` timestamps in a batch.
  const bool has_room = timestamps == 0 || timestamps + 2 <= physical_.info.batch_size;
  return physical_.has(KEEL_DRIVER_TIMESTAMPS) && has_work && has_room;
}

QueueTrace::Commands QueueTrace::add_timestamps(Operation& first, Commands commands) noexcept {
  note_start(first);
  if (!can_be_timed(first, commands)) return commands;
  try {
    batch_.reserve(commands.size() + 2);
  } catch (const std::bad_alloc&) {
    return commands;
  }
  Timing& timing = *first.timing;
  for (size_t side = 0; side < 2; ++side)
    timing.commands[side] = {.type = KEEL_DRIVER_TIMESTAMP, .timestamp = &timing.device[side]};
  batch_.assign(commands.begin(), commands.end());
  // A wait has to stay first, and is no part of the work's time.
  batch_.insert(std::ranges::find_if_not(batch_, is_wait), timing.commands.data());
  batch_.push_back(&timing.commands[1]);
  return batch_;
}

void QueueTrace::note_start(Operation& operation) noexcept {
  operation.timing->ready = std::max(operation.timing->ready, last_start_);
  operation.timing->started = last_start_ = now();
}

// A batch finishes as a whole, so its first operation records it.
void QueueTrace::note_end(const Operation& operation) noexcept {
  if (operation.point <= last_recorded_point_) return;
  // What the host does itself counts as part of an earlier batch, and is over once it has started.
  const bool was_sent = operation.batch >= operation.point;
  const uint64_t last = last_recorded_point_ = was_sent ? operation.batch : operation.point;
  const Timing& timing = *operation.timing;
  try {
    if (!was_sent) return record_on_host(operation, last, timing.ready, timing.started);
    if (timing.device[1] == 0) return record_on_host(operation, last, timing.started, now());
    record_on_device(operation, last);
  } catch (const std::bad_alloc&) {
    return;  // The work matters more than its record.
  }
}

void QueueTrace::record_on_device(const Operation& first, uint64_t last) {
  const Timing& timing = *first.timing;
  // Nothing starts before it is sent, so the closest case so far tells how the two clocks differ.
  clock_offset_ = std::max(clock_offset_, timing.started - static_cast<int64_t>(timing.device[0]));
  const Time start = std::max<Time>(timing.device[0] + clock_offset_, device_end_);
  device_end_ = start + (timing.device[1] - timing.device[0]);
  record_slice(track_, first, last, start, device_end_);
  if (first.type == Operation::Type::kWait)
    record_on_host(first, first.point, timing.started, start);
}

void QueueTrace::record_on_host(const Operation& first, uint64_t last, Time start, Time end) {
  start = std::max(start, host_end_);
  host_end_ = std::max(end, start);
  record_slice(track_ + 1, first, last, start, host_end_);
}

}  // namespace keel::runtime
