// Keeps a forked child's exit() from harming its parent.
//
// NVIDIA's Vulkan has an exit handler that frees the process's GPU objects. A forked child inherits
// it with the parent's descriptors, so the parent's next wait never ends, or no device opens.
#pragma once

namespace keel::vulkan {

// Call once the vendor has registered its handler. From then on, a forked child that exits first
// gives up its descriptors of the files whose paths start with `device_files`, which must last.
void guard_parent_from_exit(const char* device_files);

// With a device open, the handler also works through shared memory, and crashes. From then on, a
// forked child ends before it, and so without the exit handlers that were registered earlier.
void end_children_before_vendor_exit();

}  // namespace keel::vulkan
