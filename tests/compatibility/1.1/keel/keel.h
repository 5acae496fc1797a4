// The ABI of one release, as abi.py wrote it. Never edit it.
#pragma once
#include <stddef.h>
#include <stdint.h>
#define KEEL_VERSION_MAJOR 1
#define KEEL_VERSION_MINOR 1
#define KEEL_VERSION_PATCH 0
typedef int32_t keel_status_t;
enum {
  KEEL_OK = 0,
  KEEL_ERROR_INVALID_ARGUMENT = 1,
  KEEL_ERROR_OUT_OF_MEMORY = 2,
  KEEL_ERROR_UNSUPPORTED = 3,
  KEEL_ERROR_NOT_FOUND = 4,
  KEEL_ERROR_BAD_CODE_OBJECT = 5,
  KEEL_ERROR_WRONG_TARGET = 6,
  KEEL_ERROR_COMPILE_FAILED = 7,
  KEEL_ERROR_TIMEOUT = 8,
  KEEL_ERROR_QUEUE_FULL = 9,
  KEEL_ERROR_CANCELLED = 10,
  KEEL_ERROR_DEVICE_LOST = 11,
  KEEL_ERROR_FORKED = 12,
  KEEL_ERROR_UNAVAILABLE = 13,
  KEEL_ERROR_SHUT_DOWN = 14,
  KEEL_ERROR_IO = 15,
  KEEL_ERROR_ABORTED = 16,
  KEEL_ERROR_INTERNAL = 17,
  KEEL_ERROR_ASSERT_FAILED = 18,
};
#define KEEL_UNKNOWN UINT64_MAX
const char* keel_status_name(keel_status_t status);
const char* keel_error_message(void);
uint32_t keel_version(void);
keel_status_t keel_set_label(void* handle, const char* label);
typedef struct keel_device_t keel_device_t;
void keel_device_retain(keel_device_t* device);
void keel_device_release(keel_device_t* device);
const char* keel_device_id(keel_device_t* device);
typedef uint32_t keel_property_type_t;
enum {
  KEEL_PROPERTY_TEXT = 1,
  KEEL_PROPERTY_NUMBER = 2,
  KEEL_PROPERTY_BYTES = 3,
  KEEL_PROPERTY_CAPABILITY = 4,
};
typedef uint32_t keel_capability_t;
enum {
  KEEL_CAPABILITY_ABSENT = 0,
  KEEL_CAPABILITY_EMULATED = 1,
  KEEL_CAPABILITY_NATIVE = 2,
};
typedef struct keel_property_t {
  uint32_t struct_size;
  keel_property_type_t type;
  const char* key;
  const char* text;
  uint64_t number;
} keel_property_t;
uint32_t keel_device_property_count(keel_device_t* device);
keel_status_t keel_device_property_at(keel_device_t* device, uint32_t index,
                                      keel_property_t* property);
keel_status_t keel_device_property(keel_device_t* device, const char* key,
                                   keel_property_t* property);
keel_capability_t keel_device_capability(keel_device_t* device, const char* key);
keel_status_t keel_device_processes(keel_device_t* device, uint32_t* ids, uint64_t* bytes,
                                    uint32_t capacity, uint32_t* count);
keel_status_t keel_device_reaches(keel_device_t* device, keel_device_t* peer, uint32_t* reaches);
typedef struct keel_signal_t keel_signal_t;
typedef struct keel_waiter_t keel_waiter_t;
#define KEEL_FOREVER UINT64_MAX
keel_status_t keel_signal_create(uint64_t initial_value, keel_signal_t** out);
void keel_signal_retain(keel_signal_t* signal);
void keel_signal_release(keel_signal_t* signal);
keel_status_t keel_signal_read(keel_signal_t* signal, uint64_t* value);
keel_status_t keel_signal_raise(keel_signal_t* signal, uint64_t value);
keel_status_t keel_signal_fail(keel_signal_t* signal, keel_status_t status, const char* message);
keel_status_t keel_signal_wait(keel_signal_t* signal, uint64_t value, uint64_t timeout_ns);
keel_status_t keel_signal_wait_all(uint32_t count, keel_signal_t* const* signals,
                                   const uint64_t* values, uint64_t timeout_ns);
