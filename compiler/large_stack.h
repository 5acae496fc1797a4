// Parsers recurse, and the thread that calls Keel may have a small stack.
#pragma once

#include <functional>

namespace keel::compiler {

// Runs `work` on a thread of its own with 64 MiB of stack and the default rounding of floats, waits
// for it, and throws what it throws.
void run_on_large_stack(const std::function<void()>& work);

}  // namespace keel::compiler
