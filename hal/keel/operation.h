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

enum {
  // The argument is for Vulkan's `set` and `binding`, wherever it stands in the list. It is ignored
  // if the shader does not use that binding, since optimisers drop unused ones. For formats without
  // bindings, it counts in its place like any other.
  KEEL_ARGUMENT_NAMES_BINDING = 1 << 0,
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

// Every launch extension starts with this.
typedef struct keel_launch_extension_t {
  uint32_t struct_size;  // Of the whole extension.
  uint32_t type;
  const struct keel_launch_extension_t* next;
} keel_launch_extension_t;

enum { KEEL_LAUNCH_EXTENSION_CLUSTER = 1 };

// Runs workgroups in clusters of this size, which must divide the grid. Needs "clusters".
typedef struct keel_launch_cluster_t {
  keel_launch_extension_t header;
  uint32_t size[3];
  uint32_t reserved;
} keel_launch_cluster_t;

typedef struct keel_launch_t {
  uint32_t struct_size;
  uint32_t flags;  // None yet.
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
