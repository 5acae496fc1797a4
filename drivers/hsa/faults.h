// Turns what ROCr reports from its own thread into failures. Unhandled, each would end the process.
#pragma once

#include "drivers/hsa/api.h"

namespace keel::hsa {

class Scheduler;

// From now on, a memory fault or a GPU reset halts the scheduler, which must live for ever.
void report_faults_to(Scheduler& scheduler);

// What the status in a hardware queue's callback means. Only a kernel's fault is "device lost".
base::Failure queue_failure(hsa_status_t status, Scheduler& scheduler) noexcept;

}  // namespace keel::hsa
