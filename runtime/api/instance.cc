#include "runtime/api/instance.h"

#include <algorithm>

#include "base/settings.h"
#include "runtime/api/builtin_drivers.h"
#include "runtime/queue/file_writes.h"

namespace keel::runtime {
namespace {

// Lower is better. Drivers that are not built in come last.
auto rank(const Device& device) {
  const auto builtin = builtin_drivers();
  const auto driver = std::ranges::find(builtin, std::string_view(device.physical.table.name),
                                        &BuiltinDriver::name);
  return std::pair(device.physical.info.type, driver - builtin.begin());
}

}  // namespace

Instance::Instance(const char* names) {
  if (is_exiting()) fail(KEEL_ERROR_SHUT_DOWN, "the process is exiting");
  trace::start();
  if (!names) names = base::text_setting("KEEL_DRIVERS");
  if (names) {
    for (const std::string& name : base::split_names(names))
      drivers.push_back(&Driver::get(name, builtin_drivers()));
  } else {
    for (const BuiltinDriver& driver : builtin_drivers())
      drivers.push_back(&Driver::get(driver.name, builtin_drivers()));
  }
  for (const Driver* driver : drivers) {
    for (PhysicalDevice* physical : driver->devices()) devices.emplace_back(*this, *physical);
  }
  Process::get().workers.users.fetch_add(1);
}

Instance::Instance(Driver& driver, PhysicalDevice& imported) : drivers{&driver}, imported_(true) {
  devices.emplace_back(*this, imported);
  Process::get().workers.users.fetch_add(1);
}

void Instance::stop_using_workers() {
  if (uses_workers_.exchange(false)) Process::get().workers.users.fetch_sub(1);
}

std::string Instance::describe_devices() const {
  std::string text = devices.empty() ? "There are no devices" : "The devices are ";
  text += base::join(devices, ", ", [](const Device& device) { return device.physical.id; }) + ".";
  for (const Driver* driver : drivers) {
    if (driver->status() == KEEL_OK) continue;
    text += base::concat("\n  ", driver->name(), " is unavailable: ", driver->reason());
  }
  return text;
}

Device& Instance::find_device(const char* id) {
  const char* source = id ? "" : " (from KEEL_DEVICE)";
  if (!id && !imported_) id = base::text_setting("KEEL_DEVICE");
  if (!id) {
    if (!devices.empty()) return *std::ranges::min_element(devices, {}, rank);
    const bool forked = std::ranges::count(drivers, KEEL_ERROR_FORKED, &Driver::status) > 0;
    fail(forked ? KEEL_ERROR_FORKED : KEEL_ERROR_NOT_FOUND, describe_devices());
  }
  for (Device& device : devices) {
    if (device.physical.id == id || std::string_view(device.physical.table.name) == id)
      return device;
  }
  const std::string_view driver_name =
      std::string_view(id).substr(0, std::string_view(id).find(':'));
  for (const Driver* driver : drivers) {
    if (driver->name() == driver_name && driver->status() != KEEL_OK) {
      fail(driver->status(), "there is no device \"", id, "\"", source, ": ", driver->reason());
    }
  }
  fail(KEEL_ERROR_NOT_FOUND, "there is no device \"", id, "\"", source, ". ", describe_devices());
}

// This takes each queue's lock, and so sees whatever was enqueued while the instance was in use.
std::vector<Ref<Queue>> Instance::close_idle_queues() {
  std::vector<Ref<Queue>> busy = queues.all();
  std::erase_if(busy, [](const Ref<Queue>& queue) { return queue->close_if_idle(); });
  return busy;
}

// The order of the checks matters: queues give the reaper work, and both make callbacks due.
bool Instance::wait_until_idle(Time deadline) {
  return base::poll_until(deadline, [&] {
    const std::vector<Ref<Queue>> busy = close_idle_queues();
    for (const Ref<Queue>& queue : busy) queue->drive();
    return busy.empty() &&
           std::ranges::all_of(devices,
                               [](Device& device) { return device.physical.reaper.idle(); }) &&
           pending_callbacks() == 0;
  });
}

void Instance::shut_down(Time deadline) {
  if (base::Workers::on_worker_thread()) {
    fail(KEEL_ERROR_INVALID_ARGUMENT, "a callback cannot shut Keel down: it would wait for itself");
  }
  stop_taking_work();
  if (is_exiting()) {
    if (close_idle_queues().empty() && pending_callbacks() == 0) return;
    fail(KEEL_ERROR_SHUT_DOWN,
         "the process is exiting, and Keel stopped before the instance's work and callbacks had "
         "finished. Shut down before the exit.");
  }
  reopen_gate();
  constexpr Time kGrace = 100 * kMillisecond;
  size_t unfinished = 0;
  if (!wait_until_idle(deadline)) {
    const std::vector<Ref<Queue>> busy = close_idle_queues();
    unfinished = busy.size();
    for (const Ref<Queue>& queue : busy) queue->cancel("the instance was shut down");
    wait_until_idle(now() + kGrace);  // For the clean-ups of what was cancelled.
  }
  close_gate();
  trace::flush();
  const bool finished =
      unfinished == 0 && base::poll_until(deadline, [&] { return pending_callbacks() == 0; });
  // No sooner, or another instance would count itself as the last, and wait for this one's work.
  stop_using_workers();
  if (!finished) {
    fail(KEEL_ERROR_TIMEOUT, "shutdown timed out with ", unfinished, " busy queues and ",
         pending_callbacks(), " running callbacks. Work that had not started is cancelled.");
  }

  // The last instance also ends the threads. It wakes the monitors and the sweeper, which would
  // otherwise sleep on theirs.
  Process& process = Process::get();
  base::poll_until(std::max(deadline, now() + kGrace), [&] {
    for (Device& device : devices) {
      if (auto* monitor = device.physical.existing_component<Monitor>()) monitor->wake_all();
    }
    process.sweeper.interrupt();
    return process.workers.users > 0 || process.workers.join_if_idle();
  });
}

}  // namespace keel::runtime

