#include "drivers/hsa/faults.h"

#include <algorithm>
#include <mutex>

#include "base/loaded_library.h"
#include "drivers/hsa/hip_memory.h"
#include "drivers/hsa/missing_services.h"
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
  if (const std::optional<Service> service = service_at(fault.virtual_address)) {
    return base::concat(text, ": a kernel used its hidden argument ", describe(*service));
  }
  for (const auto& [mask, reason] : kReasons) {
    if (fault.fault_reason_mask & mask) return base::concat(text, ", which ", reason);
  }
  return text;
}

// ROCr prints an event and ends the process, unless a handler answers for it. Once one has, the
// work of every library on that GPU just stops, and ROCr does not tell whose the fault was.
bool is_for_keel_to_answer(const hsa_amd_event_t& event, std::span<Scheduler* const> schedulers) {
  using base::LoadedLibrary;
  // HIP would wait for ever, in this or in any later call.
  if (find_hip()) return false;
  const auto rocr = LoadedLibrary::holding(reinterpret_cast<const void*>(api().hsa_init));
  const bool shared = rocr && LoadedLibrary::find([&](const auto& it) { return it.needs(*rocr); });
  if (!shared && event.event_type != HSA_AMD_GPU_MEMORY_FAULT_EVENT) return true;
  // The report of a stray write can come after its kernel has ended.
  const std::chrono::seconds delay(shared ? 0 : 1);
  return std::ranges::any_of(schedulers,
                             [&](const auto* it) { return it->has_worked_within(delay); });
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
  // Before the halt, which ends all work. A GPU that Keel does not use is another library's.
  const bool answers = std::ranges::any_of(listeners.schedulers, struck) &&
                       is_for_keel_to_answer(*event, listeners.schedulers);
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
  return answers ? HSA_STATUS_SUCCESS : HSA_STATUS_ERROR;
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

base::Failure queue_failure(hsa_status_t status, Scheduler& scheduler) noexcept try {
  constexpr std::string_view kOthers =
      ". That stops its hardware queue, with the work that shares it or waits for it.";
  switch (static_cast<int>(status)) {
    case HSA_STATUS_ERROR_OUT_OF_RESOURCES:
      return {KEEL_ERROR_OUT_OF_MEMORY,
              base::concat("there is not enough scratch memory for a kernel", kOthers,
                           " Free device memory, or use less private memory or stack.")};
    case HSA_STATUS_ERROR_EXCEPTION:
      if (const std::string text = scheduler.last_complaint(); !text.empty()) {
        return {KEEL_ERROR_DEVICE_LOST, "a kernel trapped after this was printed: " +
                                            text.substr(0, text.find_last_not_of('\n') + 1)};
      }
      return {KEEL_ERROR_DEVICE_LOST, "a kernel trapped: " + describe(status) +
                                          ". If it is recursive, it may have run out of the stack "
                                          "that KEEL_HSA_STACK_BYTES sets."};
    case HSA_STATUS_ERROR_ILLEGAL_INSTRUCTION:
    case HSA_STATUS_ERROR_MEMORY_APERTURE_VIOLATION:
    case HSA_STATUS_ERROR_MEMORY_FAULT:
      return {KEEL_ERROR_DEVICE_LOST, "a kernel faulted: " + describe(status)};
    default:
      return {KEEL_ERROR_INTERNAL,
              base::concat("the GPU refused a launch: ", describe(status), kOthers)};
  }
} catch (...) {
  return base::current_failure();
}

}  // namespace keel::hsa
