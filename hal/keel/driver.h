// The contract between the runtime and a driver. It has its own version, and is outside the
// compatibility promise. The table and its structs only ever grow at the end.
//
// A driver translates this table into one vendor API, and no more. The runtime has already checked
// every argument against the device's info, and does the pooling, staging, batching and waiting.
//
//  - Calls come from any thread, and must leave that thread's vendor state as they found it. Calls
//    on one queue never overlap, except that `queue_drain` and `queue_assist` may overlap the
//    others, and that a wait command refers to another queue. All other calls may overlap.
//  - A failing call returns a status and leaves its cause in `error_message`. A lost device is
//    lost for good, with all its queues.
//  - An object outlives all work that uses it. Destroy calls come on a thread that may block.
//    Devices are never closed, and no call comes after fork() or once the process is exiting.
#ifndef KEEL_DRIVER_H_
#define KEEL_DRIVER_H_

#include "keel/buffer.h"
#include "keel/device.h"
#include "keel/native.h"
#include "keel/signature.h"

// The runtime takes only its own version. It changes when the table grows, or a struct that a
// driver gives in an array, such as keel_parameter_info_t.
#define KEEL_DRIVER_VERSION 2

typedef struct keel_driver_device_t keel_driver_device_t;
typedef struct keel_driver_memory_t keel_driver_memory_t;
typedef struct keel_driver_module_t keel_driver_module_t;
typedef struct keel_driver_kernel_t keel_driver_kernel_t;
typedef struct keel_driver_queue_t keel_driver_queue_t;
typedef struct keel_driver_graph_t keel_driver_graph_t;

// Devices

enum {
  KEEL_DRIVER_DISCRETE = 0,
  KEEL_DRIVER_INTEGRATED = 1,
  KEEL_DRIVER_CPU = 2,
};

// Device and pinned memory, launches, copies and fills are not optional.
enum {
  KEEL_DRIVER_FINE_GRAINED_MEMORY = 1 << 0,
  KEEL_DRIVER_MANAGED_MEMORY = 1 << 1,
  KEEL_DRIVER_REGISTERED_MEMORY = 1 << 2,  // Without it, the runtime stages such memory.
  KEEL_DRIVER_PINNED_IN_KERNELS = 1 << 3,
  KEEL_DRIVER_DEVICE_ADDRESSES = 1 << 4,
  KEEL_DRIVER_SUBALLOCATION = 1 << 5,  // Queues may use different parts of one memory at once.
  KEEL_DRIVER_DYNAMIC_LOCAL_MEMORY = 1 << 6,
  KEEL_DRIVER_LOCAL_ARGUMENTS = 1 << 7,
  KEEL_DRIVER_GLOBAL_VARIABLES = 1 << 8,
  KEEL_DRIVER_MODULE_BINARIES = 1 << 9,
  KEEL_DRIVER_OCCUPANCY = 1 << 10,
  KEEL_DRIVER_CLUSTERS = 1 << 11,
  KEEL_DRIVER_TIMESTAMPS = 1 << 12,
  KEEL_DRIVER_QUEUE_PRIORITY = 1 << 13,
  KEEL_DRIVER_QUEUE_WAITS = 1 << 14,  // Without it, the runtime waits on the host.
  KEEL_DRIVER_GRAPHS = 1 << 15,       // Without it, the runtime submits the nodes.
  KEEL_DRIVER_NATIVE_STREAMS = 1 << 16,
  KEEL_DRIVER_FAULT_CONTAINMENT = 1 << 17,  // A kernel's fault leaves the process alive.
  KEEL_DRIVER_FREE_MEMORY = 1 << 18,
  KEEL_DRIVER_FLOAT64 = 1 << 19,
  // `queue_drain` sees the end of short work sooner than polling, since the driver only marks the
  // batches so far when it is polled.
  KEEL_DRIVER_QUICK_DRAIN = 1 << 20,
  KEEL_DRIVER_COOPERATIVE_LAUNCH = 1 << 21,
  KEEL_DRIVER_IMPORTED_MEMORY = 1 << 22,
  KEEL_DRIVER_IMPORTED_QUEUES = 1 << 23,
  KEEL_DRIVER_NATIVE_WAITS = 1 << 24,
  KEEL_DRIVER_NATIVE_SIGNALS = 1 << 25,
  KEEL_DRIVER_SHARED_MEMORY = 1 << 26,
  // Freeing any kind of memory but device memory holds up all launches in the process, until the
  // running kernels have ended. The runtime then keeps such memory cached while it is idle.
  KEEL_DRIVER_COSTLY_HOST_FREES = 1 << 27,
  KEEL_DRIVER_BINDINGS = 1 << 28,  // Kernels may take buffers through descriptor bindings.
  // `newest_code_version` is always known, so zeros mean that the device takes only source code.
  KEEL_DRIVER_KNOWN_CODE_VERSION = 1 << 29,
  // Some commands can have a guard: see `device_can_guard`. Needs KEEL_DRIVER_DEVICE_ADDRESSES.
  KEEL_DRIVER_GUARDS = 1 << 30,
};

