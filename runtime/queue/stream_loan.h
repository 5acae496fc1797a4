// Lends a queue's native stream to the caller, who can then put a vendor library's work on it.
//
// A placeholder operation stands for that foreign work. The stream is lent once everything before
// the placeholder has started, and nothing after it starts until the stream is returned. Then the
// placeholder becomes a command, which finishes when the foreign work has.
//
// Everything here needs the queue's lock.
#pragma once

#include <optional>

#include "runtime/queue/executor.h"

namespace keel::runtime {

class StreamLoan {
 public:
  // One caller's wait for the stream.
  struct Request {
    const uint64_t earlier_point;  // The queue's last point when the caller asked.
    Operation* placeholder = nullptr;
  };

  StreamLoan(Executor& executor, const WaitNode& queue) : executor_(executor), queue_(queue) {}

  // Gives the stream, unless earlier work has yet to start. May add the placeholder.
  std::optional<uint64_t> try_begin(Request& request);
  // For a request that has failed or timed out.
  void withdraw(const Request& request) noexcept;
  // Gives the point of the foreign work. If the queue has failed, it takes the stream back and
  // throws that failure.
  uint64_t end();

  // A caller has the stream, or waits for it.
  bool is_open() const { return placeholder_ != nullptr; }
  // The stream may have foreign work that no batch covers, so only a drain can tell that it is
  // over.
  bool has_untracked_work() const { return lent_; }
  // For a failed queue, which is about to drain or to drop its operations.
  void abandon() noexcept {
    placeholder_ = nullptr;
    lent_ = false;
  }

 private:
  Executor& executor_;
  const WaitNode& queue_;
  Operation* placeholder_ = nullptr;
  bool lent_ = false;
};

}  // namespace keel::runtime
