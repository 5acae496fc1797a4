// A signal is a 64-bit value that only rises, and the one way to synchronise. A signal with a value
// is a point, which is reached once the signal is at or above that value.
//
// Failure is sticky. Points that were reached stay successful, and all others give the failure's
// status and message. A signal fails as cancelled when nothing can raise it any more.
#ifndef KEEL_SIGNAL_H_
#define KEEL_SIGNAL_H_

#include "keel/status.h"

typedef struct keel_signal_t keel_signal_t;
typedef struct keel_waiter_t keel_waiter_t;

// A timeout that never ends.
#define KEEL_FOREVER UINT64_MAX

// Makes a signal that the host, and the queues of any device, can raise and wait for.
KEEL_API keel_status_t keel_signal_create(uint64_t initial_value, keel_signal_t** out);
KEEL_API void keel_signal_retain(keel_signal_t* signal);
KEEL_API void keel_signal_release(keel_signal_t* signal);

// Gives the value. A failed signal gives the last value that it reached, and its failure.
KEEL_API keel_status_t keel_signal_read(keel_signal_t* signal, uint64_t* value);

// Sets the value, and wakes what waits for it. Refuses a lower value, and a queue's timeline.
KEEL_API keel_status_t keel_signal_raise(keel_signal_t* signal, uint64_t value);

// Fails every point that is not yet reached. The first failure stays. `message` is copied and may
// be NULL. Refuses KEEL_OK, KEEL_ERROR_TIMEOUT, KEEL_ERROR_QUEUE_FULL, and a queue's timeline.
KEEL_API keel_status_t keel_signal_fail(keel_signal_t* signal, keel_status_t status,
                                        const char* message);

// Blocks until the point is reached or has failed, and gives its status, or else
// KEEL_ERROR_TIMEOUT. A timeout of 0 only asks.
KEEL_API keel_status_t keel_signal_wait(keel_signal_t* signal, uint64_t value, uint64_t timeout_ns);

// Blocks until all `count` points are reached, or one has failed.
KEEL_API keel_status_t keel_signal_wait_all(uint32_t count, keel_signal_t* const* signals,
                                            const uint64_t* values, uint64_t timeout_ns);

// Blocks until one point is reached or has failed, and gives the lowest such index and that point's
// status. `index` may be NULL.
KEEL_API keel_status_t keel_signal_wait_any(uint32_t count, keel_signal_t* const* signals,
                                            const uint64_t* values, uint64_t timeout_ns,
                                            uint32_t* index);

// A waiter brings points into an event loop. Its file descriptor is readable for as long as there
// are tags to take. Poll it, but do not read or close it.
KEEL_API keel_status_t keel_waiter_create(keel_waiter_t** out);
KEEL_API void keel_waiter_retain(keel_waiter_t* waiter);
KEEL_API void keel_waiter_release(keel_waiter_t* waiter);

// The file descriptor to poll, which lives as long as the waiter. -1 for a bad handle.
KEEL_API int32_t keel_waiter_descriptor(keel_waiter_t* waiter);

// Makes `tag` ready once the point is reached or has failed; keel_signal_wait with a timeout of 0
// then tells which. Refuses a tag that is armed or ready.
KEEL_API keel_status_t keel_waiter_arm(keel_waiter_t* waiter, keel_signal_t* signal, uint64_t value,
                                       uint64_t tag);

// Forgets an armed or ready tag. KEEL_ERROR_NOT_FOUND if there is none.
KEEL_API keel_status_t keel_waiter_cancel(keel_waiter_t* waiter, uint64_t tag);

// Takes up to `capacity` ready tags, oldest first, and gives how many in `count`.
KEEL_API keel_status_t keel_waiter_take(keel_waiter_t* waiter, uint64_t* tags, uint32_t capacity,
                                        uint32_t* count);

#endif  // KEEL_SIGNAL_H_