// More features, which a C enumeration cannot hold. They tell what kernels can use. Where one is
// absent, Keel's compiler may still emulate it.
#define KEEL_DRIVER_FLOAT16 (UINT64_C(1) << 32)
#define KEEL_DRIVER_SUBGROUPS (UINT64_C(1) << 33)
#define KEEL_DRIVER_EMULATED_SUBGROUPS (UINT64_C(1) << 34)
#define KEEL_DRIVER_INT64_ATOMICS (UINT64_C(1) << 35)
#define KEEL_DRIVER_ORDERED_ATOMICS (UINT64_C(1) << 36)
#define KEEL_DRIVER_FLOAT_ATOMICS (UINT64_C(1) << 37)
#define KEEL_DRIVER_PRINTF (UINT64_C(1) << 38)
#define KEEL_DRIVER_LARGE_ARGUMENTS (UINT64_C(1) << 39)  // At least 1,024 bytes of them.
#define KEEL_DRIVER_COOPERATIVE_MATRICES (UINT64_C(1) << 40)
#define KEEL_DRIVER_INTEGER_DOT_PRODUCTS (UINT64_C(1) << 41)

// And one that is not about kernels: `memory_reserve` and the two calls after it.
#define KEEL_DRIVER_GROWABLE_MEMORY (UINT64_C(1) << 42)

typedef struct keel_driver_device_info_t {
  const char* name;
  const char* vendor;
  const char* driver_version;
  // The same through every API: "pci:0000:3b:00.0" if there is a bus address, else "uuid:" and 32
  // hexadecimal digits, else "cpu" for the host's processors, else "".
  const char* physical_id;
  // What code must be built for ("sm_90", "gfx90a:sramecc+:xnack-", "vulkan", "opencl"), and the
  // newest PTX, AMD code object or SPIR-V version that loads, or zeros if that is not known.
  const char* target;
  uint32_t newest_code_version[2];
  uint32_t type;
  uint32_t compute_units;  // 0 if not known, as for `subgroup_size`.
  uint64_t features;
  uint64_t total_memory;
  uint64_t max_allocation;
  uint64_t max_local_bytes;
  uint32_t subgroup_size;
  uint32_t max_workgroup_size;
  uint32_t max_workgroup_extent[3];
  uint32_t max_grid[3];     // In workgroups.
  uint64_t max_work_items;  // In each dimension of a launch.
  // For buffer arguments that are not passed as addresses: [0] storage, [1] uniform bindings.
  uint64_t binding_alignment[2];
  uint64_t max_binding_bytes[2];
  // The most commands that are worth sending at once. 1: gathering them gains nothing.
  uint32_t batch_size;
  // The most commands that one queue can have in flight before `queue_submit` might block.
  uint32_t window;
  // The driver's own properties. Each key starts with the driver's name and a dot.
  const keel_property_t* properties;
  uint32_t property_count;
  // For an imported buffer that has no address, where other arguments have: where it may start.
  uint32_t import_alignment;
  uint64_t growable_page_size;  // With KEEL_DRIVER_GROWABLE_MEMORY.
} keel_driver_device_info_t;

// Memory and code

typedef struct keel_driver_memory_info_t {
  uint64_t size;
  // Where the bytes that were asked for start in the memory. The two addresses are of offset 0.
  uint64_t offset;
  uint64_t device_address;  // Or 0.
  void* host_pointer;       // NULL for device memory.
  uint64_t native[2];
} keel_driver_memory_info_t;

typedef struct keel_driver_constant_t {
  uint32_t id;
  uint32_t size;
  uint64_t bits;
} keel_driver_constant_t;

typedef struct keel_driver_kernel_info_t {
  // Numbers that are KEEL_UNKNOWN are taken from the code object. The parameters and the workgroup
  // size are only read for code that the driver takes as it is.
  keel_kernel_info_t kernel;
  const keel_parameter_info_t* parameters;
} keel_driver_kernel_info_t;

