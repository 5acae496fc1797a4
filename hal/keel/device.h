// A device is one GPU or CPU as one driver sees it. Its vendor context is made on first use.
#ifndef KEEL_DEVICE_H_
#define KEEL_DEVICE_H_

#include "keel/status.h"

typedef struct keel_device_t keel_device_t;

// An instance gives the first reference.
KEEL_API void keel_device_retain(keel_device_t* device);
KEEL_API void keel_device_release(keel_device_t* device);

// The driver's name and an index, such as "cuda:0". "" for a bad handle.
KEEL_API const char* keel_device_id(keel_device_t* device);

typedef uint32_t keel_property_type_t;
enum {
  KEEL_PROPERTY_TEXT = 1,
  KEEL_PROPERTY_NUMBER = 2,
  KEEL_PROPERTY_BYTES = 3,       // A number of bytes.
  KEEL_PROPERTY_CAPABILITY = 4,  // `number` is a keel_capability_t, and `text` its name.
};

typedef uint32_t keel_capability_t;
enum {
  KEEL_CAPABILITY_ABSENT = 0,
  KEEL_CAPABILITY_EMULATED = 1,  // The results are the same, but Keel does the work.
  KEEL_CAPABILITY_NATIVE = 2,
};

// A fact, a limit or a capability of a device. `keel devices ID` shows the keys. Those that start
// with a driver's name are that driver's own.
typedef struct keel_property_t {
  uint32_t struct_size;
  keel_property_type_t type;
  const char* key;
  const char* text;  // "" for a number.
  uint64_t number;
} keel_property_t;

// List the properties, or find one by its key. The count is 0 for a bad handle. "free_memory" and
// the live properties, such as "load_percent", are read anew each time, which blocks. So does the
// first listing. A live property is KEEL_UNKNOWN at a time when the device does not tell it.
KEEL_API uint32_t keel_device_property_count(keel_device_t* device);
KEEL_API keel_status_t keel_device_property_at(keel_device_t* device, uint32_t index,
                                               keel_property_t* property);
KEEL_API keel_status_t keel_device_property(keel_device_t* device, const char* key,
                                            keel_property_t* property);

// Whether the device has a capability, such as one that a function "needs". Absent also for a key
// that this version does not know, and for a bad handle.
KEEL_API keel_capability_t keel_device_capability(keel_device_t* device, const char* key);

// Blocks. Counts the processes that use the GPU, through any API. For up to `capacity` of them, it
// gives the id, and the bytes of the GPU's memory that it holds or KEEL_UNKNOWN. The arrays may be
// NULL if `capacity` is 0. Answers KEEL_ERROR_UNSUPPORTED where the system does not tell.
KEEL_API keel_status_t keel_device_processes(keel_device_t* device, uint32_t* ids, uint64_t* bytes,
                                             uint32_t capacity, uint32_t* count);

// Blocks. Gives 1 if copies on `device` can use the memory of `peer` directly, and 0 if they go
// through the host. It makes both devices' contexts.
KEEL_API keel_status_t keel_device_reaches(keel_device_t* device, keel_device_t* peer,
                                           uint32_t* reaches);

#endif  // KEEL_DEVICE_H_
