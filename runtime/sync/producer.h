// What a signal knows of the queue that will raise it.
#pragma once

#include <string>

#include "runtime/object/base_names.h"

namespace keel::runtime {

// Owns a timeline, and raises it as its work finishes. Devices do not announce that: someone has to
// poll them. These calls let a thread that waits for a signal do the polling, or ask for it.
class Producer : public RefCounted {
 public:
  // How many producers that wait for each other are followed, to drive or to describe them.
  static constexpr int kLongestChain = 16;

  // Asks for a poll in the background, soon. It takes neither the producer's lock nor a signal's.
  virtual void wake() noexcept = 0;

  // Polls, unless another thread is doing so.
  virtual void try_poll() noexcept = 0;

  // For a waiting thread: sends and polls for this producer, and for those that it waits for. Gives
  // how long that is worth repeating before the thread sleeps: 0 if they are all idle or wait for
  // the host.
  virtual Time drive() noexcept = 0;

  // Blocks in the vendor's own wait, if that is the quickest way to see the point.
  virtual void block_if_quicker(uint64_t point) noexcept = 0;

  // For KEEL_DEBUG: its name, and a line on what it waits for. `depth` is its place in a chain.
  virtual std::string describe() const = 0;
  virtual std::string describe_stall(int depth) = 0;
};

}  // namespace keel::runtime
