#include "drivers/hsa/faults.h"

#include <algorithm>
#include <mutex>

#include "drivers/hsa/scheduler.h"

namespace keel::hsa {
namespace {

struct Listeners {
  std::mutex mutex;  // Guards `schedulers`.
  std::vector<Scheduler*> schedulers;
};

std::string describe_event(const hsa_amd_event_t& event) {
  if (event.event_type != HSA_AMD_GPU_MEMORY_FAULT_EVENT) {
    return "the GPU hung or found an error in its memory, and was reset";
  }
  constexpr std::pair<uint32_t, const char*> kReasons[] = {
      {HSA_AMD_MEMORY_FAULT_PAGE_NOT_PRESENT, "is not mapped"},
      {HSA_AMD_MEMORY_FAULT_READ_ONLY, "is read-only"},
      {HSA_AMD_MEMORY_FAULT_NX, "is not executable"},
      {HSA_AMD_MEMORY_FAULT_HOST_ONLY, "is for the host only"},
      {HSA_AMD_MEMORY_FAULT_DRAMECC | HSA_AMD_MEMORY_FAULT_SRAMECC, "has an ECC error"},
      {HSA_AMD_MEMORY_FAULT_HANG, "was in use when the GPU hung"},
  };
  const hsa_amd_gpu_memory_fault_info_t& fault = event.memory_fault;
  std::string text = "memory fault in the page at " + base::hex(fault.virtual_address);
  for (const auto& [mask, reason] : kReasons) {
    if (fault.fault_reason_mask & mask) return base::concat(text, ", which ", reason);
  }
  return text;
}

// ROCr reports only the first fault in a process. A later one would never be seen, so every GPU is
// lost with the first.
hsa_status_t on_event(const hsa_amd_event_t* event, void* data) noexcept {
  constexpr int kHardwareException = 1;
  if (event->event_type > kHardwareException) return HSA_STATUS_ERROR;
  Listeners& listeners = *static_cast<Listeners*>(data);
  const std::lock_guard lock(listeners.mutex);
  // Both kinds of event start with the agent.
  const auto struck = [&](const Scheduler* scheduler) {
    return scheduler->agent.handle == event->memory_fault.agent.handle;
  };
  // A queue of any GPU may use the DMA engine of any other.
  uint64_t running_dma_bytes = 0;
  if (!std::ranges::all_of(listeners.schedulers, struck)) {
    for (const Scheduler* scheduler : listeners.schedulers)
      running_dma_bytes += scheduler->dma_bytes;
  }
  for (Scheduler* scheduler : listeners.schedulers) {
    scheduler->halt({KEEL_ERROR_DEVICE_LOST,
                     (struck(scheduler) ? "" : "lost with another GPU, where this happened: ") +
                         describe_event(*event)},
                    running_dma_bytes);
  }
  // A GPU that Keel does not use is another library's, and so is the decision to abort.
  return std::ranges::any_of(listeners.schedulers, struck) ? HSA_STATUS_SUCCESS : HSA_STATUS_ERROR;
}

}  // namespace

void report_faults_to(Scheduler& scheduler) {
  static Listeners& listeners = *[] {
    auto made = std::make_unique<Listeners>();
    check(api().hsa_amd_register_system_event_handler(on_event, made.get()), "watch for faults");
    return made.release();
  }();
  const std::lock_guard lock(listeners.mutex);
  listeners.schedulers.push_back(&scheduler);
}

base::Failure queue_failure(hsa_status_t status) noexcept try {
  constexpr std::string_view kOthers =
      ". That stops its hardware queue, with the work that shares it or waits for it.";
  switch (static_cast<int>(status)) {
    case HSA_STATUS_ERROR_OUT_OF_RESOURCES:
      return {KEEL_ERROR_OUT_OF_MEMORY,
              base::concat("there is not enough scratch memory for a kernel", kOthers,
                           " Free device memory, or use less private memory or stack.")};
    case HSA_STATUS_ERROR_EXCEPTION:
    case HSA_STATUS_ERROR_ILLEGAL_INSTRUCTION:
    case HSA_STATUS_ERROR_MEMORY_APERTURE_VIOLATION:
    case HSA_STATUS_ERROR_MEMORY_FAULT:
      return {KEEL_ERROR_DEVICE_LOST, "a kernel trapped or faulted: " + describe(status)};
    default:
      return {KEEL_ERROR_INTERNAL,
              base::concat("the GPU refused a launch: ", describe(status), kOthers)};
  }
} catch (...) {
  return base::current_failure();
}

}  // namespace keel::hsa
