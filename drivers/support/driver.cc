#include "drivers/support/driver.h"

#include <cstdio>

namespace keel::driver {
namespace {

[[noreturn]] void lacks(const char* what) {
  base::fail(KEEL_ERROR_UNSUPPORTED, "this driver has no ", what);
}

}  // namespace

Kernel::Kernel() {
  keel_kernel_info_t& kernel = info.kernel;
  kernel.max_workgroup_size = kernel.subgroup_size = kernel.packed_size = KEEL_UNKNOWN;
  kernel.local_bytes = kernel.scratch_bytes = KEEL_UNKNOWN;
  kernel.registers = kernel.scalar_registers = KEEL_UNKNOWN;
}

void Kernel::check_size(uint32_t, uint64_t) {}
uint32_t Kernel::occupancy(uint32_t, uint64_t) { lacks("occupancy query"); }

const char* Module::kernel_name(uint32_t) { return nullptr; }
std::unique_ptr<Memory> Module::variable(const char*) { lacks("global variables"); }
Bytes Module::binary() { lacks("module binaries"); }

uint64_t Queue::begin_native() { lacks("native streams"); }

int Memory::export_descriptor() { lacks("shared memory"); }
void Memory::commit(uint64_t, uint64_t) { lacks("growable memory"); }

bool Device::is_named_by(const keel_native_t&) { return false; }
std::unique_ptr<Device> Device::import(const keel_native_t&) { return nullptr; }
std::unique_ptr<Memory> Device::import_memory(const keel_native_t&, uint64_t) {
  lacks("imported memory");
}
std::unique_ptr<Queue> Device::import_queue(uint64_t) { lacks("imported queues"); }
std::unique_ptr<Memory> Device::share(int, uint64_t) { lacks("shared memory"); }
std::unique_ptr<Memory> Device::reserve(uint64_t) { lacks("growable memory"); }

uint64_t Device::free_memory() { lacks("count of free memory"); }
bool Device::reaches(Device&) { return false; }
bool Device::takes_as_is(Bytes) noexcept { return false; }
std::unique_ptr<Graph> Device::create_graph(const keel_driver_replay_t&) { lacks("graphs"); }

std::unique_ptr<Memory> Device::register_memory(void*, uint64_t, const Loan&) {
  lacks("registered memory");
}

const char* Device::keep(std::string text) { return texts_.emplace_back(std::move(text)).c_str(); }

void Device::add_text(std::string key, std::string text) {
  add({sizeof(keel_property_t), KEEL_PROPERTY_TEXT, keep(std::move(key)), keep(std::move(text)),
       0});
}

void Device::add_number(std::string key, uint64_t number, keel_property_type_t type) {
  add({sizeof(keel_property_t), type, keep(std::move(key)), "", number});
}

void Device::add(const keel_property_t& property) {
  properties_.push_back(property);
  info.properties = properties_.data();
  info.property_count = properties_.size();
}

std::string pci_id(uint32_t domain, uint32_t bus, uint32_t device, uint32_t function) {
  std::array<char, 48> text{};
  std::snprintf(text.data(), text.size(), "pci:%04x:%02x:%02x.%x", domain, bus, device, function);
  return text.data();
}

std::string uuid_id(std::span<const uint8_t, 16> uuid) {
  std::string text = "uuid:";
  for (const uint8_t byte : uuid) text += base::hex(0x100 | byte).substr(3);
  return text;
}

void Discovery::leave_out(std::string_view what, std::string_view reason) {
  note += base::concat(note.empty() ? "" : "; ", what, " is left out: ", reason);
}

}  // namespace keel::driver
