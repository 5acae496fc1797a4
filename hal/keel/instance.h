// An instance is one library's or program's use of Keel: it starts drivers and finds devices.
//
// The devices behind instances are shared by the whole process, so a buffer, kernel or signal of
// one instance works on the queues of another.
//
// After fork(), the parent's handles answer KEEL_ERROR_FORKED and releasing them does nothing. The
// child can create an instance, but the drivers that the parent started are unavailable in it.
// Code objects and bundles belong to no instance, and stay usable.
#ifndef KEEL_INSTANCE_H_
#define KEEL_INSTANCE_H_

#include "keel/device.h"
#include "keel/signal.h"

typedef struct keel_instance_t keel_instance_t;

typedef struct keel_instance_desc_t {
  uint32_t struct_size;
  uint32_t flags;  // None yet.
  // The drivers to start, such as "cuda,vulkan". NULL: those in KEEL_DRIVERS, or else all. A name
  // with a slash is the path of a driver that was built outside Keel.
  const char* drivers;
} keel_instance_desc_t;

// Blocks. Starts the drivers. `desc` may be NULL. A driver that cannot start is no error:
// keel_instance_driver says why.
KEEL_API keel_status_t keel_instance_create(const keel_instance_desc_t* desc,
                                            keel_instance_t** out);
KEEL_API void keel_instance_retain(keel_instance_t* instance);
KEEL_API void keel_instance_release(keel_instance_t* instance);

// Blocks. Refuses new work, waits for this instance's queues and callbacks, and, unless another
// instance is in use, joins Keel's threads. When time runs out it cancels the work that no device
// has yet and answers KEEL_ERROR_TIMEOUT. Either way, none of the instance's callbacks starts
// afterwards, clean-ups included. Those that fall due later, as when a kernel outlasts the timeout
// or a buffer is released, run only if this is called again. Handles must still be released. It is
// safe to exit without this call. In an exit handler it may come too late to finish the work, and
// then answers KEEL_ERROR_SHUT_DOWN.
KEEL_API keel_status_t keel_instance_shutdown(keel_instance_t* instance, uint64_t timeout_ns);

// For a language runtime whose callbacks cannot run once the C library's exit has begun. Starts the
// wait that the exit makes for the copies to files that are enqueued by now, on all instances.
// Gives a signal that reaches 1 when each has ended or cannot go on. Failing that signal cancels
// the queues of those that are left. Keel stays usable, and a C or C++ program needs no such call.
KEEL_API keel_status_t keel_prepare_exit(keel_signal_t** out);

typedef struct keel_driver_info_t {
  uint32_t struct_size;
  keel_status_t status;  // KEEL_OK if the driver is available.
  const char* name;
  const char* reason;  // Why it is not, or why it left a device out. Otherwise "".
} keel_driver_info_t;

// List the drivers that were asked for, available or not. The count is 0 for a bad handle.
KEEL_API uint32_t keel_instance_driver_count(keel_instance_t* instance);
KEEL_API keel_status_t keel_instance_driver(keel_instance_t* instance, uint32_t index,
                                            keel_driver_info_t* info);

// List the devices of the available drivers. The count is 0 for a bad handle.
KEEL_API uint32_t keel_instance_device_count(keel_instance_t* instance);
KEEL_API keel_status_t keel_instance_device(keel_instance_t* instance, uint32_t index,
                                            keel_device_t** out);

// Finds a device by id ("cuda:0"), or a driver's first device by the driver's name. NULL gives the
// one in KEEL_DEVICE, or else the best: discrete before integrated before CPU, and on one GPU the
// vendor's own API first. An instance from keel_instance_import ignores KEEL_DEVICE.
KEEL_API keel_status_t keel_instance_find_device(keel_instance_t* instance, const char* id,
                                                 keel_device_t** out);

#endif  // KEEL_INSTANCE_H_