using namespace keel::runtime;

keel_status_t keel_instance_create(const keel_instance_desc_t* given, keel_instance_t** out) {
  return guard([&] {
    auto& result = cleared(out);
    const auto desc = read_optional_struct(given, "the instance descriptor");
    check_flags(desc.flags, 0, "the instance descriptor");
    result = hand_over(make_ref<Instance>(desc.drivers));
  });
}

void keel_instance_retain(keel_instance_t* instance) { Instance::retain_handle(instance); }
void keel_instance_release(keel_instance_t* instance) { Instance::release_handle(instance); }

keel_status_t keel_instance_shutdown(keel_instance_t* instance, uint64_t timeout_ns) {
  return guard([&] { Instance::from(instance).shut_down(keel::base::deadline_after(timeout_ns)); });
}

keel_status_t keel_prepare_exit(keel_signal_t** out) {
  return guard([&] {
    auto& result = cleared(out);
    result = hand_over(finish_file_writes_in_background());
  });
}

uint32_t keel_instance_driver_count(keel_instance_t* instance) {
  const Instance* found = Instance::find(instance);
  return found ? found->drivers.size() : 0;
}

keel_status_t keel_instance_driver(keel_instance_t* instance, uint32_t index,
                                   keel_driver_info_t* info) {
  return guard([&] {
    const auto& drivers = Instance::from(instance).drivers;
    check_index(index, drivers.size(), "driver");
    const Driver& driver = *drivers[index];
    write_struct(info, {0, driver.status(), driver.name().c_str(), driver.reason()},
                 "the driver info");
  });
}

uint32_t keel_instance_device_count(keel_instance_t* instance) {
  const Instance* found = Instance::find(instance);
  return found ? found->devices.size() : 0;
}

keel_status_t keel_instance_device(keel_instance_t* instance, uint32_t index, keel_device_t** out) {
  return guard([&] {
    auto& result = cleared(out);
    auto& devices = Instance::from(instance).devices;
    check_index(index, devices.size(), "device");
    result = hand_over(Ref(&devices[index]));
  });
}

keel_status_t keel_instance_find_device(keel_instance_t* instance, const char* id,
                                        keel_device_t** out) {
  return guard([&] {
    auto& result = cleared(out);
    result = hand_over(Ref(&Instance::from(instance).find_device(id)));
  });
}
