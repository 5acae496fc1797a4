// KEEL_TRACE: a timeline in the JSON format that Perfetto and chrome://tracing read.
#pragma once

#include <atomic>
#include <cstdint>
#include <string>
#include <string_view>

#include "base/clock.h"

namespace keel::runtime::trace {

inline std::atomic<bool> enabled{false};
inline bool on() { return enabled.load(std::memory_order_relaxed); }

// Starts the trace if KEEL_TRACE names a file. Only the first success does anything.
void start();
// After this the file holds all that was recorded, as it does at exit.
void flush() noexcept;

// Tracks below 2^32 are threads, by their ids. Those of queues are above.
void name_track(uint64_t track, std::string_view name) noexcept;
// `arguments` is a JSON object that viewers show with the slice, or is empty.
void record(uint64_t track, std::string_view name, int64_t start, int64_t end,
            std::string_view arguments = {}) noexcept;
// The text as a JSON string.
std::string quoted(std::string_view text);

// Records a public function's time on its thread's track.
class Call {
 public:
  explicit Call(const char* name) : name_(name), start_(on() ? base::now() : 0) {}
  ~Call() {
    if (start_ != 0) [[unlikely]]
      finish();
  }

 private:
  void finish() const noexcept;

  const char* const name_;
  const int64_t start_;
};

}  // namespace keel::runtime::trace