keel_status_t keel_signal_wait_any(uint32_t count, keel_signal_t* const* signals,
                                   const uint64_t* values, uint64_t timeout_ns, uint32_t* index);
keel_status_t keel_waiter_create(keel_waiter_t** out);
void keel_waiter_retain(keel_waiter_t* waiter);
void keel_waiter_release(keel_waiter_t* waiter);
int32_t keel_waiter_descriptor(keel_waiter_t* waiter);
keel_status_t keel_waiter_arm(keel_waiter_t* waiter, keel_signal_t* signal, uint64_t value,
                              uint64_t tag);
keel_status_t keel_waiter_cancel(keel_waiter_t* waiter, uint64_t tag);
keel_status_t keel_waiter_take(keel_waiter_t* waiter, uint64_t* tags, uint32_t capacity,
                               uint32_t* count);
typedef struct keel_buffer_t keel_buffer_t;
typedef uint32_t keel_memory_kind_t;
enum {
  KEEL_MEMORY_DEVICE = 0,
  KEEL_MEMORY_PINNED = 1,
  KEEL_MEMORY_FINE_GRAINED = 2,
  KEEL_MEMORY_MANAGED = 3,
  KEEL_MEMORY_REGISTERED = 4,
};
typedef void (*keel_cleanup_t)(void* user_data);
enum {
  KEEL_BUFFER_UNPOOLED = 1 << 0,
  KEEL_BUFFER_EXPORTABLE = 1 << 1,
  KEEL_BUFFER_GROWABLE = 1 << 2,
};
typedef struct keel_buffer_desc_t {
  uint32_t struct_size;
  uint32_t flags;
  uint64_t size;
  keel_memory_kind_t kind;
  uint32_t reserved;
} keel_buffer_desc_t;
keel_status_t keel_buffer_allocate(keel_device_t* device, const keel_buffer_desc_t* desc,
                                   keel_buffer_t** out);
void keel_buffer_retain(keel_buffer_t* buffer);
void keel_buffer_release(keel_buffer_t* buffer);
keel_status_t keel_buffer_register(keel_device_t* device, void* memory, uint64_t size,
                                   keel_cleanup_t released, void* user_data, keel_buffer_t** out);
keel_status_t keel_buffer_view(keel_buffer_t* buffer, uint64_t offset, uint64_t size,
                               keel_buffer_t** out);
keel_status_t keel_buffer_commit(keel_buffer_t* buffer, uint64_t offset, uint64_t size);
keel_status_t keel_buffer_decommit(keel_buffer_t* buffer, uint64_t offset, uint64_t size);
keel_status_t keel_buffer_retain_until(keel_buffer_t* buffer, keel_signal_t* signal,
                                       uint64_t value);
typedef struct keel_buffer_info_t {
  uint32_t struct_size;
  keel_memory_kind_t kind;
  uint64_t size;
  keel_device_t* device;
  void* host_pointer;
  uint64_t device_address;
} keel_buffer_info_t;
keel_status_t keel_buffer_info(keel_buffer_t* buffer, keel_buffer_info_t* info);
typedef struct keel_pool_statistics_t {
  uint32_t struct_size;
  uint32_t reserved;
  uint64_t used_bytes;
  uint64_t held_bytes;
  uint64_t peak_held_bytes;
  uint64_t limit_bytes;
  uint64_t allocations;
  uint64_t vendor_allocations;
  uint64_t pending_bytes;
} keel_pool_statistics_t;
keel_status_t keel_pool_statistics(keel_device_t* device, keel_memory_kind_t kind,
                                   keel_pool_statistics_t* statistics);
