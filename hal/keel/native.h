// The vendor's own handles, for mixing Keel with other GPU code. They are all lent.
//
//              device                           buffer                    stream
//   CUDA       CUcontext, CUdevice              CUdeviceptr               CUstream
//   OpenCL     cl_context, cl_device_id         cl_mem                    cl_command_queue
//   Vulkan     VkDevice, VkPhysicalDevice,      VkBuffer, VkDeviceMemory  VkCommandBuffer, which is
//              VkInstance                                                 recording
//   HSA        hsa_agent_t                      the agent's pointer       hsa_queue_t*
#ifndef KEEL_NATIVE_H_
#define KEEL_NATIVE_H_

#include "keel/queue.h"

typedef struct keel_native_t {
  uint32_t struct_size;
  uint32_t reserved;
  uint64_t handles[4];  // In the order of the table above.
  uint64_t offset;      // Where a buffer starts in handles[0].
} keel_native_t;

// Blocks, if the device has not been used yet.
KEEL_API keel_status_t keel_device_native(keel_device_t* device, keel_native_t* native);
KEEL_API keel_status_t keel_buffer_native(keel_buffer_t* buffer, keel_native_t* native);

// Blocks until the vendor has all earlier work, and gives the stream. What the caller puts on it
// runs after that work. Operations that are enqueued meanwhile are held until
// keel_queue_end_native. Needs "native_streams".
KEEL_API keel_status_t keel_queue_begin_native(keel_queue_t* queue, uint64_t timeout_ns,
                                               keel_native_t* stream);

// Takes the stream back. `point` covers the foreign work.
KEEL_API keel_status_t keel_queue_end_native(keel_queue_t* queue, uint64_t* point);

#endif  // KEEL_NATIVE_H_
