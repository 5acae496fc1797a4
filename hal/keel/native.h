// The vendor's own handles, for mixing Keel with other GPU code.
//
//           Device                       Buffer               Stream            Event
//   CUDA    CUcontext, CUdevice          CUdeviceptr          CUstream          CUevent
//   OpenCL  cl_context, cl_device_id     cl_mem               cl_command_queue  cl_event
//   Vulkan  VkDevice, VkPhysicalDevice,  VkBuffer,            VkCommandBuffer,  VkSemaphore
//           VkInstance, queue family     VkDeviceMemory       recording
//   HSA     hsa_agent_t                  the agent's pointer  hsa_queue_t*      hsa_signal_t
//
// Keel never takes ownership of a handle, and never gives it away. Those that it gives live as long
// as the Keel object that they came from.
#ifndef KEEL_NATIVE_H_
#define KEEL_NATIVE_H_

#include "keel/instance.h"
#include "keel/queue.h"

typedef struct keel_native_t {
  uint32_t struct_size;
  uint32_t reserved;
  uint64_t handles[4];  // In the order of the table above.
  uint64_t offset;      // Where a buffer starts in handles[0].
} keel_native_t;

// Gives the device's handles. Blocks, if the device has not been used yet.
KEEL_API keel_status_t keel_device_native(keel_device_t* device, keel_native_t* native);

// Gives the buffer's handles. To lend it to other code, retain it. When that code has finished, or
// has enqueued its last use on an imported queue, release it, after keel_buffer_retain_until in the
// second case. If HIP is loaded, memory on which hipMemcpy would crash is refused as unsupported.
KEEL_API keel_status_t keel_buffer_native(keel_buffer_t* buffer, keel_native_t* native);

// Blocks until the vendor has all earlier work, and gives the stream. What the caller puts on it
// runs after that work. Operations that are enqueued meanwhile are held until
// keel_queue_end_native, and so is the timeline's failure if the queue is cancelled. A call that
// fails while other threads enqueue may leave an empty operation. Needs "native_streams".
KEEL_API keel_status_t keel_queue_begin_native(keel_queue_t* queue, uint64_t timeout_ns,
                                               keel_native_t* stream);

// Takes the stream back. `point` covers the foreign work.
KEEL_API keel_status_t keel_queue_end_native(keel_queue_t* queue, uint64_t* point);

// Blocks. An instance with one device, which works in the caller's context. The context must live
// until the process exits. A VkDevice needs the features timelineSemaphore and bufferDeviceAddress,
// and queue 0 of the given family becomes Keel's alone. CUDA's primary contexts and HSA's agents
// need no import: Keel's own devices use them.
KEEL_API keel_status_t keel_instance_import(const char* driver, const keel_native_t* device,
                                            keel_instance_t** out);

// Blocks. Device memory that the caller allocated in this device's context, as a buffer. It is
// borrowed until `released` runs, as in keel_buffer_register. A VkBuffer needs the storage,
// transfer and device-address usages. Needs "imported_memory".
KEEL_API keel_status_t keel_buffer_import(keel_device_t* device, const keel_native_t* memory,
                                          uint64_t size, keel_cleanup_t released, void* user_data,
                                          keel_buffer_t** out);

// Blocks. A queue on the caller's stream, which is borrowed until the queue is released and its
// work is done. The stream's other work is ordered with Keel's only by a native bracket. So an
// empty bracket gives a point for all that the stream has so far, and after keel_queue_wait it
// makes the stream wait for another queue: neither waits on the host. An hsa_queue_t must be of
// this device's agent, and not single-producer. A CUstream that is being captured into a graph is
// refused, here and when it is used. Needs "imported_queues".
KEEL_API keel_status_t keel_queue_import(keel_device_t* device, const keel_native_t* stream,
                                         keel_queue_t** out);

// Enqueue a wait for, and a signal of, an event that is borrowed until the point. `value` is for
// timeline semaphores. An HSA signal is awaited until it is 0, and signalled by subtracting 1. What
// ends the wait must be with the vendor already, or the device may stall. They need "native_waits"
// and "native_signals". The vendor has the signal once a later keel_queue_begin_native has
// returned.
KEEL_API keel_status_t keel_queue_wait_native(keel_queue_t* queue, uint64_t event, uint64_t value,
                                              uint64_t* point);
KEEL_API keel_status_t keel_queue_signal_native(keel_queue_t* queue, uint64_t event, uint64_t value,
                                                uint64_t* point);

// Device memory that another driver of the same GPU, or another process, can open with no copy.
// Send the descriptor as any other, and the rest as it is.
typedef struct keel_shared_memory_t {
  uint32_t struct_size;
  int32_t descriptor;
  uint64_t block_size;  // Of the whole allocation.
  uint64_t offset;
  uint64_t size;
  char physical_id[48];
} keel_shared_memory_t;

// Blocks. Shares a buffer that was allocated with KEEL_BUFFER_EXPORTABLE. The descriptor is new,
// keeps the memory alive, and is the caller's to close.
KEEL_API keel_status_t keel_buffer_export(keel_buffer_t* buffer, keel_shared_memory_t* shared);

// Blocks. Opens what keel_buffer_export gave, as a buffer of this device. The descriptor stays the
// caller's. Order the two sides' work with signals. Needs "exportable_memory".
KEEL_API keel_status_t keel_buffer_open_shared(keel_device_t* device,
                                               const keel_shared_memory_t* shared,
                                               keel_buffer_t** out);

#endif  // KEEL_NATIVE_H_