// Commands

typedef struct keel_driver_argument_t {
  keel_argument_kind_t kind;
  uint32_t packed_offset;        // Where a value's bytes are in the launch's `packed`.
  keel_driver_memory_t* memory;  // NULL for an empty buffer.
  uint64_t offset;
  uint64_t size;
} keel_driver_argument_t;

typedef struct keel_driver_launch_t {
  keel_driver_kernel_t* kernel;
  uint32_t dimensions;
  uint32_t grid[3];  // No entry of these two is zero.
  uint32_t workgroup_size[3];
  uint32_t cluster_size[3];  // Zeros without clusters.
  uint32_t local_bytes;      // Dynamic, and without the local arguments.
  // Values and buffer addresses, each at its parameter's offset where that is known. The slots of
  // local arguments, and hidden arguments, are the driver's to fill in its own copy.
  uint32_t packed_size;
  const void* packed;
  const keel_driver_argument_t* arguments;  // One for each parameter.
  uint32_t argument_count;
  uint32_t indirect_count;
  keel_driver_memory_t* const* indirect;
  uint32_t flags;  // As in keel_launch_t.
  // If not NULL, the device reads the grid from three uint32_t there, when the launch's turn comes.
  // Such a launch always has a guard. If the grid is past `max_grid` or `max_work_items`, it does
  // not run, and sets the guard's word to `own`.
  keel_driver_memory_t* grid_memory;
  uint64_t grid_offset;
} keel_driver_launch_t;

typedef struct keel_driver_region_t {
  keel_driver_memory_t* memory;
  uint64_t offset;
  uint64_t pitch[2];  // Between rows and between slices. Neither need be a multiple of anything.
} keel_driver_region_t;

// Between any two kinds of memory, of this device or of one that it reaches. Never empty.
typedef struct keel_driver_copy_t {
  keel_driver_region_t source;
  keel_driver_region_t target;
  uint64_t extent[3];
} keel_driver_copy_t;

// Never empty. Offset and size are multiples of the pattern's size, which is as short as it can be.
typedef struct keel_driver_fill_t {
  keel_driver_memory_t* memory;
  uint64_t offset;
  uint64_t size;
  uint32_t pattern_size;  // 1, 2, 4, 8 or 16.
  uint8_t pattern[16];    // Repeated to all 16 bytes.
} keel_driver_fill_t;

// Waits for the first batch of `queue` whose value is `value` or more. That batch was submitted
// earlier, on the same device, and may have finished.
typedef struct keel_driver_wait_t {
  keel_driver_queue_t* queue;
  uint64_t value;
} keel_driver_wait_t;

// As in keel_queue_wait_native.
typedef struct keel_driver_event_t {
  uint64_t handle;
  uint64_t value;
} keel_driver_event_t;

typedef struct keel_driver_node_t {
  const struct keel_driver_command_t* command;  // A launch, a copy, a fill or nothing.
  uint64_t revision;                            // Changes when the command does.
  const uint32_t* dependencies;                 // Earlier nodes.
  uint32_t dependency_count;
  // It depends on none of the nodes back to, and including, the last one that is not independent.
  uint32_t independent;
} keel_driver_node_t;

// Runs the nodes as they are here, which may differ from earlier replays in their commands alone.
typedef struct keel_driver_replay_t {
  keel_driver_graph_t* graph;
  const keel_driver_node_t* nodes;
  uint32_t node_count;
  uint64_t revision;  // Changes when a node does.
} keel_driver_replay_t;

// Lets a command call off the later ones with no help from the host. A command with a guard does
// nothing if the guard's word, a uint32_t in device memory, is neither 0 nor `own` at its turn.
// Only the command itself can set the word to `own`. The next three words are for the driver to
// use.
typedef struct keel_driver_guard_t {
  keel_driver_memory_t* memory;  // NULL for no guard.
  uint64_t offset;               // A multiple of 16.
  uint32_t own;
} keel_driver_guard_t;

enum {
  KEEL_DRIVER_NOTHING = 0,
  KEEL_DRIVER_LAUNCH = 1,
  KEEL_DRIVER_COPY = 2,
  KEEL_DRIVER_FILL = 3,
  KEEL_DRIVER_TIMESTAMP = 4,
  KEEL_DRIVER_WAIT = 5,
  KEEL_DRIVER_REPLAY = 6,
  KEEL_DRIVER_END_NATIVE = 7,   // Always first in the batch after `queue_begin_native`.
  KEEL_DRIVER_WAIT_NATIVE = 8,  // These two are alone in their batch.
  KEEL_DRIVER_SIGNAL_NATIVE = 9,
};