keel_status_t keel_pool_set_limit(keel_device_t* device, keel_memory_kind_t kind, uint64_t bytes);
keel_status_t keel_pool_trim(keel_device_t* device, keel_memory_kind_t kind, uint64_t keep_bytes);
typedef uint32_t keel_parameter_kind_t;
enum {
  KEEL_PARAMETER_UNKNOWN = 0,
  KEEL_PARAMETER_VALUE = 1,
  KEEL_PARAMETER_BUFFER = 2,
  KEEL_PARAMETER_LOCAL = 3,
  KEEL_PARAMETER_OPAQUE = 4,
  KEEL_PARAMETER_HIDDEN = 5,
};
typedef uint32_t keel_value_type_t;
enum {
  KEEL_VALUE_UNKNOWN = 0,
  KEEL_VALUE_SIGNED = 1,
  KEEL_VALUE_UNSIGNED = 2,
  KEEL_VALUE_INTEGER = 3,
  KEEL_VALUE_FLOAT = 4,
  KEEL_VALUE_COMPOSITE = 5,
};
typedef uint32_t keel_scalar_type_t;
enum {
  KEEL_SCALAR_UNKNOWN = 0,
  KEEL_SCALAR_BOOL = 1,
  KEEL_SCALAR_INT8 = 2,
  KEEL_SCALAR_UINT8 = 3,
  KEEL_SCALAR_INT16 = 4,
  KEEL_SCALAR_UINT16 = 5,
  KEEL_SCALAR_INT32 = 6,
  KEEL_SCALAR_UINT32 = 7,
  KEEL_SCALAR_INT64 = 8,
  KEEL_SCALAR_UINT64 = 9,
  KEEL_SCALAR_FLOAT16 = 10,
  KEEL_SCALAR_FLOAT32 = 11,
  KEEL_SCALAR_FLOAT64 = 12,
  KEEL_SCALAR_BFLOAT16 = 13,
};
typedef struct keel_parameter_info_t {
  uint32_t struct_size;
  keel_parameter_kind_t kind;
  const char* name;
  uint64_t size;
  uint64_t offset;
  uint64_t set;
  uint64_t binding;
  const char* detail;
  keel_value_type_t type;
  keel_scalar_type_t pointee;
} keel_parameter_info_t;
typedef struct keel_kernel_info_t {
  uint32_t struct_size;
  uint32_t parameter_count;
  const char* name;
  uint32_t workgroup_size[3];
  uint32_t reserved;
  uint64_t max_workgroup_size;
  uint64_t subgroup_size;
  uint64_t packed_size;
  uint64_t local_bytes;
  uint64_t scratch_bytes;
  uint64_t registers;
  uint64_t scalar_registers;
} keel_kernel_info_t;
typedef struct keel_code_object_t keel_code_object_t;
typedef struct keel_code_t keel_code_t;
typedef struct keel_code_object_desc_t {
  uint32_t struct_size;
  uint32_t flags;
  const char* path;
  const void* bytes;
  uint64_t size;
} keel_code_object_desc_t;
keel_status_t keel_code_object_open(const keel_code_object_desc_t* desc, keel_code_object_t** out);
void keel_code_object_retain(keel_code_object_t* object);
void keel_code_object_release(keel_code_object_t* object);
const char* keel_code_object_format(keel_code_object_t* object);
typedef struct keel_image_info_t {
  uint32_t struct_size;
  uint32_t group;
  const char* format;
  const char* target;
  uint32_t version_major;
  uint32_t version_minor;
  uint64_t size;
  const char* compression;
  const char* section;
} keel_image_info_t;
uint32_t keel_code_object_image_count(keel_code_object_t* object);
keel_status_t keel_code_object_image(keel_code_object_t* object, uint32_t image,
                                     keel_image_info_t* info);
keel_status_t keel_code_object_choose(keel_code_object_t* object, keel_device_t* device,
                                      uint32_t* image);
keel_status_t keel_code_object_choose_for_target(keel_code_object_t* object, const char* target,
                                                 uint32_t newest_major, uint32_t newest_minor,
                                                 uint32_t* image);
keel_status_t keel_code_object_read(keel_code_object_t* object, uint32_t image, keel_code_t** out);
void keel_code_retain(keel_code_t* code);
void keel_code_release(keel_code_t* code);
enum {
  KEEL_CODE_NEEDS_LINKING = 1 << 0,
};
typedef struct keel_code_info_t {
  uint32_t struct_size;
  uint32_t flags;
  const void* bytes;
  uint64_t size;
  uint32_t kernel_count;
  uint32_t variable_count;
  uint32_t constant_count;
  uint32_t reserved;
} keel_code_info_t;
keel_status_t keel_code_info(keel_code_t* code, keel_code_info_t* info);
enum {
  KEEL_KERNEL_DYNAMIC_STACK = 1 << 0,
  KEEL_KERNEL_PARAMETERS_UNKNOWN = 1 << 1,
};
typedef struct keel_kernel_details_t {
  uint32_t struct_size;
  uint32_t flags;
  uint32_t hidden_parameter_count;
  uint32_t reserved;
  uint64_t workgroup_size_constants[3];
} keel_kernel_details_t;
keel_status_t keel_code_kernel(keel_code_t* code, uint32_t kernel, keel_kernel_info_t* info,
                               keel_kernel_details_t* details);
