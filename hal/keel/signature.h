// What a kernel takes and uses. Loaded kernels (module.h) and kernels in files (code_object.h) are
// described alike. A number that is not known is KEEL_UNKNOWN, and is never guessed.
#ifndef KEEL_SIGNATURE_H_
#define KEEL_SIGNATURE_H_

#include "keel/status.h"

typedef uint32_t keel_parameter_kind_t;
enum {
  KEEL_PARAMETER_UNKNOWN = 0,  // A value or a pointer: NVIDIA's formats do not always tell.
  KEEL_PARAMETER_VALUE = 1,
  KEEL_PARAMETER_BUFFER = 2,  // A pointer, a Vulkan binding or a buffer reference.
  KEEL_PARAMETER_LOCAL = 3,   // Local (shared) memory whose size the launch gives.
  KEEL_PARAMETER_OPAQUE = 4,  // An image, sampler or the like, which Keel cannot pass.
  KEEL_PARAMETER_HIDDEN = 5,  // Filled in by the driver. Only code_object.h lists these.
};

// How a kernel reads the bytes of a value. The parameter's `size` gives the width.
typedef uint32_t keel_value_type_t;
enum {
  KEEL_VALUE_UNKNOWN = 0,  // The format does not tell, or the parameter is no value.
  KEEL_VALUE_SIGNED = 1,
  KEEL_VALUE_UNSIGNED = 2,
  KEEL_VALUE_INTEGER = 3,    // Signed or not. In a parameter of unknown kind, perhaps an address.
  KEEL_VALUE_FLOAT = 4,      // IEEE 754.
  KEEL_VALUE_COMPOSITE = 5,  // A struct, an array, a vector or a matrix.
};

// The type of the numbers in a buffer, or of one number. A vector or a complex number counts as the
// numbers that it is made of.
typedef uint32_t keel_scalar_type_t;
enum {
  KEEL_SCALAR_UNKNOWN = 0,  // Untyped bytes or structs, or the format does not tell.
  KEEL_SCALAR_BOOL = 1,     // One byte.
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
  const char* name;  // "" where the format has none.
  uint64_t size;     // The bytes that it takes in the packed argument block.
  uint64_t offset;   // Where it is in that block.
  uint64_t set;      // Vulkan bindings have these two in place of size and offset.
  uint64_t binding;
  // What an opaque parameter is, such as "image", and whether a Vulkan buffer is "uniform" or
  // "storage". Otherwise, and where the format does not tell, "".
  const char* detail;
  keel_value_type_t type;      // Of a value.
  keel_scalar_type_t pointee;  // What a buffer parameter points to.
} keel_parameter_info_t;

typedef struct keel_kernel_info_t {
  uint32_t struct_size;
  uint32_t parameter_count;
  const char* name;
  uint32_t workgroup_size[3];  // The kernel's own size, or zeros if it has none.
  uint32_t reserved;
  uint64_t max_workgroup_size;  // In work-items.
  uint64_t subgroup_size;
  uint64_t packed_size;       // Of the argument block, without hidden parameters.
  uint64_t local_bytes;       // Static local (shared) memory per workgroup.
  uint64_t scratch_bytes;     // Private memory per work-item.
  uint64_t registers;         // Vector registers per work-item.
  uint64_t scalar_registers;  // Per subgroup.
} keel_kernel_info_t;

#endif  // KEEL_SIGNATURE_H_
