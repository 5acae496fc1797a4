#include "runtime/driver.h"

#include <algorithm>
#include <tuple>

#include "base/descriptor.h"
#include "base/shared_library.h"
#include "runtime/hardware.h"
#include "runtime/process.h"
#include "runtime/signal_handlers.h"

namespace keel::runtime {
namespace {

// The others serve a feature, or a case that the driver itself brings about.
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

Driver::Driver(std::string_view name, Driver* next)
    : next(next), requested_name_(name), name_(name) {
  if (name.find('/') != std::string_view::npos) return;
  const auto builtin = builtin_drivers();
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

Hardware& Driver::import(const keel_native_t& native) {
  if (status_ != KEEL_OK) throw Failure(reason_);
  const std::lock_guard lock(imported_mutex_);
  // Imports come first, since an own device may have opened in the same context after one.
  for (const auto* list : {&imported_, &hardware_}) {
    for (Hardware* known : *list) {
      if (known->is_open() && known->native()[0] == native.handles[0] &&
          known->native()[1] == native.handles[1])
        return *known;
    }
  }
  if (!table_->device_import || !table_->device_discard)
    fail(KEEL_ERROR_UNSUPPORTED, "the ", name_, " driver cannot import a context");
  for (Hardware* hardware : hardware_) {
    keel_driver_device_t* device = nullptr;
    hardware->check(table_->device_import(hardware->device, &native, &device));
    if (device == hardware->device) return *hardware;
    if (device) return adopt(device, *hardware);
  }
  fail(KEEL_ERROR_NOT_FOUND, "the handles are of none of the ", name_, " driver's devices");
}

// A device that does not open leaves nothing behind, so the caller's context need not outlive it.
Hardware& Driver::adopt(keel_driver_device_t* imported, const Hardware& origin) {
  Owned<keel_driver_device_t> device(imported, table_->device_discard);
  imported_.reserve(imported_.size() + 1);
  auto hardware = std::make_unique<Hardware>(*this, imported,
                                             base::concat(origin.id, ".", imported_.size() + 1));
  hardware->open();
  std::ignore = device.release();
  return *imported_.emplace_back(hardware.release());
}

void Driver::discover() {
  const SignalHandlersPreserved preserved(SignalHandlersPreserved::kDriverStart);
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
  hardware_.reserve(count);
  for (uint32_t index = 0; index < count; ++index) {
    hardware_.push_back(new Hardware(*this, devices[index], base::concat(name_, ':', index)));
  }
}

}  // namespace keel::runtime
