// Keeps a forked child's exit() from running the exit handlers of its parent's vendors.
//
// The child has the vendors' state but none of their threads. Mesa's and Intel's handlers wait for
// those threads, and LLVM's take locks that they may have held, so the child hangs or crashes.
// NVIDIA's Vulkan frees the GPU objects of the parent, whose next wait then never ends.
//
// A handler cannot be taken off the C library's list without being called. So as a child exits,
// Keel makes the vendors' code fault, and answers each fault by returning to the caller. Every
// other handler and destructor runs as ever. So do those of an LLVM or TBB that the program also
// uses, which may have output to write. One of these is abandoned if it needs a mutex that a thread
// of the parent held.
#pragma once

#include "drivers/support/vendor_libraries.h"

namespace keel::driver {

// Covers the loaded libraries for which `is_vendors` is true, and the LLVM, clang and TBB that they
// use. They stay loaded. Call it again when the vendor may have loaded more.
void skip_exit_in_children(const LibraryTest& is_vendors);

}  // namespace keel::driver