typedef struct keel_driver_command_t {
  uint32_t type;
  // If set, the command may overlap the ones before it in its batch, back to and including the last
  // one that is not independent. A driver is free to ignore this.
  uint32_t independent;
  __extension__ union {
    keel_driver_launch_t launch;
    keel_driver_copy_t copy;
    keel_driver_fill_t fill;
    uint64_t* timestamp;  // Gets nanoseconds before `queue_poll` reports the batch.
    keel_driver_wait_t wait;
    keel_driver_replay_t replay;
    keel_driver_event_t native;
  };
  keel_driver_guard_t guard;  // Only if `device_can_guard` allows it, and never in a graph.
} keel_driver_command_t;

// The table

typedef struct keel_driver_t {
  uint32_t struct_size;
  uint32_t version;
  const char* name;
  const char* (*error_message)(void);  // Of the calling thread's last failed call.

  // Called once. Opens the vendor's library and finds the devices, but makes no context. `note`
  // says why a device was left out, or is "". What it and `device_info` give lives for ever.
  keel_status_t (*start)(keel_driver_device_t* const** devices, uint32_t* count, const char** note);
  const keel_driver_device_info_t* (*device_info)(keel_driver_device_t* device);
  // Succeeds once before any of the calls below. Gives the handles for keel_device_native.
  keel_status_t (*device_open)(keel_driver_device_t* device, uint64_t native[4]);
  keel_status_t (*device_free_memory)(keel_driver_device_t* device, uint64_t* bytes);
  // Whether copies on `device` can use the memory of `peer`, an open device of this driver.
  keel_status_t (*device_reaches)(keel_driver_device_t* device, keel_driver_device_t* peer,
                                  uint32_t* reaches);

  // `size` is a multiple of 256, and the memory is aligned to 256 bytes and to the bindings.
  keel_status_t (*memory_allocate)(keel_driver_device_t* device, keel_memory_kind_t kind,
                                   uint64_t size, keel_driver_memory_t** out,
                                   keel_driver_memory_info_t* info);
  // The range may be unaligned and may overlap others. `released` is called exactly once, also on
  // failure, when nothing is pinned for this call any more.
  keel_status_t (*memory_register)(keel_driver_device_t* device, void* pointer, uint64_t size,
                                   keel_cleanup_t released, void* user_data,
                                   keel_driver_memory_t** out, keel_driver_memory_info_t* info);
  void (*memory_destroy)(keel_driver_memory_t* memory);

  // Whether this is code that only the vendor can read, such as source. The runtime checks all
  // other code and gives `module_load` one image of it.
  uint32_t (*takes_as_is)(keel_driver_device_t* device, const void* code, uint64_t size);
  // `code` is 8-byte aligned and followed by a zero byte, and lives as long as the module.
  keel_status_t (*module_load)(keel_driver_device_t* device, const void* code, uint64_t size,
                               const char* options, keel_driver_module_t** out);
  void (*module_destroy)(keel_driver_module_t* module);
  // For code that was taken as it is. NULL past the last kernel.
  const char* (*module_kernel_name)(keel_driver_module_t* module, uint32_t index);
  keel_status_t (*module_variable)(keel_driver_module_t* module, const char* name,
                                   keel_driver_memory_t** out, keel_driver_memory_info_t* info);
  keel_status_t (*module_binary)(keel_driver_module_t* module, const void** bytes, uint64_t* size);

  // Does all the work that a first launch would. `info` may point into the kernel.
  keel_status_t (*kernel_create)(keel_driver_module_t* module, const char* name,
                                 const keel_driver_constant_t* constants, uint32_t constant_count,
                                 keel_driver_kernel_t** out, keel_driver_kernel_info_t* info);
  void (*kernel_destroy)(keel_driver_kernel_t* kernel);
  // For a parameter whose size is not known: fails if the vendor would refuse this many bytes.
  keel_status_t (*kernel_check_size)(keel_driver_kernel_t* kernel, uint32_t index, uint64_t size);
  keel_status_t (*kernel_occupancy)(keel_driver_kernel_t* kernel, uint32_t workgroup_size,
                                    uint64_t local_bytes, uint32_t* workgroups);

  // There may be thousands of queues, so they can share the vendor's.
  keel_status_t (*queue_create)(keel_driver_device_t* device, int32_t priority,
                                keel_driver_queue_t** out);
  void (*queue_destroy)(keel_driver_queue_t* queue);
  // Starts a batch, without waiting for the device. Each command sees the effects of all earlier
  // ones and of what the host did before this call. `value` is higher than that of any earlier
  // batch. A wait can only be first, and a replay only alone. The commands, but not the array, live
  // until the batch is reported. After a failure the queue is only drained, polled and destroyed.
  keel_status_t (*queue_submit)(keel_driver_queue_t* queue,
                                const keel_driver_command_t* const* commands, uint32_t count,
                                uint64_t value);
  // May be NULL. Lends an idle thread to a `queue_submit` of many commands, which may also be over
  // or not yet have begun. The submit must not count on it. Gives whether there was work to do.
  uint32_t (*queue_assist)(keel_driver_queue_t* queue);
  // Never blocks. Gives the value of the last batch whose effects the host and other queues can
  // see, or 0, even when it fails because a later batch did.
  keel_status_t (*queue_poll)(keel_driver_queue_t* queue, uint64_t* reached);
  // Blocks until nothing that was submitted, even by a failed call, can still run.
  keel_status_t (*queue_drain)(keel_driver_queue_t* queue);
  keel_status_t (*queue_begin_native)(keel_driver_queue_t* queue, uint64_t* stream);

  // A graph may be replayed on several queues at once.
  keel_status_t (*graph_create)(keel_driver_device_t* device, const keel_driver_replay_t* nodes,
                                keel_driver_graph_t** out);
  void (*graph_destroy)(keel_driver_graph_t* graph);

  // As in keel/native.h. For `device_import`, `device` need not be open. It gives a new device, or
  // `device` itself if the vendor has no contexts, or NULL if the handles are of another device.
  keel_status_t (*device_import)(keel_driver_device_t* device, const keel_native_t* native,
                                 keel_driver_device_t** out);
  // Destroys a new device whose import could not be completed. It has not been opened, or
  // `device_open` has failed.
  void (*device_discard)(keel_driver_device_t* device);
  keel_status_t (*memory_import)(keel_driver_device_t* device, const keel_native_t* native,
                                 uint64_t size, keel_driver_memory_t** out,
                                 keel_driver_memory_info_t* info);
  keel_status_t (*queue_import)(keel_driver_device_t* device, uint64_t native,
                                keel_driver_queue_t** out);
  // Opens the device memory of a descriptor that stays the caller's, or with -1 allocates memory
  // that can be exported. `info` has the size of the whole block.
  keel_status_t (*memory_share)(keel_driver_device_t* device, int32_t descriptor, uint64_t size,
                                keel_driver_memory_t** out, keel_driver_memory_info_t* info);
  keel_status_t (*memory_export)(keel_driver_memory_t* memory, int32_t* descriptor);

  // Never blocks. Whether this launch, copy or fill can have a guard, and can take its grid from
  // `grid_memory` if it has that.
  uint32_t (*device_can_guard)(keel_driver_device_t* device, const keel_driver_command_t* command);
  // Never blocks. Whether commands might be able to write to any of these bytes of the host's
  // memory, as they can if it is pinned. If not, an upload from there need not wait for them. May
  // be NULL, which means that they might.
  uint32_t (*device_maps)(keel_driver_device_t* device, const void* memory, uint64_t size);

  // Takes addresses for device memory, with no memory behind them. Here and in the next two, sizes
  // and offsets are multiples of `growable_page_size`. Only this device uses the result, and
  // `memory_destroy` also frees the pages that are still committed.
  keel_status_t (*memory_reserve)(keel_driver_device_t* device, uint64_t size,
                                  keel_driver_memory_t** out, keel_driver_memory_info_t* info);
  // Puts memory behind pages that have none: behind all of them, or after a failure none. Work may
  // be running on other pages. These two calls never overlap on one memory.
  keel_status_t (*memory_commit)(keel_driver_memory_t* memory, uint64_t offset, uint64_t size);
  // Frees committed pages that no work uses. They need not have been committed together.
  void (*memory_decommit)(keel_driver_memory_t* memory, uint64_t offset, uint64_t size);

  // May be NULL. Fails if the vendor's own libraries in this process would crash on this memory.
  keel_status_t (*memory_check_lendable)(keel_driver_memory_t* memory);
} keel_driver_t;

// A driver's one entry point. A driver in a library of its own exports it as "keel_driver_entry".
typedef const keel_driver_t* (*keel_driver_entry_t)(void);

#endif  // KEEL_DRIVER_H_
