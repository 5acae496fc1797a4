// KEEL_DEBUG: keeps track of handles, and reports misuse on standard error.
#pragma once

#include <atomic>
#include <string>

namespace keel::runtime {

class HandleHeader;

namespace debug {

inline std::atomic<bool> enabled{false};
inline bool on() { return enabled.load(std::memory_order_relaxed); }

// Reads KEEL_DEBUG, before the process has any handle.
void start();
void report(const std::string& message);

// A handle's memory is never reused while this is on, so a stale one is always known for that.
void note_birth(const HandleHeader& handle, const char* noun) noexcept;
void note_death(const HandleHeader& handle) noexcept;
void report_if_stale(const HandleHeader* handle) noexcept;

// Such as `queue #7 "upload"`.
std::string describe(const HandleHeader& handle);

}  // namespace debug
}  // namespace keel::runtime
