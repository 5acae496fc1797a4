#include "runtime/process.h"

#include <pthread.h>

#include <cstdlib>

#include "runtime/driver.h"
#include "runtime/hardware.h"

namespace keel::runtime {

Process& Process::get() {
  Process* process = current_.load(std::memory_order_acquire);
  if (process) return *process;
  static const int kWatchingForks = pthread_atfork(nullptr, nullptr, after_fork);
  static_cast<void>(kWatchingForks);
  debug::start();
  std::unique_ptr<Process> created(new Process(inherited_));
  return current_.compare_exchange_strong(process, created.get()) ? *created.release() : *process;
}

// The parent's threads are gone and its locks may be held, so its state is left as it is.
void Process::after_fork() {
  if (const Process* parent = current_.exchange(nullptr)) inherited_ = parent;
  generation_.fetch_add(1);
  debug::enabled = false;
}

bool Process::started_by_ancestor(std::string_view name) const {
  for (const Process* process = parent_; process; process = process->parent_) {
    for (const Driver* driver = process->first_driver_; driver; driver = driver->next) {
      if (driver->requested_name() == name) return true;
    }
  }
  return false;
}

Driver& Process::driver(std::string_view name) {
  const std::lock_guard lock(drivers_mutex_);
  for (Driver* driver = first_driver_; driver; driver = driver->next) {
    if (driver->requested_name() == name) return *driver;
  }
  // Listed before it starts, so that a child that is forked meanwhile knows to leave it alone.
  auto* driver = new Driver(name, first_driver_);
  first_driver_ = driver;
  driver->start(started_by_ancestor(name));
  precede_exit_handlers();
  return *driver;
}

// Handlers run in reverse order, and vendors register more as they load their compilers. Those come
// early, so a bounded number of registrations is enough.
void Process::precede_exit_handlers() {
  if (exit_handlers_.fetch_add(1) < 256) std::atexit(at_exit);
}

void Process::at_exit() {
  Process* process = current_.load();
  if (!process || exiting_) return;
  const auto visit_devices = [&](void (*visit)(Hardware&, Time), Time deadline) {
    for (Driver* driver = process->first_driver_; driver; driver = driver->next)
      driver->visit_at_exit(visit, deadline);
  };
  // The guards of buffers that have just been released are still to be checked.
  if (debug::on()) {
    visit_devices(
        [](Hardware& hardware, Time deadline) {
          poll_until(deadline, [&] { return hardware.reaper.idle(); });
        },
        now() + 2 * kSecond);
  }
  if (exiting_.exchange(true)) return;
  const Time deadline = now() + 2 * kSecond;
  poll_until(deadline, [&] { return process->vendor_accesses_ == 0; });
  // Vendors tear down compilers and contexts that their own threads may be using for started work.
  visit_devices(
      [](Hardware& hardware, Time until) { hardware.monitor.await_devices_at_exit(until); },
      deadline);
}

}  // namespace keel::runtime
