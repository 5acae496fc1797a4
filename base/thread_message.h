// The last error of each thread.
#pragma once

#include <pthread.h>

#include <mutex>

#include "base/failure.h"

namespace keel::base {

// A C string under a pthread key, not a thread_local std::string, so that calls from exit handlers
// and from other thread-local destructors still find it alive.
class ThreadMessage {
 public:
  // Returns the failure's status.
  keel_status_t set(const Failure& failure) noexcept;
  const char* get() noexcept;

 private:
  pthread_key_t key() noexcept;

  std::once_flag created_;
  pthread_key_t key_{};
};

}  // namespace keel::base