keel_status_t keel_code_parameter(keel_code_t* code, uint32_t kernel, uint32_t parameter,
                                  keel_parameter_info_t* info);
typedef struct keel_variable_info_t {
  uint32_t struct_size;
  uint32_t reserved;
  const char* name;
  uint64_t size;
} keel_variable_info_t;
keel_status_t keel_code_variable(keel_code_t* code, uint32_t variable, keel_variable_info_t* info);
typedef struct keel_constant_info_t {
  uint32_t struct_size;
  uint32_t id;
  const char* name;
  uint64_t size;
  uint64_t default_bits;
} keel_constant_info_t;
keel_status_t keel_code_constant(keel_code_t* code, uint32_t constant, keel_constant_info_t* info);
typedef struct keel_bundle_t keel_bundle_t;
typedef struct keel_compile_desc_t {
  uint32_t struct_size;
  uint32_t flags;
  const char* path;
  const void* bytes;
  uint64_t size;
  const char* options;
  const char* const* targets;
  uint32_t target_count;
  uint32_t reserved;
} keel_compile_desc_t;
keel_status_t keel_compile(const keel_compile_desc_t* desc, keel_bundle_t** out);
void keel_bundle_retain(keel_bundle_t* bundle);
void keel_bundle_release(keel_bundle_t* bundle);
typedef struct keel_bundle_info_t {
  uint32_t struct_size;
  uint32_t reserved;
  const void* bytes;
  uint64_t size;
  const char* log;
} keel_bundle_info_t;
keel_status_t keel_bundle_info(keel_bundle_t* bundle, keel_bundle_info_t* info);
typedef struct keel_module_t keel_module_t;
typedef struct keel_kernel_t keel_kernel_t;
typedef struct keel_module_desc_t {
  uint32_t struct_size;
  uint32_t flags;
  const char* path;
  const void* bytes;
  uint64_t size;
  const char* options;
} keel_module_desc_t;
keel_status_t keel_module_load(keel_device_t* device, const keel_module_desc_t* desc,
                               keel_module_t** out);
void keel_module_retain(keel_module_t* module);
void keel_module_release(keel_module_t* module);
uint32_t keel_module_kernel_count(keel_module_t* module);
const char* keel_module_kernel_name(keel_module_t* module, uint32_t index);
keel_status_t keel_module_kernel(keel_module_t* module, const char* name, keel_kernel_t** out);
void keel_kernel_retain(keel_kernel_t* kernel);
void keel_kernel_release(keel_kernel_t* kernel);
keel_status_t keel_module_variable(keel_module_t* module, const char* name, keel_buffer_t** out);
keel_status_t keel_module_binary(keel_module_t* module, const void** bytes, uint64_t* size);
keel_status_t keel_kernel_info(keel_kernel_t* kernel, keel_kernel_info_t* info);
keel_status_t keel_kernel_parameter(keel_kernel_t* kernel, uint32_t index,
                                    keel_parameter_info_t* info);
keel_status_t keel_kernel_occupancy(keel_kernel_t* kernel, uint32_t workgroup_size,
                                    uint64_t local_bytes, uint32_t* workgroups);
keel_status_t keel_kernel_specialize(keel_kernel_t* kernel, uint32_t count, const uint32_t* ids,
                                     const uint64_t* values, keel_kernel_t** out);
