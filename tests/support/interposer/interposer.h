// Stands between Keel's drivers and the vendors' libraries: it counts calls and objects, makes a
// call fail, or answers in the vendor's place. Everything here is thread-safe.
#pragma once

#include <map>
#include <set>
#include <string>

namespace keel::interposer {

using Counts = std::map<std::string, int>;

// The calls since the last time, by function. Those that cannot fail are left out.
Counts take_calls();

// The functions that can fail, of those that Keel has found in a vendor's library.
std::set<std::string> fallible_functions();

// The vendor's objects that Keel holds, by the function that destroys them.
Counts live_objects();

// The `count`-th call of `function` from now does nothing, and says that it is out of memory. With
// `lasting`, so do all after it.
void fail_call(const std::string& function, int count, bool lasting);

// True if it has failed.
bool stop_failing_calls();

// Before the driver starts. With null, the vendor's library lacks the function.
void substitute(const std::string& function, void* replacement);

// The vendor's own, once Keel has looked for it.
void* original(const std::string& function);

}  // namespace keel::interposer
