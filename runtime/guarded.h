// KEEL_DEBUG: known bytes on both sides of a buffer, which are checked when its memory is freed.
#pragma once

#include "runtime/buffer.h"

namespace keel::runtime {

bool can_be_guarded(const Hardware& hardware, uint64_t size);

// Blocks.
Ref<Buffer> allocate_guarded(Device& device, Pool& pool, uint64_t size, bool pooled);

}  // namespace keel::runtime