keel_status_t keel_kernel_prepare(keel_kernel_t* kernel, const uint32_t workgroup_size[3]);
typedef uint32_t keel_argument_kind_t;
enum {
  KEEL_ARGUMENT_VALUE = 1,
  KEEL_ARGUMENT_BUFFER = 2,
  KEEL_ARGUMENT_LOCAL = 3,
};
enum {
  KEEL_ARGUMENT_NAMES_BINDING = 1 << 0,
  KEEL_ARGUMENT_TYPE_SHIFT = 8,
};
typedef struct keel_argument_t {
  keel_argument_kind_t kind;
  uint32_t flags;
  const void* value;
  keel_buffer_t* buffer;
  uint64_t offset;
  uint64_t size;
  uint32_t set;
  uint32_t binding;
} keel_argument_t;
typedef struct keel_launch_extension_t {
  uint32_t struct_size;
  uint32_t type;
  const struct keel_launch_extension_t* next;
} keel_launch_extension_t;
enum {
  KEEL_LAUNCH_EXTENSION_CLUSTER = 1,
  KEEL_LAUNCH_EXTENSION_INDIRECT = 2,
  KEEL_LAUNCH_EXTENSION_SERVICES = 3,
};
typedef struct keel_launch_cluster_t {
  keel_launch_extension_t header;
  uint32_t size[3];
  uint32_t reserved;
} keel_launch_cluster_t;
typedef struct keel_launch_indirect_t {
  keel_launch_extension_t header;
  keel_buffer_t* buffer;
  uint64_t offset;
} keel_launch_indirect_t;
typedef void (*keel_print_t)(void* user_data, const char* text, uint64_t size);
typedef keel_status_t (*keel_host_call_t)(void* user_data, uint32_t function,
                                          const uint64_t arguments[3], uint64_t* answer);
typedef struct keel_launch_services_t {
  keel_launch_extension_t header;
  keel_print_t print;
  keel_host_call_t call;
  keel_cleanup_t cleanup;
  void* user_data;
} keel_launch_services_t;
enum {
  KEEL_LAUNCH_COOPERATIVE = 1 << 0,
};
typedef struct keel_launch_t {
  uint32_t struct_size;
  uint32_t flags;
  keel_kernel_t* kernel;
  uint32_t dimensions;
  uint32_t grid[3];
  uint32_t workgroup_size[3];
  uint32_t local_bytes;
  const keel_argument_t* arguments;
  uint32_t argument_count;
  uint32_t argument_size;
  const void* packed;
  uint32_t packed_size;
  uint32_t indirect_count;
  keel_buffer_t* const* indirect_buffers;
  const keel_launch_extension_t* extensions;
} keel_launch_t;
typedef struct keel_copy_t {
  uint32_t struct_size;
  uint32_t flags;
  keel_buffer_t* source;
  const void* source_memory;
  uint64_t source_offset;
  keel_buffer_t* target;
  void* target_memory;
  uint64_t target_offset;
  uint64_t extent[3];
  uint32_t dimensions;
  uint32_t reserved;
  uint64_t source_pitch[2];
  uint64_t target_pitch[2];
} keel_copy_t;
typedef struct keel_fill_t {
  uint32_t struct_size;
  uint32_t pattern_size;
  const void* pattern;
  keel_buffer_t* buffer;
  uint64_t offset;
  uint64_t size;
} keel_fill_t;
typedef struct keel_queue_t keel_queue_t;
enum {
  KEEL_QUEUE_NONBLOCKING = 1 << 0,
  KEEL_QUEUE_UNBATCHED = 1 << 1,
};
typedef struct keel_queue_desc_t {
  uint32_t struct_size;
  uint32_t flags;
  int32_t priority;
  uint32_t max_pending;
} keel_queue_desc_t;
keel_status_t keel_queue_create(keel_device_t* device, const keel_queue_desc_t* desc,
                                keel_queue_t** out);
void keel_queue_retain(keel_queue_t* queue);
void keel_queue_release(keel_queue_t* queue);
keel_signal_t* keel_queue_timeline(keel_queue_t* queue);
keel_device_t* keel_queue_device(keel_queue_t* queue);
keel_status_t keel_queue_launch(keel_queue_t* queue, const keel_launch_t* launch, uint64_t* point);
keel_status_t keel_queue_copy(keel_queue_t* queue, const keel_copy_t* copy, uint64_t* point);
keel_status_t keel_queue_fill(keel_queue_t* queue, const keel_fill_t* fill, uint64_t* point);
keel_status_t keel_queue_copy_from_file(keel_queue_t* queue, int32_t descriptor, uint64_t position,
                                        keel_buffer_t* buffer, uint64_t offset, uint64_t size,
                                        uint64_t* point);
