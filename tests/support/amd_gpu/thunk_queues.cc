// libhsakmt's queue and event functions.
#include <algorithm>

#include "tests/support/amd_gpu/aql_queue.h"
#include "tests/support/amd_gpu/sdma_queue.h"
#include "tests/support/amd_gpu/thunk.h"

using keel::amd_gpu::AqlQueue;
using keel::amd_gpu::Machine;
using keel::amd_gpu::Queue;
using keel::amd_gpu::SdmaQueue;

HSAKMT_STATUS hsaKmtCreateQueue(HSAuint32 node, HSA_QUEUE_TYPE type, HSAuint32 /*percentage*/,
                                HSA_QUEUE_PRIORITY /*priority*/, void* ring, HSAuint64 ring_size,
                                HsaEvent* error_event, HsaQueueResource* resource) {
  Machine& machine = Machine::get();
  const auto lock = machine.lock();
  if (type == HSA_QUEUE_COMPUTE_AQL) {
    const uint64_t existing = std::ranges::count_if(machine.queues, [&](const auto& queue) {
      return queue->node == node && dynamic_cast<const AqlQueue*>(queue.get());
    });
    if (existing >= machine.settings.queues) return HSAKMT_STATUS_OUT_OF_RESOURCES;
    machine.queues.push_front(std::make_unique<AqlQueue>(machine, node, error_event, *resource));
  } else {
    const std::span words(static_cast<const uint32_t*>(ring), ring_size / 4);
    machine.queues.push_front(std::make_unique<SdmaQueue>(machine, node, words, *resource));
  }
  resource->QueueId = reinterpret_cast<HSA_QUEUEID>(machine.queues.front().get());
  return HSAKMT_STATUS_SUCCESS;
}

KEEL_THUNK_EXPORT HSAKMT_STATUS hsaKmtCreateQueueExt(HSAuint32 node, HSA_QUEUE_TYPE type,
                                                     HSAuint32 percentage,
                                                     HSA_QUEUE_PRIORITY priority,
                                                     HSAuint32 /*engine*/, void* ring,
                                                     HSAuint64 ring_size, HsaEvent* error_event,
                                                     HsaQueueResource* resource) {
  return hsaKmtCreateQueue(node, type, percentage, priority, ring, ring_size, error_event,
                           resource);
}

HSAKMT_STATUS hsaKmtAllocQueueGWS(HSA_QUEUEID id, HSAuint32 /*count*/, HSAuint32* first) {
  const auto lock = Machine::get().lock();
  static_cast<AqlQueue*>(reinterpret_cast<Queue*>(id))->make_cooperative();
  *first = 0;
  return HSAKMT_STATUS_SUCCESS;
}

HSAKMT_STATUS hsaKmtUpdateQueue(HSA_QUEUEID id, HSAuint32 percentage,
                                HSA_QUEUE_PRIORITY /*priority*/, void* /*ring*/,
                                HSAuint64 /*ring_size*/, HsaEvent* /*event*/) {
  const auto lock = Machine::get().lock();
  if (percentage == 0) reinterpret_cast<Queue*>(id)->suspended = true;
  return HSAKMT_STATUS_SUCCESS;
}

HSAKMT_STATUS hsaKmtDestroyQueue(HSA_QUEUEID id) {
  Machine& machine = Machine::get();
  const auto lock = machine.lock();
  const size_t removed = machine.queues.remove_if(
      [&](const auto& queue) { return queue.get() == reinterpret_cast<Queue*>(id); });
  return removed ? HSAKMT_STATUS_SUCCESS : HSAKMT_STATUS_INVALID_PARAMETER;
}

HSAKMT_STATUS hsaKmtCreateEvent(HsaEventDescriptor* descriptor, bool manual_reset, bool set,
                                HsaEvent** event) {
  *event = Machine::get().events.create(descriptor->EventType, manual_reset, set);
  return *event ? HSAKMT_STATUS_SUCCESS : HSAKMT_STATUS_ERROR;
}

HSAKMT_STATUS hsaKmtDestroyEvent(HsaEvent* event) {
  if (!event) return HSAKMT_STATUS_INVALID_HANDLE;
  Machine::get().events.destroy(event);
  return HSAKMT_STATUS_SUCCESS;
}

HSAKMT_STATUS hsaKmtSetEvent(HsaEvent* event) {
  if (!event) return HSAKMT_STATUS_INVALID_HANDLE;
  Machine::get().events.set(event->EventId);
  Machine::get().poll_soon();
  return HSAKMT_STATUS_SUCCESS;
}

HSAKMT_STATUS hsaKmtWaitOnMultipleEvents(HsaEvent** events, HSAuint32 count, bool all,
                                         HSAuint32 milliseconds) {
  if (count == 0 || !events[0]) return HSAKMT_STATUS_INVALID_HANDLE;
  if (all && count > 1) return HSAKMT_STATUS_NOT_SUPPORTED;
  Machine::get().poll_soon();
  return Machine::get().events.wait_any({events, count}, milliseconds) ? HSAKMT_STATUS_SUCCESS
                                                                       : HSAKMT_STATUS_WAIT_TIMEOUT;
}

HSAKMT_STATUS hsaKmtWaitOnEvent(HsaEvent* event, HSAuint32 milliseconds) {
  return hsaKmtWaitOnMultipleEvents(&event, 1, true, milliseconds);
}

// The ages keep a waiter from missing an event. `Events` does that with its own, for each thread.
KEEL_THUNK_EXPORT HSAKMT_STATUS hsaKmtWaitOnEvent_Ext(HsaEvent* event, HSAuint32 milliseconds,
                                                      uint64_t* /*age*/) {
  return hsaKmtWaitOnEvent(event, milliseconds);
}

KEEL_THUNK_EXPORT HSAKMT_STATUS hsaKmtWaitOnMultipleEvents_Ext(HsaEvent** events, HSAuint32 count,
                                                               bool all, HSAuint32 milliseconds,
                                                               uint64_t* /*ages*/) {
  return hsaKmtWaitOnMultipleEvents(events, count, all, milliseconds);
}

KEEL_THUNK_EXPORT void keel_simulator_dispatches(std::vector<keel::amd_gpu::DispatchRecord>* none) {
  const auto lock = Machine::get().lock();
  Machine::get().dispatches.swap(*none);
}

KEEL_THUNK_EXPORT void keel_simulator_statistics(keel::amd_gpu::Statistics* statistics) {
  Machine& machine = Machine::get();
  const auto lock = machine.lock();
  *statistics = machine.statistics;
  statistics->locked_ranges = machine.memory.lock_count();
}
