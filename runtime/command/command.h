// The commands that queues and graphs have in common, and the one way that both take them.
//
// A command is taken in two steps. Its constructor checks the caller's descriptor, and may block,
// as when a kernel is specialized. `record` then describes it to the driver in a Work, and is quick
// enough to run under a queue's lock. Some commands need the host while they run. A launch says so
// in its Work. A copy or a fill, such as one from pageable memory, cannot be recorded: a queue runs
// it in its own way, and a graph takes only small uploads.
#pragma once

#include <concepts>

#include "runtime/command/copy.h"
#include "runtime/command/fill.h"
#include "runtime/command/launch.h"

namespace keel::runtime {

template <typename T>
concept Command = requires(const T& command, Work& work) {
  { command.needs_the_host() } -> std::same_as<bool>;
  command.record(work);
};

inline Launch check_command(const keel_launch_t* given, PhysicalDevice& physical) {
  return {given, physical};
}

inline Copy check_command(const keel_copy_t* given, PhysicalDevice& physical) {
  return {given, physical};
}

inline Fill check_command(const keel_fill_t* given, PhysicalDevice& physical) {
  return {given, physical};
}

}  // namespace keel::runtime
