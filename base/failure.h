// Inside Keel, errors are exceptions. They become statuses at each C boundary.
#pragma once

#include <stdexcept>
#include <string>

#include "base/text.h"
#include "keel/status.h"

namespace keel::base {

class Failure : public std::runtime_error {
 public:
  Failure(keel_status_t status, const std::string& message)
      : std::runtime_error(message), status_(status) {}

  keel_status_t status() const { return status_; }

 private:
  keel_status_t status_;
};

// Throws a Failure whose message joins `parts`.
[[noreturn, gnu::cold, gnu::noinline]] void fail(keel_status_t status, const auto&... parts) {
  throw Failure(status, concat(parts...));
}

// The exception being handled, whatever its type, as a Failure. Never throws, even out of memory.
Failure current_failure() noexcept;

// For where nothing may be thrown. Out of memory, it gives that failure instead.
Failure make_failure(keel_status_t status, const auto&... parts) noexcept {
  try {
    return {status, concat(parts...)};
  } catch (...) {
    return current_failure();
  }
}

}  // namespace keel::base
