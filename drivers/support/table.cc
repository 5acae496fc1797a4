// Turns the classes of driver.h into the C table.
#include <algorithm>

#include "base/descriptor.h"
#include "base/thread_message.h"
#include "drivers/support/driver.h"
#include "drivers/support/held_addresses.h"

namespace keel::driver::detail {
namespace {

constinit base::ThreadMessage message;

keel_status_t guard(auto&& body) noexcept {
  try {
    body();
    return KEEL_OK;
  } catch (...) {
    return message.set(base::current_failure());
  }
}

Bytes bytes_at(const void* code, uint64_t size) {
  return {static_cast<const uint8_t*>(code), size};
}

template <typename T, typename Handle>
void destroy(Handle* handle) {
  const HeldAddresses held;
  delete &as<T>(handle);
}

// Hands over an object and its `info`.
void give(auto object, auto** out, auto* info) {
  *info = object->info;
  *out = object.release();
}

// For memory that others know too.
void give_foreign(std::unique_ptr<Memory> memory, auto** out, auto* info) {
  memory->mapping = HostMappings::all().add_unknown();
  give(std::move(memory), out, info);
}

void add_device_calls(keel_driver_t& table) {
  table.device_info = [](auto* device) -> const keel_driver_device_info_t* {
    return &as<Device>(device).info;
  };
  table.device_open = [](auto* device, uint64_t* native) {
    return guard([&] { std::ranges::copy(as<Device>(device).open(), native); });
  };
  table.device_free_memory = [](auto* device, uint64_t* bytes) {
    return guard([&] { *bytes = as<Device>(device).free_memory(); });
  };
  table.device_reaches = [](auto* device, auto* peer, uint32_t* reaches) {
    return guard([&] { *reaches = as<Device>(device).reaches(as<Device>(peer)); });
  };
  table.device_can_guard = [](auto* device, const Command* command) -> uint32_t {
    return as<Device>(device).can_guard(*command);
  };
  table.device_maps = [](auto* device, const void* memory, uint64_t size) -> uint32_t {
    return as<Device>(device).maps(memory, size);
  };
}

void add_memory_calls(keel_driver_t& table) {
  table.memory_allocate = [](auto* device, auto kind, uint64_t size, auto** out, auto* info) {
    return guard([&] {
      std::unique_ptr<Memory> memory = as<Device>(device).allocate(kind, size);
      if (auto* host = static_cast<uint8_t*>(memory->info.host_pointer))
        memory->mapping = HostMappings::all().add(host + memory->info.offset, size);
      give(std::move(memory), out, info);
    });
  };
  table.memory_register = [](auto* device, void* pointer, uint64_t size, keel_cleanup_t released,
                             void* user_data, auto** out, auto* info) {
    return guard([&] {
      const Loan loan(user_data, released);
      std::unique_ptr<Memory> memory = as<Device>(device).register_memory(pointer, size, loan);
      memory->loan = loan;
      give_foreign(std::move(memory), out, info);
    });
  };
  table.memory_destroy = [](auto* memory) {
    as<Memory>(memory).mapping.reset();  // Before the vendor can give its addresses out again.
    destroy<Memory>(memory);
  };
  table.memory_reserve = [](auto* device, uint64_t size, auto** out, auto* info) {
    return guard([&] { give(as<Device>(device).reserve(size), out, info); });
  };
  table.memory_commit = [](auto* memory, uint64_t offset, uint64_t size) {
    return guard([&] { as<Memory>(memory).commit(offset, size); });
  };
  table.memory_decommit = [](auto* memory, uint64_t offset, uint64_t size) {
    as<Memory>(memory).decommit(offset, size);
  };
  table.memory_check_lendable = [](auto* memory) {
    return guard([&] { as<Memory>(memory).check_lendable(); });
  };
}

void add_code_calls(keel_driver_t& table) {
  table.takes_as_is = [](auto* device, const void* code, uint64_t size) -> uint32_t {
    return as<Device>(device).takes_as_is(bytes_at(code, size));
  };
  table.module_load = [](auto* device, const void* code, uint64_t size, const char* options,
                         auto** out) {
    return guard([&] { *out = as<Device>(device).load(bytes_at(code, size), options).release(); });
  };
  table.module_destroy = destroy<Module>;
  table.module_kernel_name = [](auto* module, uint32_t index) {
    return as<Module>(module).kernel_name(index);
  };
  table.module_variable = [](auto* module, const char* name, auto** out, auto* info) {
    return guard([&] { give(as<Module>(module).variable(name), out, info); });
  };
  table.module_binary = [](auto* module, const void** bytes, uint64_t* size) {
    return guard([&] {
      const Bytes binary = as<Module>(module).binary();
      *bytes = binary.data();
      *size = binary.size();
    });
  };
  table.kernel_create = [](auto* module, const char* name, const keel_driver_constant_t* constants,
                           uint32_t count, auto** out, auto* info) {
    return guard(
        [&] { give(as<Module>(module).create_kernel(name, {constants, count}), out, info); });
  };
  table.kernel_destroy = destroy<Kernel>;
  table.kernel_check_size = [](auto* kernel, uint32_t index, uint64_t size) {
    return guard([&] { as<Kernel>(kernel).check_size(index, size); });
  };
  table.kernel_occupancy = [](auto* kernel, uint32_t size, uint64_t local_bytes, uint32_t* groups) {
    return guard([&] { *groups = as<Kernel>(kernel).occupancy(size, local_bytes); });
  };
}

void add_queue_calls(keel_driver_t& table) {
  table.queue_create = [](auto* device, int32_t priority, auto** out) {
    return guard([&] { *out = as<Device>(device).create_queue(priority).release(); });
  };
  table.queue_destroy = destroy<Queue>;
  table.queue_submit = [](auto* queue, const Command* const* commands, uint32_t count,
                          uint64_t value) {
    return guard([&] { as<Queue>(queue).submit({commands, count}, value); });
  };
  table.queue_assist = [](auto* queue) {
    uint32_t helped = 0;
    guard([&] { helped = as<Queue>(queue).assist(); });
    return helped;
  };
  table.queue_poll = [](auto* queue, uint64_t* reached) {
    return guard([&] { as<Queue>(queue).poll(*reached); });
  };
  table.queue_drain = [](auto* queue) { return guard([&] { as<Queue>(queue).drain(); }); };
  table.queue_begin_native = [](auto* queue, uint64_t* stream) {
    return guard([&] { *stream = as<Queue>(queue).begin_native(); });
  };
  table.graph_create = [](auto* device, const keel_driver_replay_t* nodes, auto** out) {
    return guard([&] { *out = as<Device>(device).create_graph(*nodes).release(); });
  };
  table.graph_destroy = destroy<Graph>;
}

void add_native_calls(keel_driver_t& table) {
  table.device_import = [](auto* device, const keel_native_t* native, auto** out) {
    return guard([&] {
      Device& own = as<Device>(device);
      *out = own.is_named_by(*native) ? &own : own.import(*native).release();
    });
  };
  table.device_discard = destroy<Device>;
  table.memory_import = [](auto* device, const keel_native_t* native, uint64_t size, auto** out,
                           auto* info) {
    return guard([&] { give_foreign(as<Device>(device).import_memory(*native, size), out, info); });
  };
  table.queue_import = [](auto* device, uint64_t native, auto** out) {
    return guard([&] { *out = as<Device>(device).import_queue(native).release(); });
  };
  table.memory_share = [](auto* device, int32_t descriptor, uint64_t size, auto** out, auto* info) {
    return guard([&] { give_foreign(as<Device>(device).share(descriptor, size), out, info); });
  };
  table.memory_export = [](auto* memory, int32_t* descriptor) {
    return guard([&] {
      *descriptor = base::above_standard_streams(as<Memory>(memory).export_descriptor());
      if (*descriptor < 0) base::fail(KEEL_ERROR_IO, "the process has too many open files");
    });
  };
}

// What `start` hands out. Never freed, and chained so that a leak checker can see that.
struct Started {
  Discovery discovery;
  std::vector<keel_driver_device_t*> handles;
  const Started* previous;
};

}  // namespace

keel_driver_t make_table(const char* name, Start start) {
  keel_driver_t table{sizeof(keel_driver_t), KEEL_DRIVER_VERSION, name,
                      [] { return message.get(); }, start};
  add_device_calls(table);
  add_memory_calls(table);
  add_code_calls(table);
  add_queue_calls(table);
  add_native_calls(table);
  return table;
}

keel_status_t start(Discovery (*discover)(), keel_driver_device_t* const** devices, uint32_t* count,
                    const char** note) {
  return guard([&] {
    static const Started* volatile last = nullptr;  // The runtime starts one driver at a time.
    auto* started = new Started{discover(), {}, last};
    last = started;
    for (const auto& device : started->discovery.devices) started->handles.push_back(device.get());
    *devices = started->handles.data();
    *count = started->handles.size();
    *note = started->discovery.note.c_str();
  });
}

}  // namespace keel::driver::detail
