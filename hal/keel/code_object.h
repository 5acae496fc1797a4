// Reads code objects, with no device and no vendor tool.
//
// A code object is a file that holds images, each of which is code for one target. Opening it only
// lists them. Reading an image decompresses and checks it. Names are the file's own bytes, which
// may be anything but zero: escape them before they reach a terminal.
#ifndef KEEL_CODE_OBJECT_H_
#define KEEL_CODE_OBJECT_H_

#include "keel/device.h"
#include "keel/signature.h"

typedef struct keel_code_object_t keel_code_object_t;
typedef struct keel_code_t keel_code_t;  // An image that has been read.

// Gives the file by `path`, or by `bytes` and `size`, which the caller may free on return. A path
// is mapped, so its file must not be shortened or written to while the code object lives.
typedef struct keel_code_object_desc_t {
  uint32_t struct_size;
  uint32_t flags;  // None yet.
  const char* path;
  const void* bytes;
  uint64_t size;
} keel_code_object_desc_t;

// Blocks. Opens a file, whose format is recognised by content.
KEEL_API keel_status_t keel_code_object_open(const keel_code_object_desc_t* desc,
                                             keel_code_object_t** out);
KEEL_API void keel_code_object_retain(keel_code_object_t* object);
KEEL_API void keel_code_object_release(keel_code_object_t* object);

// "fatbin", "offload-bundle", "host", or the format of its one image. "" for a bad handle.
KEEL_API const char* keel_code_object_format(keel_code_object_t* object);

typedef struct keel_image_info_t {
  uint32_t struct_size;
  uint32_t group;      // The images of one group hold the same code for different targets.
  const char* format;  // "ptx", "cubin", "amdgpu", "spirv", "opencl-c", "ir" or "unknown".
  const char* target;  // Such as "sm_90a", "gfx90a:xnack-", "vulkan" or "opencl".
  // Of the PTX ISA, the cubin's ELF ABI, the AMD code object or SPIR-V. Zeros if there is none.
  uint32_t version_major;
  uint32_t version_minor;
  uint64_t size;            // Decompressed, with any padding.
  const char* compression;  // "none", "lz4", "zlib", "zstd" or "unknown".
  const char* section;      // Of the host file, or "".
} keel_image_info_t;

// List the images, without reading them. The count is 0 for a bad handle.
KEEL_API uint32_t keel_code_object_image_count(keel_code_object_t* object);
KEEL_API keel_status_t keel_code_object_image(keel_code_object_t* object, uint32_t image,
                                              keel_image_info_t* info);

// The image that keel_module_load would take. If there is none, answers KEEL_ERROR_WRONG_TARGET,
// and the message gives the reason for each.
KEEL_API keel_status_t keel_code_object_choose(keel_code_object_t* object, keel_device_t* device,
                                               uint32_t* image);

// As keel_code_object_choose, for a device that is not at hand. `target` is such as "sm_90" or
// "gfx90a:xnack-". The version is the newest PTX, AMD code object or SPIR-V that its driver takes,
// or zeros for any.
KEEL_API keel_status_t keel_code_object_choose_for_target(keel_code_object_t* object,
                                                          const char* target, uint32_t newest_major,
                                                          uint32_t newest_minor, uint32_t* image);

// Blocks. Decompresses and checks an image. One of the format "ir" or "unknown" gives only its
// bytes.
KEEL_API keel_status_t keel_code_object_read(keel_code_object_t* object, uint32_t image,
                                             keel_code_t** out);
KEEL_API void keel_code_retain(keel_code_t* code);
KEEL_API void keel_code_release(keel_code_t* code);

// The flags of keel_code_info_t.
enum {
  KEEL_CODE_NEEDS_LINKING = 1 << 0,  // Relocatable, or uses functions or variables that it lacks.
};

typedef struct keel_code_info_t {
  uint32_t struct_size;
  uint32_t flags;
  const void* bytes;  // The image as a file of its own. They live as long as the handle.
  uint64_t size;
  uint32_t kernel_count;
  uint32_t variable_count;
  uint32_t constant_count;
  uint32_t reserved;
} keel_code_info_t;

// Gives the image's bytes, and the counts for the functions below.
KEEL_API keel_status_t keel_code_info(keel_code_t* code, keel_code_info_t* info);

// The flags of keel_kernel_details_t.
enum {
  KEEL_KERNEL_DYNAMIC_STACK = 1 << 0,       // It may need more than its scratch_bytes.
  KEEL_KERNEL_PARAMETERS_UNKNOWN = 1 << 1,  // The file has no metadata, so none are listed.
};

typedef struct keel_kernel_details_t {
  uint32_t struct_size;
  uint32_t flags;
  uint32_t hidden_parameter_count;
  uint32_t reserved;
  uint64_t workgroup_size_constants[3];  // The ids that set each dimension, or KEEL_UNKNOWN.
} keel_kernel_details_t;

// Describes a kernel as the file has it. `details` may be NULL.
KEEL_API keel_status_t keel_code_kernel(keel_code_t* code, uint32_t kernel,
                                        keel_kernel_info_t* info, keel_kernel_details_t* details);

// Describes one of a kernel's parameters. The hidden ones follow the others, and are named by their
// kind, such as "hidden_block_count_x".
KEEL_API keel_status_t keel_code_parameter(keel_code_t* code, uint32_t kernel, uint32_t parameter,
                                           keel_parameter_info_t* info);

typedef struct keel_variable_info_t {
  uint32_t struct_size;
  uint32_t reserved;
  const char* name;
  uint64_t size;
} keel_variable_info_t;

// Describes a global variable.
KEEL_API keel_status_t keel_code_variable(keel_code_t* code, uint32_t variable,
                                          keel_variable_info_t* info);

typedef struct keel_constant_info_t {
  uint32_t struct_size;
  uint32_t id;
  const char* name;
  uint64_t size;  // A boolean takes 4 bytes.
  uint64_t default_bits;
} keel_constant_info_t;

// Describes a SPIR-V specialization constant. They are in the order of their ids.
KEEL_API keel_status_t keel_code_constant(keel_code_t* code, uint32_t constant,
                                          keel_constant_info_t* info);

#endif  // KEEL_CODE_OBJECT_H_
