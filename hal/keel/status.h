// Statuses, error messages and the library's version.
//
// These rules hold for every Keel header:
//  - Every function is thread-safe, and there is no current device. A function that can wait for a
//    device, a compiler or a disk says "Blocks". The others only ever take short internal locks.
//  - Handles are reference-counted. A parameter `T** out` gives the caller one reference, and is
//    set to NULL when the call fails. A function that returns a handle lends it for as long as its
//    argument lives. Children keep their parents alive. Release never blocks.
//  - A bad handle is NULL, of another type, or from before a fork. Retain and release ignore one.
//  - Structs start with `struct_size`, which the caller sets to their sizeof, for input and output
//    alike. On output, Keel lowers it to the number of bytes that it has filled.
//  - Zero in any other field means the default. Unknown flags, and a `reserved` field that is not
//    zero, are refused. Later versions may add values and flags to what Keel gives.
//  - Strings are UTF-8. Those that Keel returns live as long as the handle they came from.
#ifndef KEEL_STATUS_H_
#define KEEL_STATUS_H_

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
#define KEEL_API extern "C" __attribute__((visibility("default")))
#else
#define KEEL_API __attribute__((visibility("default")))
#endif

// The version of these headers.
#define KEEL_VERSION_MAJOR 1
#define KEEL_VERSION_MINOR 1
#define KEEL_VERSION_PATCH 0

// What a call answers. Treat a status that you do not know as a failure.
typedef int32_t keel_status_t;
enum {
  KEEL_OK = 0,
  KEEL_ERROR_INVALID_ARGUMENT = 1,
  KEEL_ERROR_OUT_OF_MEMORY = 2,
  KEEL_ERROR_UNSUPPORTED = 3,      // Valid, but this device cannot do it.
  KEEL_ERROR_NOT_FOUND = 4,        // No such device, kernel, variable, property or file.
  KEEL_ERROR_BAD_CODE_OBJECT = 5,  // Damaged, over a limit, or of no known format.
  KEEL_ERROR_WRONG_TARGET = 6,     // Sound code, but for another device.
  KEEL_ERROR_COMPILE_FAILED = 7,   // The message holds the compiler's log.
  KEEL_ERROR_TIMEOUT = 8,
  KEEL_ERROR_QUEUE_FULL = 9,
  KEEL_ERROR_CANCELLED = 10,
  KEEL_ERROR_DEVICE_LOST = 11,  // Permanent, for this device in this process.
  KEEL_ERROR_FORKED = 12,       // The handle or driver belongs to the parent process.
  KEEL_ERROR_UNAVAILABLE = 13,  // A driver or tool is missing or would not start.
  KEEL_ERROR_SHUT_DOWN = 14,
  KEEL_ERROR_IO = 15,
  KEEL_ERROR_ABORTED = 16,        // For callers to fail their own signals and host functions with.
  KEEL_ERROR_INTERNAL = 17,       // A vendor error with no better status, or a fault in Keel.
  KEEL_ERROR_ASSERT_FAILED = 18,  // In a kernel. The message has the file, line and work-item.
};

// Stands for a number that the format or the vendor does not tell.
#define KEEL_UNKNOWN UINT64_MAX

// The name of a status, such as "out of memory". Never NULL.
KEEL_API const char* keel_status_name(keel_status_t status);

// The cause of the calling thread's last failed call, or "". Only a failing call changes it, and
// the pointer is valid until then.
KEEL_API const char* keel_error_message(void);

// The version of the loaded library, as major * 1000000 + minor * 1000 + patch.
KEEL_API uint32_t keel_version(void);

// Takes a handle of any type, and names it in the reports of KEEL_DEBUG, or a queue in the trace of
// KEEL_TRACE. Otherwise it does nothing.
KEEL_API keel_status_t keel_set_label(void* handle, const char* label);

#endif  // KEEL_STATUS_H_