keel_status_t keel_queue_copy_to_file(keel_queue_t* queue, int32_t descriptor, uint64_t position,
                                      keel_buffer_t* buffer, uint64_t offset, uint64_t size,
                                      uint64_t* point);
keel_status_t keel_queue_wait(keel_queue_t* queue, keel_signal_t* signal, uint64_t value,
                              uint64_t* point);
keel_status_t keel_queue_signal(keel_queue_t* queue, keel_signal_t* signal, uint64_t value,
                                uint64_t* point);
typedef keel_status_t (*keel_host_function_t)(void* user_data);
keel_status_t keel_queue_call(keel_queue_t* queue, keel_host_function_t function,
                              keel_cleanup_t cleanup, void* user_data, uint64_t* point);
keel_status_t keel_queue_timestamp(keel_queue_t* queue, uint64_t* nanoseconds, uint64_t* point);
keel_status_t keel_queue_allocate(keel_queue_t* queue, const keel_buffer_desc_t* desc,
                                  keel_buffer_t** out, uint64_t* point);
keel_status_t keel_queue_write(keel_queue_t* queue, keel_buffer_t* buffer, uint64_t offset,
                               const void* memory, uint64_t size);
keel_status_t keel_queue_read(keel_queue_t* queue, keel_buffer_t* buffer, uint64_t offset,
                              void* memory, uint64_t size);
keel_status_t keel_queue_finish(keel_queue_t* queue, uint64_t timeout_ns);
keel_status_t keel_queue_wait_for_room(keel_queue_t* queue, uint64_t timeout_ns);
keel_status_t keel_queue_cancel(keel_queue_t* queue);
typedef struct keel_queue_statistics_t {
  uint32_t struct_size;
  uint32_t reserved;
  uint64_t last_point;
  uint64_t pending;
  uint64_t commands;
  uint64_t batches;
} keel_queue_statistics_t;
keel_status_t keel_queue_statistics(keel_queue_t* queue, keel_queue_statistics_t* statistics);
typedef struct keel_graph_t keel_graph_t;
typedef struct keel_graph_node_t {
  uint32_t struct_size;
  uint32_t dependency_count;
  const uint32_t* dependencies;
  const keel_launch_t* launch;
  const keel_copy_t* copy;
  const keel_fill_t* fill;
} keel_graph_node_t;
keel_status_t keel_graph_create(keel_device_t* device, keel_graph_t** out);
void keel_graph_retain(keel_graph_t* graph);
void keel_graph_release(keel_graph_t* graph);
keel_status_t keel_graph_add(keel_graph_t* graph, const keel_graph_node_t* node, uint32_t* index);
keel_status_t keel_graph_update(keel_graph_t* graph, uint32_t index, const keel_graph_node_t* node);
keel_status_t keel_queue_replay(keel_queue_t* queue, keel_graph_t* graph, uint64_t* point);
keel_status_t keel_queue_begin_capture(keel_queue_t* queue);
keel_status_t keel_queue_end_capture(keel_queue_t* queue, keel_graph_t** out);
typedef struct keel_capture_info_t {
  uint32_t struct_size;
  uint32_t is_capturing;
  uint32_t node_count;
  uint32_t reserved;
} keel_capture_info_t;
keel_status_t keel_queue_capture_info(keel_queue_t* queue, keel_capture_info_t* info);
typedef struct keel_instance_t keel_instance_t;
typedef struct keel_instance_desc_t {
  uint32_t struct_size;
  uint32_t flags;
  const char* drivers;
} keel_instance_desc_t;
keel_status_t keel_instance_create(const keel_instance_desc_t* desc, keel_instance_t** out);
void keel_instance_retain(keel_instance_t* instance);
void keel_instance_release(keel_instance_t* instance);
keel_status_t keel_instance_shutdown(keel_instance_t* instance, uint64_t timeout_ns);
keel_status_t keel_prepare_exit(keel_signal_t** out);
typedef struct keel_driver_info_t {
  uint32_t struct_size;
  keel_status_t status;
  const char* name;
  const char* reason;
} keel_driver_info_t;
uint32_t keel_instance_driver_count(keel_instance_t* instance);
keel_status_t keel_instance_driver(keel_instance_t* instance, uint32_t index,
                                   keel_driver_info_t* info);
