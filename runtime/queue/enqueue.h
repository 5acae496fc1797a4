// Puts each kind of operation in a queue. Each function gives the operation's point.
#pragma once

#include "runtime/command/command.h"
#include "runtime/queue/queue.h"

namespace keel::runtime {

// For the commands that need the host.
uint64_t enqueue_with_host(Queue& queue, const Launch& launch);
uint64_t enqueue_with_host(Queue& queue, const Copy& copy);
uint64_t enqueue_file_copy(Queue& queue, int descriptor, const FileRange& range, bool to_file);
uint64_t enqueue_with_host(Queue& queue, const Fill& fill);

// `given` is the caller's descriptor of a launch, a copy or a fill.
uint64_t enqueue_command(Queue& queue, const auto* given) {
  const Command auto command = check_command(given, queue.physical);
  if (command.needs_the_host()) [[unlikely]]
    return enqueue_with_host(queue, command);
  return queue.enqueue([&](Operation& operation) { command.record(operation); });
}

// Enqueues each of `works` as an operation, with no others between. They live as long as `owner`.
uint64_t enqueue_copies_of(Queue& queue, std::span<const Work* const> works, RefCounted& owner);

uint64_t enqueue_wait(Queue& queue, Signal& signal, uint64_t value);
uint64_t enqueue_signal(Queue& queue, Signal& signal, uint64_t value);
uint64_t enqueue_host_function(Queue& queue, keel_host_function_t function, keel_cleanup_t cleanup,
                               void* user_data);
uint64_t enqueue_timestamp(Queue& queue, uint64_t& nanoseconds);
// These two take one of the vendor's events.
uint64_t enqueue_native_wait(Queue& queue, const keel_driver_event_t& event);
uint64_t enqueue_native_signal(Queue& queue, const keel_driver_event_t& event);

}  // namespace keel::runtime
