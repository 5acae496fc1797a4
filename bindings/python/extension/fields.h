// The fields of the C API's structs that Python reads or sets.
#pragma once

#include "keel/keel.h"
#include "keel/primitives.h"

namespace keel::python {

template <typename T>
inline constexpr bool kHasFields = false;

// fields(value, visit) calls visit(name, field) on each field, until one gives false.
#define FIELDS(name, visits)                                \
  template <>                                               \
  inline constexpr bool kHasFields<keel_##name##_t> = true; \
  bool fields(keel_##name##_t& value, auto visit) { return visits; }
#define F(name) visit(#name, value.name)

FIELDS(instance_desc, F(drivers))
FIELDS(driver_info, F(status) && F(name) && F(reason))
FIELDS(property, F(type) && F(key) && F(text) && F(number))
FIELDS(buffer_desc, F(flags) && F(size) && F(kind))
FIELDS(buffer_info, F(kind) && F(size) && F(device) && F(host_pointer) && F(device_address))
FIELDS(pool_statistics, F(used_bytes) && F(held_bytes) && F(peak_held_bytes) && F(limit_bytes) &&
                            F(allocations) && F(vendor_allocations) && F(pending_bytes))
FIELDS(module_desc, F(path) && F(bytes) && F(size) && F(options))
FIELDS(parameter_info, F(kind) && F(name) && F(size) && F(offset) && F(set) && F(binding) &&
                           F(detail) && F(type) && F(pointee))
FIELDS(kernel_info, F(parameter_count) && F(name) && F(workgroup_size) && F(max_workgroup_size) &&
                        F(subgroup_size) && F(packed_size) && F(local_bytes) && F(scratch_bytes) &&
                        F(registers) && F(scalar_registers))
FIELDS(argument, F(kind) && F(flags) && F(buffer) && F(size) && F(set) && F(binding))
FIELDS(launch, F(flags) && F(local_bytes) && F(packed) && F(packed_size) && F(indirect_count) &&
                   F(indirect_buffers) && F(extensions))
FIELDS(launch_cluster, F(size))
FIELDS(launch_indirect, F(buffer) && F(offset))
FIELDS(launch_services, F(print) && F(call) && F(cleanup) && F(user_data))
FIELDS(copy, F(source) && F(source_memory) && F(source_offset) && F(target) && F(target_memory) &&
                 F(target_offset) && F(extent) && F(dimensions) && F(source_pitch) &&
                 F(target_pitch))
FIELDS(fill, F(pattern_size) && F(pattern) && F(buffer) && F(offset) && F(size))
FIELDS(queue_desc, F(flags) && F(priority) && F(max_pending))
FIELDS(queue_statistics, F(last_point) && F(pending) && F(commands) && F(batches))
FIELDS(graph_node, F(dependency_count) && F(dependencies) && F(launch) && F(copy) && F(fill))
FIELDS(capture_info, F(is_capturing) && F(node_count))
FIELDS(native, F(handles) && F(offset))
FIELDS(shared_memory, F(descriptor) && F(block_size) && F(offset) && F(size) && F(physical_id))
FIELDS(compile_desc, F(path) && F(bytes) && F(size) && F(options) && F(targets) && F(target_count))
FIELDS(bundle_info, F(bytes) && F(size) && F(log))
FIELDS(code_object_desc, F(path) && F(bytes) && F(size))
FIELDS(image_info, F(group) && F(format) && F(target) && F(version_major) && F(version_minor) &&
                       F(size) && F(compression) && F(section))
FIELDS(code_info,
       F(flags) && F(bytes) && F(size) && F(kernel_count) && F(variable_count) && F(constant_count))
FIELDS(kernel_details, F(flags) && F(hidden_parameter_count) && F(workgroup_size_constants))
FIELDS(variable_info, F(name) && F(size))
FIELDS(constant_info, F(id) && F(name) && F(size) && F(default_bits))

FIELDS(variable, F(access) && F(name) && F(type) && F(size))
FIELDS(formula_desc, F(flags) && F(name) && F(preamble) && F(variables) && F(variable_count) &&
                         F(item_size) && F(item_type) && F(body) && F(combine) && F(identity) &&
                         F(precedes) && F(store))
FIELDS(indexing,
       F(flags) && F(indexed) && F(indices) && F(index_count) && F(index_type) && F(fault))
FIELDS(random, F(distribution) && F(state) && F(lowest) && F(range))

#undef F
#undef FIELDS

}  // namespace keel::python
