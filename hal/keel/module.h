// A module is code that is loaded on one device. Kernels and global variables come from it.
#ifndef KEEL_MODULE_H_
#define KEEL_MODULE_H_

#include "keel/buffer.h"
#include "keel/signature.h"

typedef struct keel_module_t keel_module_t;
typedef struct keel_kernel_t keel_kernel_t;

// Gives the code by `path`, or by `bytes` and `size`, which the caller may free on return.
typedef struct keel_module_desc_t {
  uint32_t struct_size;
  uint32_t flags;  // None yet.
  const char* path;
  const void* bytes;
  uint64_t size;
  const char* options;  // For source, as in compile.h.
} keel_module_desc_t;

// Blocks. Recognises the format by content, checks the code, and picks the best image for the
// device. Source in a language of compile.h is compiled for the device, through the disk cache.
KEEL_API keel_status_t keel_module_load(keel_device_t* device, const keel_module_desc_t* desc,
                                        keel_module_t** out);
KEEL_API void keel_module_retain(keel_module_t* module);
KEEL_API void keel_module_release(keel_module_t* module);

// List the module's kernels. A bad handle or index gives 0 and NULL.
KEEL_API uint32_t keel_module_kernel_count(keel_module_t* module);
KEEL_API const char* keel_module_kernel_name(keel_module_t* module, uint32_t index);

// Blocks, so that no launch has to. Finds a kernel and readies it. `name` may be NULL if the module
// has one kernel. A C++ kernel is also found by a name such as `scale<float>`, and a module that
// was loaded from CUDA C++ compiles that instance if it must.
KEEL_API keel_status_t keel_module_kernel(keel_module_t* module, const char* name,
                                          keel_kernel_t** out);
KEEL_API void keel_kernel_retain(keel_kernel_t* kernel);
KEEL_API void keel_kernel_release(keel_kernel_t* kernel);

// A global variable, as a device buffer that keeps the module loaded. Needs "global_variables".
KEEL_API keel_status_t keel_module_variable(keel_module_t* module, const char* name,
                                            keel_buffer_t** out);

// Blocks. The vendor's compiled form of the module, which keel_module_load takes on the same kind
// of device. The bytes live as long as the module. Needs "module_binaries".
KEEL_API keel_status_t keel_module_binary(keel_module_t* module, const void** bytes,
                                          uint64_t* size);

// Describe a kernel as its device has it, and each of its `parameter_count` parameters.
KEEL_API keel_status_t keel_kernel_info(keel_kernel_t* kernel, keel_kernel_info_t* info);
KEEL_API keel_status_t keel_kernel_parameter(keel_kernel_t* kernel, uint32_t index,
                                             keel_parameter_info_t* info);

// How many workgroups fit on one compute unit at once, if each has `workgroup_size` work-items and
// `local_bytes` of dynamic local memory. Needs "occupancy".
KEEL_API keel_status_t keel_kernel_occupancy(keel_kernel_t* kernel, uint32_t workgroup_size,
                                             uint64_t local_bytes, uint32_t* workgroups);

// The kernel with `count` SPIR-V specialization constants set. Each value is the constant's bits,
// zero-extended. Blocks the first time that a module sees these values.
KEEL_API keel_status_t keel_kernel_specialize(keel_kernel_t* kernel, uint32_t count,
                                              const uint32_t* ids, const uint64_t* values,
                                              keel_kernel_t** out);

// Blocks. Where specialization constants set the workgroup size, the first launch with each size
// compiles a variant. This does that ahead. Elsewhere it only checks the size.
KEEL_API keel_status_t keel_kernel_prepare(keel_kernel_t* kernel, const uint32_t workgroup_size[3]);

#endif  // KEEL_MODULE_H_
