#include "runtime/device/properties.h"

#include <algorithm>
#include <array>

namespace keel::runtime {
namespace {

struct Capability {
  uint64_t feature;
  const char* key;
  keel_capability_t otherwise = KEEL_CAPABILITY_ABSENT;
  uint64_t emulated_with = 0;  // The features that Keel needs to emulate it.
};

constexpr auto kCapabilities = std::to_array<Capability>({
    {KEEL_DRIVER_FINE_GRAINED_MEMORY, "fine_grained_memory"},
    {KEEL_DRIVER_MANAGED_MEMORY, "managed_memory"},
    {KEEL_DRIVER_REGISTERED_MEMORY, "registered_memory", KEEL_CAPABILITY_EMULATED},
    {KEEL_DRIVER_PINNED_IN_KERNELS, "pinned_in_kernels"},
    {KEEL_DRIVER_REGISTERED_MEMORY, "registered_in_kernels"},
    {KEEL_DRIVER_DEVICE_ADDRESSES, "device_addresses"},
    {KEEL_DRIVER_DYNAMIC_LOCAL_MEMORY, "dynamic_local_memory"},
    {KEEL_DRIVER_LOCAL_ARGUMENTS, "local_arguments", KEEL_CAPABILITY_EMULATED},
    {KEEL_DRIVER_GLOBAL_VARIABLES, "global_variables"},
    {KEEL_DRIVER_MODULE_BINARIES, "module_binaries"},
    {KEEL_DRIVER_OCCUPANCY, "occupancy"},
    {KEEL_DRIVER_CLUSTERS, "clusters"},
    {KEEL_DRIVER_FLOAT64, "float64"},
    {KEEL_DRIVER_FLOAT16, "float16", KEEL_CAPABILITY_EMULATED},
    {KEEL_DRIVER_SUBGROUPS, "subgroups", KEEL_CAPABILITY_EMULATED, KEEL_DRIVER_EMULATED_SUBGROUPS},
    {KEEL_DRIVER_INT64_ATOMICS, "int64_atomics"},
    {KEEL_DRIVER_ORDERED_ATOMICS, "ordered_atomics"},
    {KEEL_DRIVER_FLOAT_ATOMICS, "float_atomics", KEEL_CAPABILITY_EMULATED,
     KEEL_DRIVER_ORDERED_ATOMICS},
    {KEEL_DRIVER_PRINTF, "printf", KEEL_CAPABILITY_EMULATED},
    {KEEL_DRIVER_LARGE_ARGUMENTS, "large_arguments", KEEL_CAPABILITY_EMULATED},
    {KEEL_DRIVER_COOPERATIVE_MATRICES, "cooperative_matrices"},
    {KEEL_DRIVER_INTEGER_DOT_PRODUCTS, "integer_dot_products"},
    {KEEL_DRIVER_TIMESTAMPS, "timestamps"},
    {KEEL_DRIVER_QUEUE_PRIORITY, "queue_priority"},
    {KEEL_DRIVER_QUEUE_WAITS, "queue_waits", KEEL_CAPABILITY_EMULATED},
    {KEEL_DRIVER_GRAPHS, "graphs", KEEL_CAPABILITY_EMULATED},
    {KEEL_DRIVER_NATIVE_STREAMS, "native_streams"},
    {KEEL_DRIVER_NATIVE_WAITS, "native_waits"},
    {KEEL_DRIVER_NATIVE_SIGNALS, "native_signals"},
    {KEEL_DRIVER_IMPORTED_MEMORY, "imported_memory"},
    {KEEL_DRIVER_IMPORTED_QUEUES, "imported_queues"},
    {KEEL_DRIVER_SHARED_MEMORY, "exportable_memory"},
    {KEEL_DRIVER_GROWABLE_MEMORY, "growable_memory"},
    {KEEL_DRIVER_COOPERATIVE_LAUNCH, "cooperative_launch"},
    {KEEL_DRIVER_FINE_GRAINED_MEMORY, "host_calls"},
    {0, "indirect_launch", KEEL_CAPABILITY_EMULATED},
    {KEEL_DRIVER_FAULT_CONTAINMENT, "fault_containment"},
});

}  // namespace

std::vector<keel_property_t> list_properties(const char* id, const char* driver,
                                             const keel_driver_device_info_t& info) {
  std::vector<keel_property_t> list;
  const auto add = [&](keel_property_type_t type, const char* key, const char* text,
                       uint64_t number) {
    list.push_back({sizeof(keel_property_t), type, key, text ? text : "", number});
  };
  const auto text = [&](const char* key, const char* value) {
    add(KEEL_PROPERTY_TEXT, key, value, 0);
  };
  const auto bytes = [&](const char* key, uint64_t value) {
    add(KEEL_PROPERTY_BYTES, key, "", value);
  };
  const auto number = [&](const char* key, uint64_t value) {
    if (value != 0) add(KEEL_PROPERTY_NUMBER, key, "", value);
  };

  text("id", id);
  text("driver", driver);
  text("name", info.name);
  text("vendor", info.vendor);
  text("type", std::array{"discrete", "integrated", "cpu"}.at(info.type));
  text("target", info.target);
  text("physical_id", *info.physical_id ? info.physical_id : id);
  text("driver_version", info.driver_version);
  number("compute_units", info.compute_units);
  number("subgroup_size", info.subgroup_size);
  bytes("total_memory", info.total_memory);
  if (info.features & KEEL_DRIVER_FREE_MEMORY) bytes(kFreeMemoryKey.data(), 0);
  bytes("max_allocation", info.max_allocation);
  if (info.features & KEEL_DRIVER_GROWABLE_MEMORY)
    bytes("growable_page_size", info.growable_page_size);
  bytes("max_local_memory", info.max_local_bytes);
  number("max_workgroup_size", info.max_workgroup_size);
  number("max_workgroup_size_x", info.max_workgroup_extent[0]);
  number("max_workgroup_size_y", info.max_workgroup_extent[1]);
  number("max_workgroup_size_z", info.max_workgroup_extent[2]);
  number("max_grid_x", info.max_grid[0]);
  number("max_grid_y", info.max_grid[1]);
  number("max_grid_z", info.max_grid[2]);
  number("batch_size", info.batch_size);
  bytes("argument_alignment", std::max<uint64_t>(info.binding_alignment[0], 1));
  bytes("max_argument_range",
        info.max_binding_bytes[0] ? info.max_binding_bytes[0] : info.max_allocation);
  for (const Capability& capability : kCapabilities) {
    keel_capability_t level = capability.otherwise;
    if (capability.emulated_with & ~info.features) level = KEEL_CAPABILITY_ABSENT;
    if (capability.feature & info.features) level = KEEL_CAPABILITY_NATIVE;
    add(KEEL_PROPERTY_CAPABILITY, capability.key, std::array{"absent", "emulated", "native"}[level],
        level);
  }
  list.insert(list.end(), info.properties, info.properties + info.property_count);
  return list;
}

const char* capability_key(uint64_t feature) {
  return std::ranges::find(kCapabilities, feature, &Capability::feature)->key;
}

}  // namespace keel::runtime
