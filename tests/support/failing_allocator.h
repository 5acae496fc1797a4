// Replaces operator new, so that a test can make one library's allocations fail.
#pragma once

#include <cstdint>

namespace keel::testing_support {

// The `count`-th allocation from now, on any thread, by the library whose path holds `name`.
void fail_allocation_in(const char* name, int64_t count);

// True if it has failed.
bool stop_failing_allocations();

}  // namespace keel::testing_support