uint32_t keel_instance_device_count(keel_instance_t* instance);
keel_status_t keel_instance_device(keel_instance_t* instance, uint32_t index, keel_device_t** out);
keel_status_t keel_instance_find_device(keel_instance_t* instance, const char* id,
                                        keel_device_t** out);
typedef struct keel_native_t {
  uint32_t struct_size;
  uint32_t reserved;
  uint64_t handles[4];
  uint64_t offset;
} keel_native_t;
keel_status_t keel_device_native(keel_device_t* device, keel_native_t* native);
keel_status_t keel_buffer_native(keel_buffer_t* buffer, keel_native_t* native);
keel_status_t keel_queue_begin_native(keel_queue_t* queue, uint64_t timeout_ns,
                                      keel_native_t* stream);
keel_status_t keel_queue_end_native(keel_queue_t* queue, uint64_t* point);
keel_status_t keel_instance_import(const char* driver, const keel_native_t* device,
                                   keel_instance_t** out);
keel_status_t keel_buffer_import(keel_device_t* device, const keel_native_t* memory, uint64_t size,
                                 keel_cleanup_t released, void* user_data, keel_buffer_t** out);
keel_status_t keel_queue_import(keel_device_t* device, const keel_native_t* stream,
                                keel_queue_t** out);
keel_status_t keel_queue_wait_native(keel_queue_t* queue, uint64_t event, uint64_t value,
                                     uint64_t* point);
keel_status_t keel_queue_signal_native(keel_queue_t* queue, uint64_t event, uint64_t value,
                                       uint64_t* point);
typedef struct keel_shared_memory_t {
  uint32_t struct_size;
  int32_t descriptor;
  uint64_t block_size;
  uint64_t offset;
  uint64_t size;
  char physical_id[48];
} keel_shared_memory_t;
keel_status_t keel_buffer_export(keel_buffer_t* buffer, keel_shared_memory_t* shared);
keel_status_t keel_buffer_open_shared(keel_device_t* device, const keel_shared_memory_t* shared,
                                      keel_buffer_t** out);
#define KEEL_WORD_USED 0
#define KEEL_WORD_FAILURES 1
#define KEEL_WORD_TICKETS 2
#define KEEL_WORD_UNANSWERED 3
#define KEEL_WORD_MAILBOX 4
#define KEEL_WORD_PATIENCE 6
#define KEEL_WORD_DIMENSIONS 7
#define KEEL_WORD_FAILURE 8
#define KEEL_WORD_GUARD 252
#define KEEL_WORD_TURNS 256
#define KEEL_SLOTS 4096
#define KEEL_WORD_RECORDS (KEEL_WORD_TURNS + KEEL_SLOTS)
#define KEEL_RECORD_WORDS 262144
#define KEEL_WORD_GUARD_COPY 327680
#define KEEL_FAILURE_STRING_WORDS 120
#define KEEL_LINKED_FORMAT 0x80000000
#define KEEL_LINKED_STRING 0x80000001
#define KEEL_LINKED_INTEGERS 0x80000002
#define KEEL_LINKED_FLOATS 0x80000003
#define KEEL_LINKED_DOUBLES 0x80000004
#define KEEL_MAX_RANK 64
#define KEEL_MAX_VARIABLES 48
typedef struct keel_primitives_t keel_primitives_t;
typedef struct keel_formula_t keel_formula_t;
const char* keel_primitives_error_message(void);
keel_status_t keel_primitives_create(keel_device_t* device, keel_primitives_t** out);
void keel_primitives_retain(keel_primitives_t* primitives);
void keel_primitives_release(keel_primitives_t* primitives);
typedef struct keel_array_t {
  uint32_t struct_size;
  uint32_t rank;
  keel_buffer_t* buffer;
  const void* value;
  uint64_t element_size;
  uint64_t offset;
  const uint64_t* shape;
  const int64_t* strides;
} keel_array_t;
typedef uint32_t keel_access_t;
enum {
  KEEL_ACCESS_READ = 0,
  KEEL_ACCESS_WRITE = 1,
  KEEL_ACCESS_UPDATE = 2,
  KEEL_ACCESS_VALUE = 3,
  KEEL_ACCESS_POINTER = 4,
  KEEL_ACCESS_TABLE = 5,
};
typedef struct keel_variable_t {
  uint32_t struct_size;
  keel_access_t access;
  const char* name;
  const char* type;
  uint32_t size;
  uint32_t alignment;
} keel_variable_t;
enum {
  KEEL_FORMULA_INDEXED = 1 << 0,
  KEEL_FORMULA_EXACT_DIVISION = 1 << 1,
  KEEL_FORMULA_NUMERIC_ORDER = 1 << 2,
};
typedef struct keel_formula_desc_t {
  uint32_t struct_size;
  uint32_t flags;
  const char* name;
  const char* preamble;
  const keel_variable_t* variables;
  uint32_t variable_count;
  uint32_t item_size;
  const char* item_type;
  const char* body;
  const char* combine;
  const char* identity;
  const char* precedes;
  const char* store;
} keel_formula_desc_t;
keel_status_t keel_formula_create(keel_primitives_t* primitives, const keel_formula_desc_t* desc,
                                  keel_formula_t** out);
