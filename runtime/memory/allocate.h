// Makes the buffer that a descriptor asks for.
#pragma once

#include "runtime/memory/buffer.h"

namespace keel::runtime {

// Blocks if the pool has nothing cached. `queue` is as for Pool::allocate.
Ref<Buffer> allocate_buffer(Device& device, const keel_buffer_desc_t* given, QueueId queue);

}  // namespace keel::runtime
