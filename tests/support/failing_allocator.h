// Replaces operator new, so that a test can make one library's allocations fail.
#pragma once

#include <cstddef>
#include <cstdint>

namespace keel::testing_support {

// The `count`-th allocation from now, on any thread, by the library whose path holds `name`.
// With `lasting`, all after it too.
void fail_allocation_in(const char* name, int64_t count, bool lasting = false);

// True if it has failed.
bool stop_failing_allocations();

// From now on, `live_allocations` counts what that library has allocated and nobody has freed.
void count_allocations_in(const char* name);
size_t live_allocations();

}  // namespace keel::testing_support
