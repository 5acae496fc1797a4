#include "runtime/device/driver.h"

#include <algorithm>
#include <tuple>

#include "base/descriptor.h"
#include "base/fork_guard.h"
#include "base/shared_library.h"
#include "base/signal_handlers.h"

namespace keel::runtime {
namespace {

// These entries are required. docs/writing-a-driver.md says when each of the others is needed.
void check_entries(const keel_driver_t& table, const std::string& driver) {
#define ENTRY(name) std::pair(#name, table.name != nullptr)
  for (const auto& [name, present] :
       {ENTRY(name), ENTRY(error_message), ENTRY(start), ENTRY(device_info), ENTRY(device_open),
        ENTRY(memory_allocate), ENTRY(memory_destroy), ENTRY(takes_as_is), ENTRY(module_load),
        ENTRY(module_destroy), ENTRY(kernel_create), ENTRY(kernel_destroy), ENTRY(queue_create),
        ENTRY(queue_destroy), ENTRY(queue_submit), ENTRY(queue_poll), ENTRY(queue_drain)}) {
    if (!present) fail(KEEL_ERROR_UNAVAILABLE, "the table of ", driver, " has no ", name);
  }
#undef ENTRY
}

}  // namespace

struct Driver::List {
  Driver* find(std::string_view name) const {
    Driver* driver = first;
    while (driver && driver->requested_name_ != name) driver = driver->next_;
    return driver;
  }

  Mutex<kDriversLock> mutex;            // Held while a driver starts.
  std::atomic<Driver*> first{nullptr};  // Read without the lock.
};

Driver& Driver::get(std::string_view name, std::span<const BuiltinDriver> builtin) {
  Process& process = Process::get();
  List& list = base::PerProcess<List>::get();
  // A driver that is ready need not wait for another to start, which can take seconds.
  if (Driver* driver = list.find(name); driver && driver->started_) return *driver;
  const std::lock_guard lock(list.mutex);
  if (Driver* driver = list.find(name)) return *driver;
  // Listed before it starts, so that a child that is forked meanwhile knows to leave it alone.
  auto* driver = new Driver(name, builtin, list.first);
  list.first = driver;
  driver->start(base::PerProcess<List>::any_inherited(
      [&](const List& inherited) { return inherited.find(name) != nullptr; }));
  process.precede_exit_handlers();
  return *driver;
}

Driver::Driver(std::string_view name, std::span<const BuiltinDriver> builtin, Driver* next)
    : next_(next), requested_name_(name), name_(name) {
  if (name.find('/') != std::string_view::npos) return;
  const auto found = std::ranges::find(builtin, name, &BuiltinDriver::name);
  if (found == builtin.end()) {
    fail(KEEL_ERROR_INVALID_ARGUMENT, "there is no driver named \"", name, "\". The drivers are ",
         base::join(builtin, ", ", [](const BuiltinDriver& driver) { return driver.name; }), ".");
  }
  entry_ = found->entry;
}

void Driver::start(bool started_before_fork) noexcept {
  try {
    if (started_before_fork) {
      fail(KEEL_ERROR_FORKED, "the ", name_, " driver was started before this process was forked. ",
           "Fork first, or start the child with exec.");
    }
    base::occupy_closed_standard_streams();
    discover();
    started_ = true;
  } catch (...) {
    reason_ = base::current_failure();
    status_ = reason_.status();
  }
}

PhysicalDevice& Driver::import(const keel_native_t& native) {
  if (status_ != KEEL_OK) throw Failure(reason_);
  const std::lock_guard lock(imported_mutex_);
  // Imports come first, since a discovered device may have opened in the same context later.
  for (const auto* list : {&imported_, &devices_}) {
    for (PhysicalDevice* known : *list) {
      if (known->is_open() && known->vendor_handles()[0] == native.handles[0] &&
          known->vendor_handles()[1] == native.handles[1])
        return *known;
    }
  }
  if (!table_->device_import || !table_->device_discard)
    fail(KEEL_ERROR_UNSUPPORTED, "the ", name_, " driver cannot import a context");
  for (PhysicalDevice* physical : devices_) {
    keel_driver_device_t* device = nullptr;
    physical->check(table_->device_import(physical->native, &native, &device));
    if (device == physical->native) return *physical;
    if (device) return adopt(device, *physical);
  }
  fail(KEEL_ERROR_NOT_FOUND, "the handles are of none of the ", name_, " driver's devices");
}

// A device that does not open leaves nothing behind, so the caller's context need not outlive it.
PhysicalDevice& Driver::adopt(keel_driver_device_t* imported, const PhysicalDevice& origin) {
  Owned<keel_driver_device_t> device(imported, table_->device_discard);
  imported_.reserve(imported_.size() + 1);
  auto physical = std::make_unique<PhysicalDevice>(
      this, *table_, imported, base::concat(origin.id, ".", imported_.size() + 1));
  physical->open();
  std::ignore = device.release();
  return *imported_.emplace_back(physical.release());
}

void Driver::discover() {
  const auto no_fork = base::guard_loading_from_forks();
  const base::SignalHandlersPreserved preserved(base::SignalHandlersPreserved::kDriverStart);
  if (!entry_) base::SharedLibrary(name_, "Check the path.").bind(entry_, "keel_driver_entry");
  table_ = entry_();
  if (!table_ || table_->version != KEEL_DRIVER_VERSION ||
      table_->struct_size < sizeof(keel_driver_t)) {
    fail(KEEL_ERROR_UNAVAILABLE, name_, " was not built for version ", KEEL_DRIVER_VERSION,
         " of the driver table. Build it against this Keel.");
  }
  check_entries(*table_, name_);
  name_ = table_->name;
  keel_driver_device_t* const* devices = nullptr;
  uint32_t count = 0;
  const char* note = "";
  if (table_->start(&devices, &count, &note) != KEEL_OK) {
    fail(KEEL_ERROR_UNAVAILABLE, table_->error_message());
  }
  if (count == 0) fail(KEEL_ERROR_UNAVAILABLE, *note ? note : "it found no device");
  reason_ = Failure(KEEL_OK, note);
  devices_.reserve(count);
  for (uint32_t index = 0; index < count; ++index) {
    devices_.push_back(
        new PhysicalDevice(this, *table_, devices[index], base::concat(name_, ':', index)));
  }
}

}  // namespace keel::runtime
