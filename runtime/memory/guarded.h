// KEEL_DEBUG: finds writes just outside a buffer. It puts known bytes on both sides of the buffer,
// and checks them when its memory is freed.
#pragma once

#include "runtime/memory/buffer.h"
#include "runtime/memory/pool.h"

namespace keel::runtime {

bool can_be_guarded(const PhysicalDevice& physical, uint64_t size);

// Blocks.
Ref<Buffer> allocate_guarded(Device& device, Pool& pool, uint64_t size, bool pooled);

}  // namespace keel::runtime
