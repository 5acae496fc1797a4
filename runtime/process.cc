#include "runtime/process.h"

#include <cxxabi.h>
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

Driver* Process::find_driver(std::string_view name) const {
  Driver* driver = first_driver_;
  while (driver && driver->requested_name() != name) driver = driver->next;
  return driver;
}

bool Process::started_by_ancestor(std::string_view name) const {
  return parent_ && (parent_->find_driver(name) || parent_->started_by_ancestor(name));
}

void Process::add_open_device(Hardware& hardware) {
  hardware.next_open = first_open_device_;
  while (!first_open_device_.compare_exchange_weak(hardware.next_open, &hardware)) {
  }
}

Driver& Process::driver(std::string_view name) {
  // One that is ready need not wait for another to start, which can take seconds.
  if (Driver* driver = find_driver(name); driver && driver->has_started()) return *driver;
  const std::lock_guard lock(drivers_mutex_);
  if (Driver* driver = find_driver(name)) return *driver;
  // Listed before it starts, so that a child that is forked meanwhile knows to leave it alone.
  auto* driver = new Driver(name, first_driver_);
  first_driver_ = driver;
  driver->start(started_by_ancestor(name));
  precede_exit_handlers();
  return *driver;
}

// Handlers run in reverse order, and vendors register more whenever they compile something new. So
// Keel's handler is moved to the end of the list each time, which takes no more room. The C library
// removes a handler only as it does for a library that is unloaded: by its owner, and by calling
// it.
void Process::precede_exit_handlers() {
  thread_local bool is_being_moved = false;
  const std::lock_guard lock(exit_handler_mutex_);
  if (exiting_) return;
  // This one stays, for an exit that comes in the middle of a move.
  if (!has_exit_handler_) has_exit_handler_ = std::atexit(at_exit) == 0;
  is_being_moved = true;
  abi::__cxa_finalize(this);
  is_being_moved = false;
  const auto handler = [](void*) {
    if (!is_being_moved) at_exit();
  };
  abi::__cxa_atexit(handler, nullptr, this);
}

void Process::at_exit() {
  Process* process = current_.load();
  if (!process || exiting_) return;
  // The guards of buffers that have just been released are still to be checked.
  if (debug::on()) {
    const Time deadline = now() + 2 * kSecond;
    for (Hardware* device = process->first_open_device_; device; device = device->next_open)
      poll_until(deadline, [&] { return device->reaper.idle(); });
  }
  if (exiting_.exchange(true)) return;
  const Time deadline = now() + 2 * kSecond;
  poll_until(deadline, [&] { return process->vendor_accesses_ == 0; });
  // Vendors tear down compilers and contexts that their own threads may be using for started work.
  for (Hardware* device = process->first_open_device_; device; device = device->next_open)
    device->monitor.await_devices_at_exit(deadline);
}

}  // namespace keel::runtime
