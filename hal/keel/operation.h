// Launches, copies and fills, as queues and graphs take them. A descriptor, and all that it points
// to but plain host memory, is copied before the call returns.
#ifndef KEEL_OPERATION_H_
#define KEEL_OPERATION_H_

#include "keel/buffer.h"
#include "keel/module.h"

typedef uint32_t keel_argument_kind_t;
enum {
  KEEL_ARGUMENT_VALUE = 1,   // `size` bytes at `value`.
  KEEL_ARGUMENT_BUFFER = 2,  // `size` bytes of `buffer` from `offset`. Size 0: up to its end.
  KEEL_ARGUMENT_LOCAL = 3,   // `size` bytes of local memory.
};

// The flags of keel_argument_t.
enum {
  // The argument is for Vulkan's `set` and `binding`, wherever it stands in the list. It is ignored
  // if the shader does not use that binding, since optimisers drop unused ones. For formats without
  // bindings, it counts in its place like any other.
  KEEL_ARGUMENT_NAMES_BINDING = 1 << 0,
  // Not a flag. Add `type << KEEL_ARGUMENT_TYPE_SHIFT` to tell the keel_scalar_type_t of a value or
  // of a buffer's data, and the launch is refused if the kernel would read it as another. Signs do
  // not count, a 16-bit float and a 16-bit integer may stand for each other, and a pointer to
  // bytes, structs or void takes any data. An argument that tells no type is taken as it is.
  KEEL_ARGUMENT_TYPE_SHIFT = 8,
};

// One argument of a launch. The fields that its kind and flags do not name are ignored.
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

// Every launch extension starts with this. A launch has at most one of each type.
typedef struct keel_launch_extension_t {
  uint32_t struct_size;  // Of the whole extension.
  uint32_t type;
  const struct keel_launch_extension_t* next;
} keel_launch_extension_t;

// The types of keel_launch_extension_t.
enum {
  KEEL_LAUNCH_EXTENSION_CLUSTER = 1,
  KEEL_LAUNCH_EXTENSION_INDIRECT = 2,
  KEEL_LAUNCH_EXTENSION_SERVICES = 3,
};

// Runs workgroups in clusters of this size, which must divide the grid and have at most 8. Needs
// "clusters".
typedef struct keel_launch_cluster_t {
  keel_launch_extension_t header;
  uint32_t size[3];
  uint32_t reserved;
} keel_launch_cluster_t;

// Reads the grid from three uint32_t in a buffer when the launch's turn comes, in place of `grid`.
// All three count, whatever `dimensions` is. A grid that is too large fails the queue.
typedef struct keel_launch_indirect_t {
  keel_launch_extension_t header;
  keel_buffer_t* buffer;
  uint64_t offset;
} keel_launch_indirect_t;

// Takes a kernel's output, on a Keel thread as a host function does. `text` is not followed by a
// zero byte.
typedef void (*keel_print_t)(void* user_data, const char* text, uint64_t size);

// Answers keel_call_host, on a Keel thread and while the kernel waits. Any result but KEEL_OK fails
// the queue.
typedef keel_status_t (*keel_host_call_t)(void* user_data, uint32_t function,
                                          const uint64_t arguments[3], uint64_t* answer);

// For a kernel that uses keel/kernel.h. Keel gives its last argument, KEEL_SERVICES. Where the code
// object has the parameters' names, that also happens without this extension. A queue's first
// such launch allocates, and so may block.
typedef struct keel_launch_services_t {
  keel_launch_extension_t header;
  keel_print_t print;      // Gets the kernel's output once it has ended. NULL: standard output.
  keel_host_call_t call;   // May be NULL. Needs "host_calls".
  keel_cleanup_t cleanup;  // As in keel_queue_call.
  void* user_data;
} keel_launch_services_t;

// The flags of keel_launch_t.
enum {
  // All workgroups run at once, and so may wait for each other. Needs "cooperative_launch", and a
  // grid of at most "compute_units" times keel_kernel_occupancy.
  KEEL_LAUNCH_COOPERATIVE = 1 << 0,
};

typedef struct keel_launch_t {
  uint32_t struct_size;
  uint32_t flags;
  keel_kernel_t* kernel;
  // How many entries of `grid` count: 1 (the default), 2 or 3. A zero among them makes an empty
  // launch. The others must be 0 or 1.
  uint32_t dimensions;
  uint32_t grid[3];            // In workgroups.
  uint32_t workgroup_size[3];  // All zero: the kernel's own. Otherwise a zero means 1.
  uint32_t local_bytes;        // Dynamic local memory. Needs "dynamic_local_memory".
  // One for each parameter. On Vulkan the parameters are the buffer bindings in (set, binding)
  // order, then the push constants.
  const keel_argument_t* arguments;
  uint32_t argument_count;
  uint32_t argument_size;  // sizeof(keel_argument_t)
  // Instead of `arguments`: the block as the kernel reads it. Vulkan bindings stay in `arguments`.
  const void* packed;
  uint32_t packed_size;
  // Buffers that the kernel reaches through addresses in `packed`, in values or in memory.
  uint32_t indirect_count;
  keel_buffer_t* const* indirect_buffers;
  const keel_launch_extension_t* extensions;
} keel_launch_t;

// Each side is a buffer of any device, or else plain host memory, which is borrowed until the
// copy's point. The two sides must not overlap.
typedef struct keel_copy_t {
  uint32_t struct_size;
  uint32_t flags;  // None yet.
  keel_buffer_t* source;
  const void* source_memory;
  uint64_t source_offset;
  keel_buffer_t* target;
  void* target_memory;
  uint64_t target_offset;
  // Bytes in a row, rows in a slice, and slices. `dimensions` is as in keel_launch_t.
  uint64_t extent[3];
  uint32_t dimensions;
  uint32_t reserved;
  // Bytes from one row to the next, and from one slice to the next. Zero: no gap.
  uint64_t source_pitch[2];
  uint64_t target_pitch[2];
} keel_copy_t;

// The range must start and end at multiples of the pattern's size.
typedef struct keel_fill_t {
  uint32_t struct_size;
  uint32_t pattern_size;  // 1, 2, 4, 8 or 16.
  const void* pattern;
  keel_buffer_t* buffer;
  uint64_t offset;
  uint64_t size;
} keel_fill_t;

#endif  // KEEL_OPERATION_H_
