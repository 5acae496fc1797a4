#include "runtime/sweeper.h"

#include "runtime/deadlock.h"
#include "runtime/hardware.h"
#include "runtime/process.h"

namespace keel::runtime {
namespace {

constexpr Time kInterval = 3 * kSecond;

}  // namespace

void Sweeper::start() noexcept {
  Process& process = Process::get();
  if (process.instances_in_use > 0 && !scheduled_.exchange(true)) process.workers.post(*this);
}

void Sweeper::run() noexcept {
  const Process& process = Process::get();
  for (const Time deadline = now() + kInterval; now() < deadline;) {
    const uint32_t epoch = event_.epoch();
    if (process.instances_in_use == 0) break;
    event_.wait(epoch, deadline);
  }
  scheduled_ = false;
  for (Hardware* device = process.first_open_device(); device; device = device->next_open)
    device->sweep_soon();
  cancel_deadlocked_queues();
}

}  // namespace keel::runtime
