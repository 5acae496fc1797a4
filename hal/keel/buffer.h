// A buffer is a range of memory that belongs to one device. A view of a buffer is a buffer too.
//
// Queued work holds the buffers that it names, so a buffer can be released at any time, from any
// thread. New memory holds unspecified bytes.
#ifndef KEEL_BUFFER_H_
#define KEEL_BUFFER_H_

#include "keel/device.h"
#include "keel/signal.h"

typedef struct keel_buffer_t keel_buffer_t;

// Where memory lives, and when the host and the device agree on its bytes.
typedef uint32_t keel_memory_kind_t;
enum {
  KEEL_MEMORY_DEVICE = 0,        // On the device; through copies.
  KEEL_MEMORY_PINNED = 1,        // In page-locked host memory; when a signal is reached.
  KEEL_MEMORY_FINE_GRAINED = 2,  // Where both can reach it; while a kernel runs.
  KEEL_MEMORY_MANAGED = 3,       // Where the vendor migrates it; when a signal is reached.
  KEEL_MEMORY_REGISTERED = 4,    // In the caller's memory; when a signal is reached.
};

// Tells the caller that Keel has let go of something. It runs on a Keel thread, under no lock, and
// may make calls that do not block. All clean-ups share a few threads, so it must return soon.
typedef void (*keel_cleanup_t)(void* user_data);

// The flags of keel_buffer_desc_t.
enum {
  // A vendor allocation of its own, which is neither shared with other buffers nor cached.
  KEEL_BUFFER_UNPOOLED = 1 << 0,
  // Unpooled device memory that keel_buffer_export takes. Needs "exportable_memory".
  KEEL_BUFFER_EXPORTABLE = 1 << 1,
  // Only addresses for device memory, which may be far more than the device has. It is
  // keel_buffer_commit that puts memory behind them. Needs "growable_memory".
  KEEL_BUFFER_GROWABLE = 1 << 2,
};

typedef struct keel_buffer_desc_t {
  uint32_t struct_size;
  uint32_t flags;
  uint64_t size;  // May be 0.
  keel_memory_kind_t kind;
  uint32_t reserved;
} keel_buffer_desc_t;

// Gives memory that no queued work uses, aligned to 256 bytes at least. Blocks when the pool has to
// ask the vendor. Before it reports out of memory, it frees what all devices cache and tries again.
KEEL_API keel_status_t keel_buffer_allocate(keel_device_t* device, const keel_buffer_desc_t* desc,
                                            keel_buffer_t** out);
KEEL_API void keel_buffer_retain(keel_buffer_t* buffer);
KEEL_API void keel_buffer_release(keel_buffer_t* buffer);

// Blocks. Pins the caller's memory in place. Ranges may be unaligned and may overlap. The memory is
// borrowed until `released` runs, which is after the buffer, its views and the work on them are
// gone; on CUDA, also the later registrations that overlap it. `released` may be NULL, and is not
// called if this call fails.
KEEL_API keel_status_t keel_buffer_register(keel_device_t* device, void* memory, uint64_t size,
                                            keel_cleanup_t released, void* user_data,
                                            keel_buffer_t** out);

// A buffer for `size` bytes of this one from `offset`. It shares the memory, and keeps it alive.
KEEL_API keel_status_t keel_buffer_view(keel_buffer_t* buffer, uint64_t offset, uint64_t size,
                                        keel_buffer_t** out);

// Blocks. Makes `size` bytes from `offset` of a growable buffer usable. Bytes that were already
// committed keep their values, and no address changes. Nothing need be aligned, but memory is taken
// in units of "growable_page_size". After a failure, the buffer is as it was.
//
// A copy or a fill is refused unless every byte from its first to its last is committed. A kernel
// can take more than that, but must touch only bytes that were committed when it was enqueued.
KEEL_API keel_status_t keel_buffer_commit(keel_buffer_t* buffer, uint64_t offset, uint64_t size);

// Gives up those bytes, and never blocks. Their memory goes back once the work that was enqueued
// with this buffer before the call has finished. Bytes that are not committed stay so.
KEEL_API keel_status_t keel_buffer_decommit(keel_buffer_t* buffer, uint64_t offset, uint64_t size);

// Keeps the memory until the point is reached or has failed. For memory that kernels reach only
// through a stored address.
KEEL_API keel_status_t keel_buffer_retain_until(keel_buffer_t* buffer, keel_signal_t* signal,
                                                uint64_t value);

typedef struct keel_buffer_info_t {
  uint32_t struct_size;
  keel_memory_kind_t kind;
  uint64_t size;
  keel_device_t* device;  // Lent.
  void* host_pointer;     // NULL for device memory.
  // What a kernel of this device would use, or 0 if there is no such address. It need not equal
  // the host pointer, and the addresses of different devices may collide.
  uint64_t device_address;
} keel_buffer_info_t;

// Describes a buffer. The answer never changes.
KEEL_API keel_status_t keel_buffer_info(keel_buffer_t* buffer, keel_buffer_info_t* info);

// Each device has one pool for each kind but registered, which all instances share.
typedef struct keel_pool_statistics_t {
  uint32_t struct_size;
  uint32_t reserved;
  uint64_t used_bytes;  // In buffers that are alive or in queued work, rounded up to size classes.
  uint64_t held_bytes;  // Taken from the vendor: used or cached.
  uint64_t peak_held_bytes;
  uint64_t limit_bytes;
  uint64_t allocations;         // How many the pool has made so far,
  uint64_t vendor_allocations;  // and how often it has asked the vendor.
  // The part of `used_bytes` that is released or decommitted, but which work or a graph still
  // holds.
  uint64_t pending_bytes;
} keel_pool_statistics_t;

// Gives the present figures of the pool for one kind of memory.
KEEL_API keel_status_t keel_pool_statistics(keel_device_t* device, keel_memory_kind_t kind,
                                            keel_pool_statistics_t* statistics);

// Bounds `held_bytes` for later allocations. UINT64_MAX, the default, is no bound.
KEEL_API keel_status_t keel_pool_set_limit(keel_device_t* device, keel_memory_kind_t kind,
                                           uint64_t bytes);

// Blocks. Returns cached memory to the vendor until at most `keep_bytes` are held, or none is left.
KEEL_API keel_status_t keel_pool_trim(keel_device_t* device, keel_memory_kind_t kind,
                                      uint64_t keep_bytes);

#endif  // KEEL_BUFFER_H_
