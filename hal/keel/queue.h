// A queue runs operations in order on one device.
//
// Each operation has a point on the queue's timeline signal, which it gives through `point` (may be
// NULL). Points count up from 1. Work starts by itself: there is no flush. A call that fails has
// enqueued nothing.
//
// Enqueueing does not wait for the device until `max_pending` operations are unfinished. It then
// blocks if the oldest can finish by itself, and otherwise answers KEEL_ERROR_QUEUE_FULL.
//
// When an operation fails, so does the timeline. Later operations are skipped, let go of their
// resources and fail the signals that they would have raised. Further calls give the same failure.
// If it is the vendor that fails, earlier operations of the same batch may fail with it.
//
// Queues promise order, not concurrency: a running kernel must not wait for other queued work.
#ifndef KEEL_QUEUE_H_
#define KEEL_QUEUE_H_

#include "keel/operation.h"
#include "keel/signal.h"

typedef struct keel_queue_t keel_queue_t;

// The flags of keel_queue_desc_t.
enum {
  KEEL_QUEUE_NONBLOCKING = 1 << 0,  // At `max_pending`, always answer KEEL_ERROR_QUEUE_FULL.
  KEEL_QUEUE_UNBATCHED = 1 << 1,    // Hand each operation to the vendor on its own.
};

typedef struct keel_queue_desc_t {
  uint32_t struct_size;
  uint32_t flags;
  int32_t priority;      // 0 is normal and 1 is high, which needs "queue_priority".
  uint32_t max_pending;  // The default is 65,536.
} keel_queue_desc_t;

// Blocks. Makes a queue. `desc` may be NULL. Work that is enqueued still runs after its release.
KEEL_API keel_status_t keel_queue_create(keel_device_t* device, const keel_queue_desc_t* desc,
                                         keel_queue_t** out);
KEEL_API void keel_queue_retain(keel_queue_t* queue);
KEEL_API void keel_queue_release(keel_queue_t* queue);

// Lend the queue's timeline and its device. NULL for a bad handle.
KEEL_API keel_signal_t* keel_queue_timeline(keel_queue_t* queue);
KEEL_API keel_device_t* keel_queue_device(keel_queue_t* queue);

// Enqueue a launch, a copy or a fill. One that is empty succeeds, in order.
KEEL_API keel_status_t keel_queue_launch(keel_queue_t* queue, const keel_launch_t* launch,
                                         uint64_t* point);
KEEL_API keel_status_t keel_queue_copy(keel_queue_t* queue, const keel_copy_t* copy,
                                       uint64_t* point);
KEEL_API keel_status_t keel_queue_fill(keel_queue_t* queue, const keel_fill_t* fill,
                                       uint64_t* point);

// Copy `size` bytes between a file, from its byte `position`, and a buffer of any device, from its
// byte `offset`. Nothing need be aligned. The descriptor keeps its own position, and can be closed
// as soon as the call returns. A file that is too short, a full disk or a descriptor that is not
// open fails the queue with KEEL_ERROR_IO. What is written reaches the file, but not yet the disk.
KEEL_API keel_status_t keel_queue_copy_from_file(keel_queue_t* queue, int32_t descriptor,
                                                 uint64_t position, keel_buffer_t* buffer,
                                                 uint64_t offset, uint64_t size, uint64_t* point);
KEEL_API keel_status_t keel_queue_copy_to_file(keel_queue_t* queue, int32_t descriptor,
                                               uint64_t position, keel_buffer_t* buffer,
                                               uint64_t offset, uint64_t size, uint64_t* point);

// Holds later operations until the point is reached. The signal may be any queue's timeline, on any
// driver, and what raises it need not be enqueued yet.
KEEL_API keel_status_t keel_queue_wait(keel_queue_t* queue, keel_signal_t* signal, uint64_t value,
                                       uint64_t* point);

// Raises the signal after all earlier work, unless it is higher by then. On a queue that has
// failed or is shut down, fails the signal, also after all earlier work.
KEEL_API keel_status_t keel_queue_signal(keel_queue_t* queue, keel_signal_t* signal, uint64_t value,
                                         uint64_t* point);

// Runs on a Keel thread, under no lock, and holds up no other queue. It may make calls that do not
// block. Any result but KEEL_OK fails the queue, a timeout or a full queue as KEEL_ERROR_ABORTED.
// So does a C++ exception. A wait without a timeout for its own queue is refused.
typedef keel_status_t (*keel_host_function_t)(void* user_data);

// Runs `function` on the host after all earlier work, and holds later work until it returns. If
// this call succeeds, `cleanup` (may be NULL) runs exactly once, even if `function` is skipped.
KEEL_API keel_status_t keel_queue_call(keel_queue_t* queue, keel_host_function_t function,
                                       keel_cleanup_t cleanup, void* user_data, uint64_t* point);

// Reads the device's clock into `*nanoseconds`, which is borrowed until the point. It is for the
// host to read then: later commands may not see it. Only differences on one device have a meaning.
// Needs "timestamps".
KEEL_API keel_status_t keel_queue_timestamp(keel_queue_t* queue, uint64_t* nanoseconds,
                                            uint64_t* point);

// As keel_buffer_allocate, but may give memory that earlier work on this queue still uses. Later
// work on this queue can use the buffer at once; the host and other queues must wait for `point`.
KEEL_API keel_status_t keel_queue_allocate(keel_queue_t* queue, const keel_buffer_desc_t* desc,
                                           keel_buffer_t** out, uint64_t* point);

// Blocks until a copy from or to plain host memory has finished, after all earlier work.
KEEL_API keel_status_t keel_queue_write(keel_queue_t* queue, keel_buffer_t* buffer, uint64_t offset,
                                        const void* memory, uint64_t size);
KEEL_API keel_status_t keel_queue_read(keel_queue_t* queue, keel_buffer_t* buffer, uint64_t offset,
                                       void* memory, uint64_t size);

// Blocks until all that is enqueued has finished. Gives the failure of a queue that has failed or
// was cancelled, even if no operation was skipped.
KEEL_API keel_status_t keel_queue_finish(keel_queue_t* queue, uint64_t timeout_ns);

// Blocks, as enqueueing would, until fewer than `max_pending` operations are unfinished. Call it
// first to put a limit on that wait. Another thread may take the room.
KEEL_API keel_status_t keel_queue_wait_for_room(keel_queue_t* queue, uint64_t timeout_ns);

// Fails the queue as cancelled, from the first operation that has not started.
KEEL_API keel_status_t keel_queue_cancel(keel_queue_t* queue);

typedef struct keel_queue_statistics_t {
  uint32_t struct_size;
  uint32_t reserved;
  uint64_t last_point;  // Of the newest operation.
  uint64_t pending;     // Operations that Keel has not yet seen finish.
  uint64_t commands;    // Operations handed to the vendor,
  uint64_t batches;     // and in how many batches.
} keel_queue_statistics_t;

// Gives the queue's present figures.
KEEL_API keel_status_t keel_queue_statistics(keel_queue_t* queue,
                                             keel_queue_statistics_t* statistics);

#endif  // KEEL_QUEUE_H_
