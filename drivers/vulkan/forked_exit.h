// Keeps a forked child's exit() from harming its parent.
//
// NVIDIA's Vulkan has an exit handler that frees the process's GPU objects. A forked child inherits
// it with the parent's descriptors and shared memory, so the parent's next wait never ends, or no
// device opens. A handler cannot be taken off the C library's list. So as a child exits, Keel makes
// the vendor's functions return at once, and every other handler and destructor runs as ever.
#pragma once

namespace keel::vulkan {

// Call once the vendor has registered its handler. Its libraries are those whose files have
// `vendor` in their names, which must last.
void guard_parent_from_exit(const char* vendor);

}  // namespace keel::vulkan
