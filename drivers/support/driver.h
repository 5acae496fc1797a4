// The driver table as C++ classes. Each method is the entry of the same name in keel/driver.h,
// which has the contract. Methods report errors by throwing, and the optional ones refuse by
// default.
#pragma once

#include <array>
#include <atomic>
#include <chrono>
#include <deque>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <thread>
#include <vector>

#include "base/failure.h"
#include "base/settings.h"
#include "drivers/support/host_mappings.h"
#include "keel/driver.h"

struct keel_driver_device_t {};
struct keel_driver_memory_t {};
struct keel_driver_module_t {};
struct keel_driver_kernel_t {};
struct keel_driver_queue_t {};
struct keel_driver_graph_t {};

namespace keel::driver {

using Bytes = std::span<const uint8_t>;
using Command = keel_driver_command_t;
using Commands = std::span<const Command* const>;
using Constants = std::span<const keel_driver_constant_t>;

// The caller's memory is borrowed for as long as a copy of this exists.
using Loan = std::shared_ptr<void>;

template <typename Handle>
class Object : public Handle {
 public:
  Object() = default;
  Object(const Object&) = delete;
  Object& operator=(const Object&) = delete;
  virtual ~Object() = default;

  // Unlike its address, this is never that of an earlier object of its kind.
  const uint64_t serial = ++last_serial_;

 private:
  static inline std::atomic<uint64_t> last_serial_{0};
};

class Memory : public Object<keel_driver_memory_t> {
 public:
  virtual int export_descriptor();
  virtual void commit(uint64_t offset, uint64_t size);
  virtual void decommit(uint64_t /*offset*/, uint64_t /*size*/) noexcept {}
  virtual void check_lendable() const {}

  keel_driver_memory_info_t info{};
  Loan loan;  // Set by the table, and dropped after the derived class has unpinned.
  HostMappings::Entry mapping;  // Set by the table, if the host may see this memory.
};

class Kernel : public Object<keel_driver_kernel_t> {
 public:
  Kernel();

  virtual void check_size(uint32_t index, uint64_t size);
  virtual uint32_t occupancy(uint32_t workgroup_size, uint64_t local_bytes);

  keel_driver_kernel_info_t info{};  // Starts with every number unknown.
};

class Module : public Object<keel_driver_module_t> {
 public:
  virtual std::unique_ptr<Kernel> create_kernel(const char* name, Constants constants) = 0;
  virtual const char* kernel_name(uint32_t index);
  virtual std::unique_ptr<Memory> variable(const char* name);
  virtual Bytes binary();
};

class Queue : public Object<keel_driver_queue_t> {
 public:
  virtual void submit(Commands commands, uint64_t value) = 0;
  virtual bool assist() { return false; }
  // Sets `reached` before it throws.
  virtual void poll(uint64_t& reached) = 0;
  virtual void drain() = 0;
  virtual uint64_t begin_native();
};

class Graph : public Object<keel_driver_graph_t> {};

class Device : public Object<keel_driver_device_t> {
 public:
  using Handles = std::array<uint64_t, 4>;

  virtual Handles open() = 0;
  virtual std::unique_ptr<Memory> allocate(keel_memory_kind_t kind, uint64_t size) = 0;
  virtual std::unique_ptr<Module> load(Bytes code, const char* options) = 0;
  virtual std::unique_ptr<Queue> create_queue(int32_t priority) = 0;

  virtual uint64_t free_memory();
  virtual bool reaches(Device& peer);
  virtual std::unique_ptr<Memory> register_memory(void* pointer, uint64_t size, const Loan& loan);
  virtual bool takes_as_is(Bytes code) noexcept;
  virtual std::unique_ptr<Graph> create_graph(const keel_driver_replay_t& nodes);
  // Where the vendor has no contexts: whether an import of these handles means this very device.
  virtual bool is_named_by(const keel_native_t& native);
  virtual std::unique_ptr<Device> import(const keel_native_t& native);
  virtual std::unique_ptr<Memory> import_memory(const keel_native_t& native, uint64_t size);
  virtual std::unique_ptr<Queue> import_queue(uint64_t native);
  virtual std::unique_ptr<Memory> share(int descriptor, uint64_t size);
  virtual std::unique_ptr<Memory> reserve(uint64_t size);
  virtual bool can_guard(const Command&) noexcept { return false; }
  virtual bool maps(const void* memory, uint64_t size) noexcept {
    return HostMappings::all().may_overlap(memory, size);
  }

  keel_driver_device_info_t info{};
  // For the drivers that use remembered.h.
  const bool remembers_sequences = base::switch_setting("KEEL_SEQUENCES");

 protected:
  // A copy of the text that lives as long as the device, for `info`.
  const char* keep(std::string text);
  void add_text(std::string key, std::string text);
  void add_number(std::string key, uint64_t number,
                  keel_property_type_t type = KEEL_PROPERTY_NUMBER);
  void set_feature(uint64_t feature, bool present) { info.features |= present ? feature : 0; }

 private:
  void add(const keel_property_t& property);

  std::deque<std::string> texts_;
  std::vector<keel_property_t> properties_;
};

// The two forms of `physical_id`.
std::string pci_id(uint32_t domain, uint32_t bus, uint32_t device, uint32_t function);
std::string uuid_id(std::span<const uint8_t, 16> uuid);

struct Discovery {
  // Records why a device or platform is left out.
  void leave_out(std::string_view what, std::string_view reason);

  std::vector<std::unique_ptr<Device>> devices;
  std::string note;
};

namespace detail {
using Start = decltype(keel_driver_t::start);
keel_driver_t make_table(const char* name, Start start);
keel_status_t start(Discovery (*discover)(), keel_driver_device_t* const** devices, uint32_t* count,
                    const char** note);
}  // namespace detail

// The table of a driver whose devices `discover` finds.
template <Discovery (*discover)()>
const keel_driver_t* table(const char* name) {
  static const keel_driver_t kTable =
      detail::make_table(name, [](auto... outputs) { return detail::start(discover, outputs...); });
  return &kTable;
}

// Repeats `call` for as long as it gives `transient`. This is for a drain, which cannot give up:
// after it, the runtime frees the work's memory whatever the answer.
template <typename Status>
Status persist(Status transient, auto call) {
  for (;; std::this_thread::sleep_for(std::chrono::milliseconds(1))) {
    if (const Status status = call(); status != transient) return status;
  }
}

// The driver's own object behind a handle in a command.
template <typename T, typename Handle>
T& as(Handle* handle) {
  return *static_cast<T*>(handle);
}

}  // namespace keel::driver