void keel_formula_retain(keel_formula_t* formula);
void keel_formula_release(keel_formula_t* formula);
keel_status_t keel_array_map(keel_queue_t* queue, keel_formula_t* formula,
                             const keel_array_t* operands, uint32_t count);
keel_status_t keel_array_reduce(keel_queue_t* queue, keel_formula_t* formula,
                                const keel_array_t* operands, uint32_t count, uint64_t axes);
keel_status_t keel_array_scan(keel_queue_t* queue, keel_formula_t* formula,
                              const keel_array_t* operands, uint32_t count, uint32_t axis);
keel_status_t keel_array_sort(keel_queue_t* queue, keel_formula_t* formula,
                              const keel_array_t* operands, uint32_t count, uint32_t axis);
keel_status_t keel_array_copy(keel_queue_t* queue, keel_primitives_t* primitives,
                              const keel_array_t* source, const keel_array_t* target);
enum {
  KEEL_INDEXING_FROM_END = 1 << 0,
  KEEL_INDEXING_FROM_ONE = 1 << 1,
};
typedef struct keel_indexing_t {
  uint32_t struct_size;
  uint32_t flags;
  const keel_array_t* indexed;
  const keel_array_t* indices;
  uint32_t index_count;
  keel_scalar_type_t index_type;
  const keel_array_t* fault;
} keel_indexing_t;
keel_status_t keel_array_gather(keel_queue_t* queue, keel_primitives_t* primitives,
                                const keel_indexing_t* selection, const keel_array_t* target);
keel_status_t keel_array_scatter(keel_queue_t* queue, keel_primitives_t* primitives,
                                 const keel_indexing_t* selection, const keel_array_t* source);
keel_status_t keel_array_compact(keel_queue_t* queue, keel_primitives_t* primitives,
                                 const keel_array_t* mask, const keel_array_t* positions,
                                 const keel_array_t* found);
typedef uint32_t keel_distribution_t;
enum {
  KEEL_DISTRIBUTION_INTEGERS = 0,
  KEEL_DISTRIBUTION_UNIFORM = 1,
  KEEL_DISTRIBUTION_NORMAL = 2,
};
typedef struct keel_random_t {
  uint32_t struct_size;
  keel_distribution_t distribution;
  const keel_array_t* state;
  uint64_t lowest;
  uint64_t range;
} keel_random_t;
keel_status_t keel_array_random(keel_queue_t* queue, keel_primitives_t* primitives,
                                const keel_random_t* desc, const keel_array_t* target);
enum {
  KEEL_MATMUL_COMPLEX = 1 << 0,
};
typedef struct keel_matmul_t {
  uint32_t struct_size;
  uint32_t flags;
  const keel_array_t* left;
  const keel_array_t* right;
  const keel_array_t* product;
  keel_scalar_type_t type;
  uint32_t reserved;
} keel_matmul_t;
keel_status_t keel_array_matmul(keel_queue_t* queue, keel_primitives_t* primitives,
                                const keel_matmul_t* desc);
